// The controls around the stage: tools, the box's fields, undo and pages.

import * as api from "./api.js";
import { between, clamp, moved } from "./boxes.js";
import { $ } from "./dom.js";
import { Stage } from "./stage.js";

const HINTS = {
  box: "Drag a box, then move it or pull its edges. Arrows move it, and Shift with arrows sizes it.",
  pen: "Draw outlines. Arrows move the pen, and Space lowers and lifts it.",
  eraser: "Rub out what you drew or painted. Arrows move the eraser, and Space lowers and lifts it.",
  ignore: "Paint over what to ignore. Arrows move the brush, and Space lowers and lifts it.",
  pan: "Drag the picture, or use the arrows. With any tool, the wheel or two fingers zoom.",
};

export class Editor {
  #fields = [...$("box").querySelectorAll("input")];

  /** `onEdit` is given the new sheet, and the tool that made it. `onTurn` is given the sheet of another page. */
  constructor(onEdit, onTurn) {
    this.onTurn = onTurn;
    const stage = (this.stage = new Stage($("stage"), (sheet) => {
      this.#showState();
      onEdit(sheet, stage.tool);
    }, ({ pages }) => this.#showPages(pages)));
    $("tools").onchange = ({ target }) => this.choose(target.value);
    $("undo").onclick = () => stage.undo();
    $("redo").onclick = () => stage.redo();
    $("unbox").onclick = () => stage.set({ box: null });
    $("box").onchange = ({ target }) => this.#typeBox(this.#fields.indexOf(target));
    $("page").onchange = () => this.#turnTo(Number($("page").value));
    $("page-back").onclick = () => this.#turnTo((stage.sheet.page ?? 1) - 1);
    $("page-on").onclick = () => this.#turnTo((stage.sheet.page ?? 1) + 1);
    $("editor").onkeydown = (event) => {
      const key = event.key.toLowerCase();
      if (!(event.ctrlKey || event.metaKey) || event.target.type === "number" || !["z", "y"].includes(key)) return;
      event.preventDefault();
      if (key === "y" || event.shiftKey) stage.redo();
      else stage.undo();
    };
  }

  load(sheet) {
    $("editor").hidden = !sheet;
    if (sheet?.file !== this.stage.sheet?.file) $("paging").hidden = true;
    this.stage.load(sheet);
    this.choose(sheet?.file ? "box" : "pen");
    if (sheet) this.#showState();
  }

  choose(tool) {
    $("query").elements.tool.value = this.stage.tool = tool;
    $("keys").textContent = HINTS[tool];
  }

  #showState() {
    const { sheet, past, future } = this.stage;
    (sheet.box ?? [0, 0, ...sheet.size]).forEach((value, n) => (this.#fields[n].value = value));
    $("page").value = sheet.page ?? 1;
    [$("undo").disabled, $("redo").disabled, $("unbox").disabled] = [!past.length, !future.length, !sheet.box];
  }

  #showPages(pages) {
    $("paging").hidden = !(pages > 1);
    $("page").max = pages;
    $("pages").textContent = `of ${pages}`;
  }

  /** A new corner moves a box whole, unless it fills the picture, as it does before one is drawn. */
  #typeBox(n) {
    const { size } = this.stage.sheet, [x, y, width, height] = this.#fields.map((field) => Number(field.value));
    const whole = n < 2 && [x, y][n] + [width, height][n] > size[n] && this.stage.sheet.box?.[n + 2] < size[n];
    const box = whole ? moved([x, y, width, height], [0, 0], size) : between([x, y], [x + width, y + height], size);
    this.stage.set({ box });
  }

  async #turnTo(wanted) {
    const { file, page: now } = this.stage.sheet, page = clamp(Math.round(wanted), 1, Number($("page").max));
    if (page === (now ?? 1)) return this.#showState();
    const { size } = await api.picture(file, page);
    if (this.stage.sheet?.file === file) this.onTurn({ file, page, size, box: null, strokes: [] });
    if (this.stage.sheet) this.#showState();
  }
}
