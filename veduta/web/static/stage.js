// The query's sheet, with its box and strokes. A mouse, a finger and the keys do the same.

import { between, clamp, dragged, gripAt, moved } from "./boxes.js";
import { html } from "./dom.js";
import { ARROWS, Viewer } from "./viewer.js";

const WIDTHS = { pen: 0.006, eraser: 0.04, ignore: 0.08 }; // of the long side that is in view
const INKS = { pen: "black", eraser: "black", ignore: "#3a55c8b0" };
const CURSORS = [["nwse-resize", "ns-resize", "nesw-resize"], ["ew-resize", "move", "ew-resize"], ["nesw-resize", "ns-resize", "nwse-resize"]];

export class Stage {
  tool = "box";
  past = [];
  future = [];
  #canvas = html("canvas", { class: "layer" });
  #gesture; #cursor; #shown;

  /** A sheet is never changed, but replaced. `onEdit` gets each that the user has finished, and `onOpen` a file's facts. */
  constructor(element, onEdit, onOpen) {
    Object.assign(this, { element, onEdit, onOpen });
    element.onkeydown = (event) => this.#press(event);
    element.onfocus = () => this.#paint();
    element.onblur = () => this.#gesture?.keys && this.#end();
    element.onpointermove = (event) => this.#hover(event);
    this.viewer = new Viewer(element, () => this.#paint());
    element.append(this.#canvas);
    const on = (name, act) => this.viewer.dragon.addHandler(`canvas-${name}`, (event) => this.tool !== "pan" && this.viewer.size && act(event));
    on("press", (event) => this.#begin(this.#pointAt(event.position), event.pointerType === "touch" ? 22 : 9));
    on("drag", (event) => {
      event.preventDefaultAction = true;
      this.#reach(this.#pointAt(event.position));
    });
    on("release", () => this.#end());
    on("pinch", () => this.#cancel());
  }

  load(sheet) {
    [this.past, this.future, this.#gesture] = [[], [], null];
    this.#show(sheet);
  }

  set(changes) {
    this.#commit(this.sheet, { ...this.sheet, ...changes });
  }

  undo(from = this.past, to = this.future) {
    if (!from.length || this.#gesture) return;
    to.push(this.sheet);
    this.#show(from.pop());
    this.onEdit(this.sheet);
  }

  redo() {
    this.undo(this.future, this.past);
  }

  #commit(before, sheet) {
    this.past.push(before);
    this.future = [];
    this.#show(sheet);
    this.onEdit(sheet);
  }

  #show(sheet) {
    const shown = sheet && `${sheet.file} ${sheet.page} ${sheet.size}`;
    this.sheet = sheet;
    if (sheet && shown !== this.#shown) {
      this.#cursor = sheet.size.map((side) => side / 2);
      this.viewer.open(sheet.file, sheet.page, sheet.size).then(this.onOpen, (error) => {
        this.#shown = null;
        throw error;
      });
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
    return this.sheet.box && gripAt(this.sheet.box, point, reach / this.viewer.matrix.a);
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
    if (before && before !== this.sheet) this.#commit(before, this.sheet);
  }

  #cancel() {
    if (this.#gesture) this.#show(this.#gesture.before);
    this.#gesture = null;
  }

  #press(event) {
    if (!this.viewer.size || this.tool === "pan" || event.ctrlKey || event.metaKey || event.altKey) return;
    const { size, box } = this.sheet, step = ARROWS[event.key]?.map((sign) => sign * Math.ceil(this.#span / 50));
    if (this.tool === "box") {
      const own = box ?? [0, 0, ...size];
      if (step) this.set({ box: event.shiftKey ? dragged(own, [1, 1], step, size) : moved(own, step, size) });
      else if (["Delete", "Backspace"].includes(event.key) && box) this.set({ box: null });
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
