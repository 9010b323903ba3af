// The form's table of variables.

import { Refusal } from "./api.js";
import { field, number, scalar } from "./fields.js";
import { element } from "./view.js";

// Each kind of variable: the settings that it implies, and those that it asks for.
const KINDS = {
  real: [{}, ["low", "high", "step", "size"]],
  "real, log scale": [{ log: true }, ["low", "high", "step", "size"]],
  integer: [{ type: "int" }, ["low", "high", "step", "size"]],
  choice: [{ type: "choice" }, ["choices", "size"]],
  bit: [{ type: "bit" }, ["size"]],
};

function kindOf(variable) {
  const implies = (kind) => Object.entries(KINDS[kind][0]).every(([key, value]) => variable[key] === value);
  return Object.keys(KINDS).findLast(implies);
}

function list(text) {
  return text.split(",").map((item) => item.trim()).filter(Boolean).map(scalar);
}

function variableRow(given, variable) {
  const name = field("Name", "name", { value: given });
  const kind = field("Kind", "type", { choices: Object.keys(KINDS) });
  const settings = [
    field("Low", "low", { parse: number }),
    field("High", "high", { parse: number }),
    field("Step", "step", { parse: number, placeholder: "any" }),
    field("Choices, with commas", "choices", { parse: list, wide: true }),
    field("Size", "size", { parse: number, placeholder: "scalar" }),
  ];
  const remove = element("button", { type: "button", ariaLabel: "Remove the variable" }, "×");
  const node = element("div", { className: "row variable" }, ...[name, kind, ...settings].map((f) => f.node), remove);
  const asked = () => settings.filter(({ path }) => KINDS[kind.read()][1].includes(path));
  remove.onclick = () => node.remove();
  kind.input.onchange = () => settings.forEach((setting) => (setting.node.hidden = !asked().includes(setting)));
  kind.write(kindOf(variable));
  kind.input.onchange();
  for (const setting of settings) setting.write(variable[setting.path]);

  node.entry = () => {
    node.dataset.path = `variables.${name.read()}`;
    for (const part of [name, kind, ...settings]) part.node.dataset.path = `${node.dataset.path}.${part.path}`;
    const stated = Object.fromEntries(asked().map((setting) => [setting.path, setting.read()]));
    return [name.read(), { ...KINDS[kind.read()][0], ...stated }];
  };
  return node;
}

export function variablesField() {
  const rows = element("div");
  const add = element("button", { type: "button", onclick: () => rows.append(variableRow("", {})) }, "Add a variable");
  const node = element("div", { className: "wide" }, element("h2", {}, "Variables"), rows, add);
  node.dataset.path = "variables";
  const read = () => {
    const entries = [...rows.children].map((row) => row.entry());
    if (entries.some(([name]) => !name)) throw new Refusal(422, "every variable needs a name", "variables");
    const twice = entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index);
    if (twice) throw new Refusal(422, "two variables have this name", `variables.${twice[0]}.name`);
    return Object.fromEntries(entries);
  };
  const write = (variables = {}) =>
    rows.replaceChildren(...Object.entries(variables).map(([name, variable]) => variableRow(name, variable)));
  return { node, path: "variables", read, write };
}
