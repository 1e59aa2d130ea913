// A picture that zooms and pans, in the pixels of its original.

import * as api from "./api.js";
import { clamp } from "./boxes.js";
import { button, html } from "./dom.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const STILL = { clickToZoom: false, dblClickToZoom: false, flickEnabled: false, dblClickDragToZoom: false };

export class Viewer {
  #opening = 0;
  #wanted; #failed; // what to open again, once the server is back

  /** `onMove` is called whenever `matrix` may have changed, and `onOpen` with each picture's facts. */
  constructor(element, onMove, onOpen) {
    Object.assign(this, { element, onMove, onOpen });
    this.dragon = OpenSeadragon({
      element, drawer: "canvas", showNavigationControl: false, keyboardNavEnabled: false, tabIndex: -1,
      animationTime: 0, maxZoomPixelRatio: 8, minZoomImageRatio: 0.8, imageLoaderLimit: 4,
      gestureSettingsMouse: STILL, gestureSettingsTouch: STILL, gestureSettingsPen: STILL,
    });
    for (const event of ["update-viewport", "animation", "after-resize"]) this.dragon.addHandler(event, () => this.size && onMove());
    this.dragon.addHandler("tile-load-failed", () => (this.#failed = this.#wanted));
    element.addEventListener("keydown", (event) => this.#press(event));
    element.after(html("div", { class: "zooms" },
      button("+", () => this.zoom(1.6), { "aria-label": "Zoom in" }),
      button("−", () => this.zoom(1 / 1.6), { "aria-label": "Zoom out" }),
      button("Fit", () => this.dragon.viewport.goHome(true))));
  }

  /** Shows an image by its key, a file of the project, or without either white paper. Returns the picture's facts. */
  async open(source, page, size) {
    const mine = ++this.#opening;
    this.#failed = this.#wanted = [source, page, size];
    [this.size, this.element.ariaBusy] = [null, "true"];
    this.dragon.close();
    const facts = source ? await api.picture(source, page) : {};
    if (mine !== this.#opening) return facts;
    const { width, height, tileSize } = facts, getTileUrl = (...tile) => api.tileUrl(source, page, ...tile);
    const opened = new Promise((done) => this.dragon.addOnceHandler("open", done));
    this.dragon.open(source ? { width, height, tileSize, getTileUrl } : { type: "image", url: paper(size) });
    await opened;
    if (mine !== this.#opening) return facts;
    [this.size, this.#failed, this.element.ariaBusy] = [size, null, "false"];
    this.dragon.viewport.resize(new OpenSeadragon.Point(this.element.clientWidth, this.element.clientHeight));
    this.dragon.viewport.goHome(true);
    this.onMove();
    this.onOpen?.(facts);
    return facts;
  }

  retry() {
    if (this.#failed) this.open(...this.#failed);
  }

  /** A pixel of the original, in the viewport's units. A scan's pixels need not be square. */
  get #pixel() {
    const { width, height } = this.dragon.world.getItemAt(0).getBounds();
    return [width / this.size[0], height / this.size[1]];
  }

  /** From the original's pixels to the element's. */
  get matrix() {
    const [origin, end] = [0, 1].map((x) => this.dragon.viewport.pixelFromPoint(new OpenSeadragon.Point(x, 0), true));
    return new DOMMatrix().translate(origin.x, origin.y).scale(...this.#pixel.map((side) => side * (end.x - origin.x)));
  }

  zoom(factor) {
    this.dragon.viewport.zoomBy(factor, null, true).applyConstraints(true);
  }

  #rectangle(box) {
    return new OpenSeadragon.Rect(...box.map((value, n) => value * this.#pixel[n % 2]));
  }

  fit([x, y, width, height]) {
    this.dragon.viewport.fitBounds(this.#rectangle([x - width / 8, y - height / 8, 1.25 * width, 1.25 * height]), true);
  }

  /** Moves the view as little as it takes to show a box, and zooms out if that is too large. */
  reveal(box) {
    if (!this.size) return;
    const view = this.dragon.viewport.getBounds(), { x, y, width, height } = this.#rectangle(box), slack = 1.001;
    if (width > slack * view.width || height > slack * view.height) return this.fit(box);
    [view.x, view.y] = [clamp(view.x, x + width - view.width, x), clamp(view.y, y + height - view.height, y)];
    this.dragon.viewport.fitBounds(view, true);
  }

  #press(event) {
    const { viewport } = this.dragon, step = ARROWS[event.key], factor = { "+": 1.6, "=": 1.6, "-": 1 / 1.6 }[event.key];
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
    event.preventDefault();
    if (factor) this.zoom(factor);
    else viewport.panBy(viewport.deltaPointsFromPixels(new OpenSeadragon.Point(...step).times(40)), true).applyConstraints(true);
  }
}

function paper([width, height]) {
  const pen = html("canvas", { width, height }).getContext("2d");
  pen.fillStyle = "white";
  pen.fillRect(0, 0, width, height);
  return pen.canvas.toDataURL();
}
