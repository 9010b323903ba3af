// Form fields, each named by the dotted path of the setting that it holds.

import { element } from "./view.js";

// What is not a number stays text, so that the server names the fault. A huge whole number keeps its digits that way.
export function number(text) {
  const parsed = Number(text);
  return Number.isFinite(parsed) && !(/^\d+$/.test(text) && !Number.isSafeInteger(parsed)) ? parsed : text;
}

// A number, true, false or a quoted string, as in JSON. Anything else is text as typed, 007 included.
export function scalar(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

// `parse` turns what was typed into the setting. With `choices` it is a menu, with `rows` a text area.
export function field(label, path, { parse = String, choices, rows, wide, ...properties } = {}) {
  const input = element(choices ? "select" : rows ? "textarea" : "input", { spellcheck: false, ...properties });
  if (rows) input.rows = rows;
  for (const choice of choices ?? []) input.append(new Option(...[choice].flat()));
  const node = element("label", { className: wide ? "field wide" : "field" }, element("span", {}, label), input);
  node.dataset.path = path;
  return {
    node,
    input,
    path,
    read: () => (input.value.trim() === "" ? undefined : parse(rows ? input.value : input.value.trim())),
    write: (value) => (input.value = value ?? (choices ? input.options[0]?.value : "")),
  };
}

export function valueAt(settings, path) {
  return path.split(".").reduce((table, key) => table?.[key], settings);
}

export function putAt(settings, path, value) {
  const keys = path.split(".");
  const last = keys.pop();
  if (value !== undefined) keys.reduce((table, key) => (table[key] ??= {}), settings)[last] = value;
}

export function clearErrors(form) {
  for (const message of form.querySelectorAll(".error")) message.remove();
  for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
}

// Puts the message at the visible field or group whose path is the longest start of the faulty one.
export function showError(form, path, message) {
  const holds = ({ dataset }) => [".", "["].some((next) => `${path}.`.startsWith(dataset.path + next));
  const places = [...form.querySelectorAll("[data-path]")].filter((node) => node.offsetParent && holds(node));
  const place = places.sort((one, other) => other.dataset.path.length - one.dataset.path.length)[0];
  const exact = !path || place?.dataset.path === path;
  const text = exact ? message : `${path}: ${message}`;
  const error = element("span", { className: "error", role: "alert" }, text);
  (place?.closest(".variable") ?? place ?? form.lastChild).append(error); // a variable's fields are too narrow
  const input = place?.querySelector("input, select, textarea");
  if (place?.matches(".field")) input.ariaInvalid = "true";
  input?.focus();
  error.scrollIntoView({ block: "nearest" });
}
