import { element } from "../view.js";

// A dialog over the page. It goes when it is closed, or when the page changes.
export function openDialog(title, ...content) {
  const dialog = element("dialog", { className: "card", ariaLabel: title, onclose: () => dialog.remove() });
  const close = element("button", { type: "button", ariaLabel: "Close", onclick: () => dialog.close() }, "×");
  dialog.append(element("div", { className: "heading" }, element("h2", {}, title), close), ...content.filter(Boolean));
  document.body.append(dialog);
  addEventListener("hashchange", () => dialog.close(), { once: true });
  dialog.showModal();
  return dialog;
}
