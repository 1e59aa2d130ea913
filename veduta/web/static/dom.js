// Building elements. Text goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** Children that are false or empty are left out. */
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (label, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, label);

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

/** Replaces an element's children. The focus stays on the one with the same `data-key`, or else on the element. */
export function refill(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children.filter(Boolean));
  if (!focused) return;
  parent.tabIndex = -1;
  ([...parent.querySelectorAll("[data-key]")].find((own) => own.dataset.key === focused) ?? parent).focus({ preventScroll: true });
}

/** A probability, which is never shown as certain. */
export const percent = (share) => (share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

/** With a reason, a button is disabled. It keeps the focus, and gives the reason when it is pointed at or pressed. */
export function enable(button, reason) {
  return Object.assign(button, { ariaDisabled: reason ? "true" : null, title: reason || "" });
}
