// The controls around the stage: tools, the box's fields, undo and pages.

import * as api from "./api.js";
import { between, clamp } from "./boxes.js";
import { $, enable } from "./dom.js";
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
  #wantedPage = null; // while another page is being read

  /** `onEdit` is given the new sheet, and the tool that made it. `onTurn` is given the sheet of another page. */
  constructor(onEdit, onTurn) {
    this.onTurn = onTurn;
    const stage = (this.stage = new Stage($("stage"), (sheet) => onEdit(sheet, stage.tool), ({ pages }) => this.#showPages(pages)));
    $("tools").onchange = ({ target }) => this.choose(target.value);
    $("unbox").onclick = () => stage.setBox(null);
    $("box").onchange = () => {
      const [x, y, width, height] = this.#fields.map((field) => Number(field.value));
      stage.setBox(between([x, y], [x + width, y + height], stage.sheet.size));
    };
    $("box").addEventListener("focusout", ({ relatedTarget }) => $("box").contains(relatedTarget) || this.#showBox());
    $("page").onchange = () => this.#turnTo(Number($("page").value));
    $("page-back").onclick = () => this.#turnTo(this.#page - 1);
    $("page-on").onclick = () => this.#turnTo(this.#page + 1);
  }

  show(sheet) {
    const isAnother = !this.stage.sheet || sheet?.file !== this.stage.sheet.file;
    $("editor").hidden = !sheet;
    if (isAnother) {
      [$("paging").hidden, this.#wantedPage] = [true, null];
      this.choose(sheet?.file ? "box" : "pen");
    }
    this.stage.load(sheet);
    if (!sheet) return;
    if (isAnother || !$("box").contains(document.activeElement)) this.#showBox(); // what is being typed stays as it is
    enable($("unbox"), !sheet.box && "There is no box, so the whole picture is searched for.");
    this.#showPage();
  }

  choose(tool) {
    $("query").elements.tool.value = this.stage.tool = tool;
    $("keys").textContent = HINTS[tool];
  }

  #showBox() {
    const { sheet } = this.stage;
    if (sheet) (sheet.box ?? [0, 0, ...sheet.size]).forEach((value, n) => (this.#fields[n].value = value));
  }

  get #page() {
    return this.#wantedPage ?? this.stage.sheet?.page ?? 1;
  }

  #showPages(pages) {
    $("paging").hidden = !(pages > 1);
    $("page").max = pages;
    this.#showPage();
  }

  #showPage() {
    $("page").value = this.#page;
    $("pages").textContent = `of ${$("page").max}${this.#wantedPage ? ", reading…" : ""}`;
    enable($("page-back"), this.#page <= 1 && "This is the first page.");
    enable($("page-on"), this.#page >= Number($("page").max) && "This is the last page.");
  }

  /** Presses add up while a page is being read, and only the last page that was asked for is shown. */
  async #turnTo(wanted) {
    const { file, page: now } = this.stage.sheet, page = clamp(Math.round(wanted), 1, Number($("page").max));
    this.#wantedPage = page === (now ?? 1) ? null : page;
    this.#showPage();
    if (!this.#wantedPage) return;
    try {
      const { size } = await api.picture(file, page);
      if (this.#wantedPage === page && this.stage.sheet?.file === file) this.onTurn({ file, page, size, box: null, strokes: [] });
    } finally {
      if (this.#wantedPage === page) this.#wantedPage = null;
      this.#showPage();
    }
  }
}
