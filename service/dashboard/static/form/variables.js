// The form's table of variables.

import { Refusal } from "../api.js";
import { field, schemaField } from "../fields.js";
import { choices, isTable } from "../values.js";
import { element } from "../view.js";

// Each kind of variable: the settings that it implies, and those that it asks for. A type of the schema that is not
// here asks for its size, and a setting that no kind names is under "More".
const KINDS = {
  real: [{}, ["low", "high", "step", "size"]],
  "real, log scale": [{ log: true }, ["low", "high", "size"]],
  integer: [{ type: "int" }, ["low", "high", "step", "size"]],
  "integer, log scale": [{ type: "int", log: true }, ["low", "high", "size"]],
  choice: [{ type: "choice" }, ["choices", "size"]],
  bit: [{ type: "bit" }, ["size"]],
  permutation: [{ type: "permutation" }, ["items", "size"]],
  shares: [{ type: "shares" }, ["low", "high", "size", "most"]],
};
const LOOKS = {
  low: { missing: "give the low bound" },
  high: { missing: "give the high bound" },
  step: { placeholder: "any" },
  choices: { label: "Choices, with commas", format: choices, wide: true, missing: "list the choices" },
  items: { label: "Items with commas, or else a size", format: choices, wide: true },
  size: { placeholder: "scalar" },
  most: { label: "Most above 0", placeholder: "all" },
};

function kindsOf(schema) {
  const listed = Object.values(KINDS).map(([implied]) => implied.type ?? "real");
  const others = schema.type.enum.filter((type) => !listed.includes(type));
  return { ...KINDS, ...Object.fromEntries(others.map((type) => [type, [{ type }, ["size"]]])) };
}

// The long form of the short ways in which a job file writes a variable.
function expanded(variable) {
  if (isTable(variable) && variable.choices) return { type: "choice", ...variable };
  if (isTable(variable) && variable.items) return { type: "permutation", ...variable };
  if (isTable(variable)) return { ...variable };
  if (Array.isArray(variable) && variable.length === 2) return { low: variable[0], high: variable[1] };
  const isNumber = typeof variable === "number" || /^-?\d+\.0$/.test(JSON.stringify(variable));
  return isNumber ? { low: variable, high: variable } : { type: "choice", choices: [variable].flat() };
}

function variableRow(schema, given, variable) {
  const kinds = kindsOf(schema);
  const name = field("Name", "name", { value: given });
  const kind = field("Kind", "type", { options: Object.keys(kinds) });
  const usual = Object.keys(LOOKS).map((key) => schemaField(key, schema[key], { hint: "", ...LOOKS[key] }));
  const rare = Object.keys(schema).filter((key) => !["type", "log", ...Object.keys(LOOKS)].includes(key));
  const more = rare.map((key) => schemaField(key, schema[key]));
  const drawer = element("div", { className: "row wide" }, ...more.map((part) => part.node));
  const toggle = element(
    "button",
    { type: "button", title: "More settings", onclick: () => (drawer.hidden = !drawer.hidden) },
    "…",
  );
  const remove = element("button", { type: "button", ariaLabel: "Remove the variable" }, "×");
  const node = element(
    "div",
    { className: "row variable" },
    ...[name, kind, ...usual].map((part) => part.node),
    toggle,
    remove,
    drawer,
  );
  const shown = () => [...usual.filter(({ path }) => kinds[kind.read()][1].includes(path)), ...more];
  remove.onclick = () => {
    const rows = node.parentNode;
    node.remove();
    rows.dispatchEvent(new Event("input", { bubbles: true }));
  };

  let rest = expanded(variable); // what no field holds goes back to the server as it came
  const implies = (label) => Object.entries(kinds[label][0]).every(([key, implied]) => rest[key] === implied);
  const showFields = () => usual.forEach((part) => (part.node.hidden = !shown().includes(part)));
  kind.write(Object.keys(kinds).findLast(implies));
  showFields();
  for (const part of shown()) part.take(rest);
  drawer.hidden = more.every((part) => part.read() === undefined);
  kind.input.oninput = () => {
    rest = {};
    showFields();
  };

  node.entry = () => {
    const settings = { ...rest, ...kinds[kind.read()][0] };
    node.dataset.path = `variables.${name.read()}`;
    for (const part of [name, kind, ...usual, ...more]) part.node.dataset.path = `${node.dataset.path}.${part.path}`;
    for (const part of shown()) part.put(settings);
    return [name.read() ?? "", settings];
  };
  node.entry(); // which gives the fields their paths
  node.isBlank = () => [name, ...shown()].every((part) => part.read() === undefined);
  const needed = () => (kind.read() === "shares" ? [] : shown()); // shares have bounds of their own
  node.check = () => needed().forEach((part) => part.check(node.entry()[1]));
  return node;
}

// `schema` is the properties of a variable.
export function variablesField(schema) {
  const rows = element("div");
  const add = element(
    "button",
    { type: "button", onclick: () => rows.append(variableRow(schema, "", {})) },
    "Add a variable",
  );
  const node = element("div", { className: "wide" }, element("h2", {}, "Variables"), rows, add);
  const filled = () => [...rows.children].filter((row) => !row.isBlank());
  node.dataset.path = "variables";

  function take(settings) {
    const given = isTable(settings.variables) ? Object.entries(settings.variables) : [];
    rows.replaceChildren(...(given.length ? given : [["", {}]]).map((entry) => variableRow(schema, ...entry)));
    if (isTable(settings.variables)) delete settings.variables;
  }

  function put(settings) {
    if (filled().length) settings.variables = Object.fromEntries(filled().map((row) => row.entry()));
  }

  function check() {
    const names = filled().map((row) => row.entry()[0]);
    const twice = names.find((name, index) => names.indexOf(name) < index);
    if (names.includes("")) throw new Refusal(422, "every variable needs a name", "variables");
    if (twice) throw new Refusal(422, "two variables have this name", `variables.${twice}.name`);
    for (const row of filled()) row.check();
  }

  return { node, take, put, check };
}
