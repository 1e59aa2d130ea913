// The one place for errors and notices, which lies over the page and over any open dialog.

import { $ } from "./dom.js";

let timer;

export function tell(text, kind = "notice") {
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.querySelector("main")).append($("message"));
  Object.assign($("message"), { hidden: false, className: kind });
  $("error").textContent = text;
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
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => document.querySelector("main").append($("message")));
}
window.onunhandledrejection = (event) => {
  event.preventDefault();
  fail(event.reason);
};
