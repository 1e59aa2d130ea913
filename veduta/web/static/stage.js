// The query's picture, with its box, its pen strokes and the strokes that mask it. Pointer and keys do the same.

const SHOWN = 1000; // the canvas's long side
const WIDTHS = { pen: 0.006, ignore: 0.08 }; // of that side
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const base64 = (canvas, type) => canvas.toDataURL(type, 0.95).split(",")[1];

export class Stage {
  tool = "box";
  #picture; #history; #stroke; #corner; #cursor;

  /** `onEdit` is called after each change that the user has finished. */
  constructor(canvas, onEdit) {
    Object.assign(this, { canvas, onEdit });
    canvas.onpointerdown = (event) => {
      if (event.button || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      this.#begin(this.#pointOf(event));
    };
    canvas.onpointermove = (event) => event.buttons && event.isPrimary && this.#reach(this.#pointOf(event));
    canvas.onpointerup = canvas.onpointercancel = canvas.onblur = () => this.#end();
    canvas.onkeydown = (event) => this.#press(event);
  }

  /** Boxes and strokes are in pixels of `size`. An indexed image has an `id`, and a blank sheet no `bitmap`. */
  load({ bitmap, id, size = [bitmap.width, bitmap.height], box }) {
    this.#picture = { bitmap, id };
    [this.size, this.box, this.strokes, this.#history] = [size, box ?? null, [], []];
    this.#cursor = size.map((side) => side / 2);
    [this.canvas.width, this.canvas.height] = size.map((side) => Math.ceil((side * SHOWN) / Math.max(...size)));
    this.paint();
  }

  get isBlank() {
    return !this.size || !(this.#picture.bitmap || this.#has("pen"));
  }

  /** Without a box, the query is the whole picture, or the extent of a drawing. */
  get area() {
    const points = this.strokes.filter(({ tool }) => tool === "pen").flatMap(({ points }) => points);
    if (this.box || this.#picture.bitmap || !points.length) return this.box ?? [0, 0, ...this.size];
    const [[left, right], [top, bottom]] = this.size.map((side, axis) => {
      const values = points.map((point) => point[axis]);
      return [Math.max(Math.min(...values) - 20, 0), Math.min(Math.max(...values) + 20, side)].map(Math.round);
    });
    return [left, top, right - left, bottom - top];
  }

  setBox([x, y, width, height]) {
    this.#remember();
    [x, y] = [x, y].map((value, axis) => clamp(Math.round(value), 0, this.size[axis] - 1));
    this.box = [x, y, clamp(Math.round(width), 1, this.size[0] - x), clamp(Math.round(height), 1, this.size[1] - y)];
    this.#changed();
  }

  undo() {
    if (!this.#history.length) return;
    [this.box, this.strokes] = this.#history.pop();
    this.#changed();
  }

  /** The picture as the API takes it. */
  query() {
    if (this.#picture.id && !this.#has("pen")) return { id: this.#picture.id, box: this.area };
    const zoom = Math.min(2400 / Math.max(...this.size), 1);
    const sheet = this.#sheet([0, 0, ...this.size], zoom, (pen) => this.#drawPicture(pen));
    return { data: base64(sheet, this.#picture.bitmap ? "image/jpeg" : "image/png"), box: this.area.map((value) => value * zoom) };
  }

  mask() {
    if (!this.#has("ignore")) return null;
    const draw = (pen) => this.#drawStrokes(pen, "ignore", "black");
    return base64(this.#sheet([0, 0, ...this.size], SHOWN / Math.max(...this.size), draw), "image/png");
  }

  cropUrl() {
    const area = this.area;
    return this.#sheet(area, 600 / Math.max(area[2], area[3]), (pen) => this.#drawPicture(pen)).toDataURL("image/jpeg");
  }

  paint() {
    const pen = this.canvas.getContext("2d"), pixel = Math.max(...this.size) / SHOWN;
    pen.setTransform(1 / pixel, 0, 0, 1 / pixel, 0, 0);
    this.#drawPicture(pen);
    this.#drawStrokes(pen, "ignore", "#3a55c8b0");
    if (this.box) {
      const outside = new Path2D();
      outside.rect(0, 0, ...this.size);
      outside.rect(...this.box);
      Object.assign(pen, { fillStyle: "#0007", strokeStyle: "#ffcf33", lineWidth: 5 * pixel });
      pen.fill(outside, "evenodd");
      pen.strokeRect(...this.box);
    }
    if (this.tool !== "box" && this.canvas.matches(":focus-visible")) {
      Object.assign(pen, { strokeStyle: "#e0451c", lineWidth: 4 * pixel });
      pen.strokeRect(...this.#cursor.map((value) => value - 12 * pixel), 24 * pixel, 24 * pixel);
    }
  }

  #has(tool) {
    return this.strokes.some((stroke) => stroke.tool === tool);
  }

  #sheet([x, y, width, height], zoom, draw) {
    const sheet = document.createElement("canvas");
    [sheet.width, sheet.height] = [width, height].map((side) => Math.ceil(side * zoom));
    const pen = sheet.getContext("2d");
    pen.fillStyle = "white";
    pen.fillRect(0, 0, sheet.width, sheet.height);
    pen.setTransform(zoom, 0, 0, zoom, -x * zoom, -y * zoom);
    draw(pen);
    return sheet;
  }

  #drawPicture(pen) {
    pen.fillStyle = "white";
    pen.fillRect(0, 0, ...this.size);
    if (this.#picture.bitmap) pen.drawImage(this.#picture.bitmap, 0, 0, ...this.size);
    this.#drawStrokes(pen, "pen", "black");
  }

  #drawStrokes(pen, tool, strokeStyle) {
    Object.assign(pen, { strokeStyle, lineWidth: WIDTHS[tool] * Math.max(...this.size), lineCap: "round", lineJoin: "round" });
    pen.beginPath();
    for (const { points } of this.strokes.filter((stroke) => stroke.tool === tool)) {
      pen.moveTo(points[0][0] + 0.01, points[0][1]); // a stroke of no length would leave no dot
      for (const point of points) pen.lineTo(...point);
    }
    pen.stroke();
  }

  #pointOf(event) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((share, axis) => clamp(share, 0, 1) * this.size[axis]);
  }

  #remember() {
    this.#history.push([this.box, [...this.strokes]]);
  }

  #begin(point) {
    this.#remember();
    if (this.tool === "box") this.#corner = point.map(Math.round);
    else this.strokes.push((this.#stroke = { tool: this.tool, points: [] }));
    this.#reach(point);
  }

  #reach(point) {
    this.#stroke?.points.push(point);
    if (this.#corner) {
      const [x, y] = point.map(Math.round), [left, top] = this.#corner;
      this.box = [Math.min(x, left), Math.min(y, top), Math.abs(x - left), Math.abs(y - top)];
    }
    this.#cursor = point;
    this.paint();
  }

  #end() {
    if (!this.#corner && !this.#stroke) return;
    const clicked = this.#corner && Math.min(this.box[2], this.box[3]) < Math.max(...this.size) / 200;
    this.#corner = this.#stroke = null;
    if (!clicked) return this.#changed();
    [this.box] = this.#history.pop();
    this.paint();
  }

  #press(event) {
    const step = ARROWS[event.key]?.map((sign) => sign * Math.ceil(Math.max(...this.size) / 50));
    if (!step && event.key !== " ") return;
    event.preventDefault();
    if (this.tool !== "box") {
      if (step) this.#reach(this.#cursor.map((value, axis) => clamp(value + step[axis], 0, this.size[axis])));
      else if (this.#stroke) this.#end();
      else this.#begin(this.#cursor);
    } else if (step) {
      const [x, y, width, height] = this.area;
      this.setBox(event.shiftKey ? [x, y, width + step[0], height + step[1]] : [x + step[0], y + step[1], width, height]);
    }
  }

  #changed() {
    this.paint();
    this.onEdit();
  }
}
