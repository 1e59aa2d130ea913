// The one place for errors and notices, which lies over the page and over any open dialog.

import { topDialog } from "./dialogs.js";
import { $, html } from "./dom.js";

const FIELDS = { date: "Dates", near: "Near", top: "Results", include: "Paths", intent: "Look for", kind: "Things of its kind", where: "A column's filter" };

let timer;

/** The server's words. What it puts between backticks is a field of the form, or else a command to type. */
export function worded(text) {
  return text.split(/`([^`]+)`/).map((part, n) => (n % 2 === 0 ? part : Object.hasOwn(FIELDS, part) ? `“${FIELDS[part]}”` : html("code", {}, part)));
}

export function tell(text, kind = "notice") {
  (topDialog() ?? document.querySelector("main")).append($("message"));
  Object.assign($("message"), { hidden: false, className: kind });
  $("error").replaceChildren(...worded(text));
  clearTimeout(timer);
  if (kind === "done") timer = setTimeout(dismiss, 5000);
}

export const fail = (error) => error.name === "AbortError" || tell(error.message, "failed");

export function dismiss() {
  $("message").hidden = true;
  $("error").textContent = "";
}

/** For when something is tried again. Notices stay. */
export const dismissFailure = () => $("message").className === "failed" && dismiss();

$("dismiss").onclick = dismiss;
document.addEventListener("click", (event) => {
  const disabled = event.target.closest?.("[aria-disabled=true]");
  if (!disabled) return;
  event.stopPropagation();
  event.preventDefault();
  tell(disabled.title, "done");
}, { capture: true });
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => document.querySelector("main").append($("message")));
}
window.onunhandledrejection = (event) => {
  event.preventDefault();
  fail(event.reason);
};
