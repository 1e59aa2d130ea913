// The query's sheet, with its box and strokes. A mouse, a finger and the keys do the same.

import { between, clamp, dragged, gripAt, moved } from "./boxes.js";
import { html } from "./dom.js";
import { ARROWS, Viewer } from "./viewer.js";

const WIDTHS = { pen: 0.006, eraser: 0.04, ignore: 0.08 }; // of the long side that is in view
const INKS = { pen: "black", eraser: "black", ignore: "#3a55c8b0" };
const CURSORS = [["nwse-resize", "ns-resize", "nesw-resize"], ["ew-resize", "move", "ew-resize"], ["nesw-resize", "ns-resize", "nwse-resize"]];

export class Stage {
  tool = "box";
  #canvas = html("canvas", { class: "layer" });
  #gesture; #cursor; #shown; #isScrolling;

  /** A sheet is never changed, but replaced. `onEdit` gets each that the user has finished, and `onOpen` a file's facts. */
  constructor(element, onEdit, onOpen) {
    Object.assign(this, { element, onEdit });
    element.onkeydown = (event) => this.#press(event);
    element.onfocus = () => this.#paint();
    element.onblur = () => this.#gesture?.keys && this.#end();
    element.onpointermove = (event) => this.#hover(event);
    this.viewer = new Viewer(element, () => this.#paint(), onOpen);
    element.append(this.#canvas);
    const on = (name, act) => this.viewer.dragon.addHandler(`canvas-${name}`, (event) => this.tool !== "pan" && this.viewer.size && act(event));
    on("press", ({ position, pointerType }) => {
      const point = this.#pointAt(position), isTouch = pointerType === "touch", reach = isTouch ? 22 : 9;
      this.#isScrolling = isTouch && this.tool === "box" && this.sheet.box && !this.#gripAt(point, reach);
      if (!this.#isScrolling) this.#begin(point, reach);
    });
    on("drag", (event) => {
      event.preventDefaultAction = true;
      if (this.#isScrolling) scrollBy(0, -event.delta.y); // a swipe beside a box keeps it
      else this.#reach(this.#pointAt(event.position));
    });
    on("release", () => this.#end());
    on("pinch", () => this.#cancel());
  }

  get isInUse() {
    return Boolean(this.#gesture);
  }

  load(sheet) {
    this.#gesture = null;
    this.#show(sheet);
  }

  /** For a box that was typed or moved by keys, which a zoomed view follows. */
  setBox(box) {
    this.onEdit({ ...this.sheet, box });
    if (box) this.viewer.reveal(box);
  }

  #show(sheet) {
    const shown = sheet && `${sheet.file} ${sheet.page} ${sheet.size}`;
    this.sheet = sheet;
    if (sheet && shown !== this.#shown) {
      this.#cursor = sheet.size.map((side) => side / 2);
      this.viewer.open(sheet.file, sheet.page, sheet.size);
    }
    this.#shown = shown;
    this.#paint();
  }

  /** The long side that is in view, in the sheet's pixels. */
  get #span() {
    return Math.min(Math.max(...this.sheet.size), Math.max(this.element.clientWidth, this.element.clientHeight) / this.viewer.matrix.a);
  }

  #pointAt({ x, y }) {
    const point = this.viewer.matrix.inverse().transformPoint({ x, y });
    return [point.x, point.y].map((value) => Math.round(10 * value) / 10);
  }

  #gripAt(point, reach) {
    const { box, size } = this.sheet, grip = box && gripAt(box, point, reach / this.viewer.matrix.a);
    const cannotMove = grip && !grip.some(Boolean) && box[2] === size[0] && box[3] === size[1];
    return cannotMove ? null : grip;
  }

  #hover({ clientX, clientY }) {
    if (!this.viewer.size || !this.sheet) return;
    const { left, top } = this.element.getBoundingClientRect();
    const grip = this.tool === "box" && this.#gripAt(this.#pointAt({ x: clientX - left, y: clientY - top }), 9);
    this.element.style.cursor = grip ? CURSORS[grip[1] + 1][grip[0] + 1] : this.tool === "pan" ? "grab" : "crosshair";
  }

  #begin(point, reach) {
    this.#end();
    const before = this.sheet, stroke = this.tool !== "box" && { tool: this.tool, width: WIDTHS[this.tool] * this.#span, points: [point] };
    this.#gesture = { before, start: point, stroke, grip: this.#gripAt(point, reach), keys: !reach };
    if (stroke) this.#show({ ...before, strokes: [...before.strokes, stroke] });
  }

  #reach(point) {
    if (!this.#gesture) return;
    const { before, start, stroke, grip } = this.#gesture, { box, size } = before;
    const step = point.map((value, axis) => value - start[axis]);
    if (stroke) stroke.points.push(point);
    else if (this.sheet !== before || Math.hypot(...step) > 3 / this.viewer.matrix.a) {
      this.sheet = { ...before, box: grip ? dragged(box, grip, step, size) : between(start, point, size) };
    }
    this.#paint();
  }

  #end() {
    const before = this.#gesture?.before;
    this.#gesture = null;
    if (before && before !== this.sheet) this.onEdit(this.sheet);
  }

  #cancel() {
    if (this.#gesture) this.#show(this.#gesture.before);
    this.#gesture = null;
  }

  #press(event) {
    if (!this.viewer.size || this.tool === "pan" || event.ctrlKey || event.metaKey || event.altKey) return;
    const { size, box } = this.sheet, step = ARROWS[event.key]?.map((sign) => sign * Math.ceil(this.#span / 50));
    if (this.tool === "box") {
      const middle = between(size.map((side) => side / 4), size.map((side) => (3 * side) / 4), size);
      if (step && event.shiftKey) this.setBox(dragged(box ?? [0, 0, ...size], [1, 1], step, size));
      else if (step) this.setBox(box ? moved(box, step, size) : middle);
      else if (["Delete", "Backspace"].includes(event.key) && box) this.setBox(null);
      else return;
    } else if (step) {
      this.#reach((this.#cursor = this.#cursor.map((value, axis) => clamp(value + step[axis], 0, size[axis]))));
      this.#paint();
    } else if (event.key !== " ") return;
    else if (this.#gesture) this.#end();
    else this.#begin(this.#cursor, 0);
    event.preventDefault();
  }

  #paint() {
    const canvas = this.#canvas, pen = canvas.getContext("2d");
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => side * devicePixelRatio);
    if (!this.sheet || !this.viewer?.size) return;
    const { size, box, strokes } = this.sheet, { matrix } = this.viewer, pixel = 1 / matrix.a, outline = new Path2D();
    pen.setTransform(new DOMMatrix().scale(devicePixelRatio).multiply(matrix));
    outline.rect(0, 0, ...size);
    pen.save();
    pen.clip(outline);
    for (const stroke of strokes) paintStroke(pen, stroke);
    pen.restore();
    if (box) paintBox(pen, box, outline, pixel);
    if (WIDTHS[this.tool] && this.element.matches(":focus-visible")) {
      Object.assign(pen, { strokeStyle: "#e0451c", lineWidth: 2 * pixel });
      pen.strokeRect(...this.#cursor.map((value) => value - 5 * pixel), 10 * pixel, 10 * pixel);
    }
  }
}

function paintStroke(pen, { tool, width, points }) {
  const globalCompositeOperation = tool === "eraser" ? "destination-out" : "source-over";
  Object.assign(pen, { globalCompositeOperation, strokeStyle: INKS[tool], lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.beginPath();
  pen.moveTo(points[0][0] + 0.01, points[0][1]); // a stroke of no length would leave no dot
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function paintBox(pen, box, outside, pixel) {
  const [x, y, width, height] = box;
  outside.rect(...box);
  Object.assign(pen, { fillStyle: "#0007", strokeStyle: "#ffcf33", lineWidth: 2 * pixel });
  pen.fill(outside, "evenodd");
  pen.strokeRect(...box);
  pen.fillStyle = pen.strokeStyle;
  for (const n of [0, 1, 2, 3, 5, 6, 7, 8]) {
    pen.fillRect(x + (width * (n % 3)) / 2 - 4 * pixel, y + (height * Math.floor(n / 3)) / 2 - 4 * pixel, 8 * pixel, 8 * pixel);
  }
}
