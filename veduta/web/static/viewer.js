// A picture that zooms and pans, in the pixels of its original.

import * as api from "./api.js";
import { button, html } from "./dom.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const STILL = { clickToZoom: false, dblClickToZoom: false, flickEnabled: false, dblClickDragToZoom: false };

export class Viewer {
  #opening = 0;

  /** `onMove` is called whenever `matrix` may have changed. */
  constructor(element, onMove) {
    this.element = element;
    this.dragon = OpenSeadragon({
      element, drawer: "canvas", showNavigationControl: false, keyboardNavEnabled: false, tabIndex: -1,
      animationTime: 0, maxZoomPixelRatio: 8, minZoomImageRatio: 0.8, imageLoaderLimit: 4,
      gestureSettingsMouse: STILL, gestureSettingsTouch: STILL, gestureSettingsPen: STILL,
    });
    for (const event of ["update-viewport", "animation", "after-resize"]) this.dragon.addHandler(event, () => this.size && onMove());
    this.onMove = onMove;
    element.addEventListener("keydown", (event) => this.#press(event));
    element.after(html("div", { class: "zooms" },
      button("+", () => this.zoom(1.6), { "aria-label": "Zoom in" }),
      button("−", () => this.zoom(1 / 1.6), { "aria-label": "Zoom out" }),
      button("Fit", () => this.dragon.viewport.goHome(true))));
  }

  /** Shows an image by its key, a file of the project, or without either white paper. Returns the picture's facts. */
  async open(source, page, size) {
    const mine = ++this.#opening;
    this.size = null;
    this.dragon.close();
    const facts = source ? await api.picture(source, page) : {};
    if (mine !== this.#opening) return facts;
    const { width, height, tileSize } = facts, getTileUrl = (...tile) => api.tileUrl(source, page, ...tile);
    const opened = new Promise((done) => this.dragon.addOnceHandler("open", done));
    this.dragon.open(source ? { width, height, tileSize, getTileUrl } : { type: "image", url: paper(size) });
    await opened;
    if (mine !== this.#opening) return facts;
    this.size = size;
    this.dragon.viewport.resize(new OpenSeadragon.Point(this.element.clientWidth, this.element.clientHeight));
    this.dragon.viewport.goHome(true);
    this.onMove();
    return facts;
  }

  /** From the original's pixels to the element's. */
  get matrix() {
    const [origin, end] = [0, 1].map((x) => this.dragon.viewport.pixelFromPoint(new OpenSeadragon.Point(x, 0), true));
    return new DOMMatrix().translate(origin.x, origin.y).scale((end.x - origin.x) / this.size[0]);
  }

  zoom(factor) {
    this.dragon.viewport.zoomBy(factor, null, true).applyConstraints(true);
  }

  fit([x, y, width, height]) {
    const near = [x - width / 8, y - height / 8, 1.25 * width, 1.25 * height];
    this.dragon.viewport.fitBounds(new OpenSeadragon.Rect(...near.map((value) => value / this.size[0])), true);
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
