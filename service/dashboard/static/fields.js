// Form fields, each named by the dotted path of the setting that it holds.

import { Refusal } from "./api.js";
import * as formats from "./values.js";
import { element } from "./view.js";

// With `options` it is a menu, whose options are values or [label, value]; with `rows` it is a text area.
// `missing` is what to say if it is left empty.
export function field(label, path, { format = formats.text, options, rows, wide, hint, missing, ...properties } = {}) {
  const input = element(options ? "select" : rows ? "textarea" : "input", { spellcheck: false, ...properties });
  if (rows) input.rows = rows;
  for (const option of options ?? []) input.append(new Option(...[option].flat()));
  const caption = element("label", {}, element("span", {}, label), input);
  const node = element(
    "div",
    { className: wide ? "field wide" : "field" },
    caption,
    hint && element("small", {}, hint),
  );
  node.dataset.path = path;

  const read = () => (input.value.trim() === "" ? undefined : format.parse(rows ? input.value : input.value.trim()));

  // Returns whether the field can hold the value.
  function write(given) {
    const shown = given === undefined || given === null ? "" : format.show(given);
    const fits =
      shown === "" || (shown !== undefined && (!options || [...input.options].some((o) => o.value === shown)));
    input.value = fits ? shown : "";
    if (options && input.selectedIndex < 0) input.selectedIndex = 0;
    return fits;
  }

  return {
    node,
    input,
    path,
    read,
    write,
    // Moves its setting out of `settings`, if it can hold it.
    take: (settings) => write(valueAt(settings, path)) && removeAt(settings, path),
    put: (settings) => putAt(settings, path, read()),
    check(settings) {
      if (missing && valueAt(settings, path) === undefined) throw new Refusal(422, missing, node.dataset.path);
    },
  };
}

// The field for a property of a JSON schema. `look` overrides what the schema suggests.
export function schemaField(path, schema, { label, ...look } = {}) {
  const variants = (schema.anyOf ?? [schema]).filter((variant) => variant.type !== "null");
  const [only] = variants.length === 1 ? variants : [{}];
  const preset = schema.default === null || typeof schema.default === "object" ? "" : String(schema.default ?? "");
  const values = only.type === "boolean" ? ["true", "false"] : only.enum?.map(formats.value.show);
  return field(label ?? heading(path.split(".").at(-1)), path, {
    format: only.type === "string" && !values ? formats.text : formats.value,
    options: values && [[preset ? `default (${preset})` : "default", ""], ...values],
    placeholder: preset,
    hint: schema.description?.replaceAll("`", ""),
    ...look,
  });
}

export const heading = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

function valueAt(settings, path) {
  return path.split(".").reduce((table, key) => table?.[key], settings);
}

export function putAt(settings, path, value) {
  const keys = path.split(".");
  const last = keys.pop();
  const tableAt = (table, key) => (formats.isTable(table[key]) ? table[key] : (table[key] = {}));
  if (value !== undefined) keys.reduce(tableAt, settings)[last] = value;
}

// A table that is left empty goes too.
export function removeAt(settings, path) {
  const [first, ...rest] = path.split(".");
  if (rest.length && !formats.isTable(settings[first])) return;
  if (rest.length) removeAt(settings[first], rest.join("."));
  if (!rest.length || !Object.keys(settings[first]).length) delete settings[first];
}

export function clearErrors(form) {
  for (const message of form.querySelectorAll(".error")) message.remove();
  for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
}

// Puts the message at the field or group whose path is the longest start of the faulty one.
export function showError(form, path, message) {
  const holds = ({ dataset }) => [".", "["].some((next) => `${path}.`.startsWith(dataset.path + next));
  const places = [...form.querySelectorAll("[data-path]")].filter((node) => !node.closest("[hidden]") && holds(node));
  const place = places.sort((one, other) => other.dataset.path.length - one.dataset.path.length)[0];
  const input = place?.querySelector("input, select, textarea");
  const within = path.slice(place ? place.dataset.path.length + 1 : 0);
  const where = input?.matches("textarea") && /^\d+$/.test(within) ? selectLine(input, Number(within)) : within;
  const error = element("span", { className: "error", role: "alert" }, where ? `${where}: ${message}` : message);
  (place?.closest(".variable") ?? place ?? form.lastChild).append(error); // a variable's fields are too narrow
  place?.closest("details")?.setAttribute("open", "");
  if (place?.matches(".field")) input.ariaInvalid = "true";
  input?.focus();
  error.scrollIntoView({ block: "nearest" });
}

// The server counts from 0, and never sees the blank lines.
function selectLine(textarea, index) {
  const line = [...textarea.value.matchAll(/^.*\S.*$/gm)][index];
  if (!line) return "";
  textarea.setSelectionRange(line.index, line.index + line[0].length);
  return `Line ${textarea.value.slice(0, line.index).split("\n").length}`;
}

// Runs `action` with the form's buttons off, and shows a refusal at its field, whose path is given by `pathOf`.
export async function attempt(form, action, pathOf = (path) => path) {
  const buttons = form.querySelectorAll(".actions button:enabled");
  clearErrors(form);
  for (const button of buttons) button.disabled = true;
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 401) dispatchEvent(new Event("unauthorized"));
    else showError(form, pathOf(error.field), error.message);
  } finally {
    for (const button of buttons) button.disabled = false;
  }
}

// A form that runs `action` when it is submitted. Its errors go as soon as something is typed.
export function actionForm(properties, action, pathOf) {
  const form = element("form", properties);
  form.addEventListener("input", () => clearErrors(form));
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(form, action, pathOf);
  };
  return form;
}
