// Open dialogs. Each is a step of the history, so Back closes it.

const stack = [];
let isReturning = false;

const noted = () => history.state?.dialogs ?? 0;

export const topDialog = () => stack.at(-1);

export function showDialog(dialog) {
  if (dialog.open) return;
  dialog.showModal();
  stack.push(dialog);
  align();
}

/** Closes all but the lowest `depth`. */
export function closeDialogs(depth = 0) {
  for (const dialog of stack.splice(depth).reverse()) dialog.close();
}

/** Gives the history as many steps as there are open dialogs. */
function align() {
  if (isReturning) return;
  while (noted() < stack.length) history.pushState({ dialogs: noted() + 1 }, "");
  if ((isReturning = noted() > stack.length)) history.go(stack.length - noted());
}

window.addEventListener("popstate", () => {
  if (!isReturning) closeDialogs(noted());
  isReturning = false;
  align();
});
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => {
    if (!dialog.open && stack.includes(dialog)) stack.splice(stack.indexOf(dialog), 1);
    align();
  });
}
align();
