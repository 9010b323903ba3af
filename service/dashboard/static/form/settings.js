// A job's settings as fields. They follow the server's schema, so a new setting has a field without a line here.

import { field, putAt, removeAt, schemaField } from "../fields.js";
import { isTable, lines, parseJson, text } from "../values.js";
import { element, setText } from "../view.js";
import { fileField } from "./file.js";
import { variablesField } from "./variables.js";

// Where the schema's own field would not do. With `pasted`, the setting names a file that the job carries.
const LOOKS = {
  name: { wide: true },
  sense: { options: [["default", ""], "minimize", "maximize"], format: text, hint: "" },
  constraints: {
    label: "Constraints, one a line",
    format: lines,
    rows: 2,
    wide: true,
    placeholder: "such as a + b <= 10",
    hint: "",
  },
  seed: { placeholder: "drawn", hint: "" },
  shards: { placeholder: "automatic" },
  start: { wide: true, placeholder: 'points to begin with, such as [{"a": 1, "b": 2}]' },
  known: {
    label: "Known trials",
    pasted: "known.csv",
    hint: "A table of earlier trials, with the variables' names and fun.",
  },
  "objective.formula": {
    format: text,
    rows: 2,
    wide: true,
    placeholder: "such as (a - 1)**2 + b**2",
    missing: "write the formula",
    hint: "",
  },
  "objective.fit": {
    label: "Equation",
    rows: 2,
    wide: true,
    placeholder: "such as y = a*exp(-k*t)",
    missing: "write the equation",
  },
  "objective.data": { label: "Data file", pasted: "data.csv", missing: "choose a file, or paste its table" },
  "objective.value": { label: "Value from the outputs", placeholder: "such as power / gain", wide: true, hint: "" },
  "objective.columns": { placeholder: '["t", "y"]' },
  "objective.dimensions": { placeholder: "its own" },
  "objective.instance": { label: "Instance file", pasted: "instance", missing: "choose a file, or paste its text" },
};
// The settings that have a place of their own. All others are under "More settings".
const PLACES = { objective: ["name", "sense"], constraints: ["constraints"], search: ["workers", "shards", "seed"] };
const BUILT_APART = ["objective", "variables", "method", "stop", "files"];
const KINDS_WITH_OWN_VARIABLES = ["benchmark", "instance"];
const KIND_TITLES = {
  fit: "fit to data",
  instance: "instance file",
  registered: "program on the server",
  external: "external: you tell the values",
};

function settingField(path, schema) {
  const look = LOOKS[path];
  return look?.pasted ? fileField(look.label, path, look) : schemaField(path, schema, look);
}

const fieldsOf = (prefix, properties, keys = Object.keys(properties)) =>
  keys.map((key) => settingField(prefix + key, properties[key]));
const nodes = (parts) => parts.map((part) => part.node);

function group(title, path, ...children) {
  const node = element(
    "section",
    { className: "card" },
    element("h2", {}, title),
    element("div", { className: "row" }, ...children),
  );
  node.dataset.path = path;
  return node;
}

// A menu that shows the fields of its choice, and hides the others. A field may belong to several choices.
function switched(menu, fieldsByChoice) {
  const all = [...new Set(Object.values(fieldsByChoice).flat())];
  const shown = () => fieldsByChoice[menu.read()];
  const update = () => all.forEach((part) => (part.node.hidden = !shown().includes(part)));
  menu.input.addEventListener("input", update);
  return { menu, all, shown, update };
}

function objectiveFields(offer, variables) {
  const properties = offer.schema.$defs.ObjectiveSettings.properties;
  const menu = (kind, label, options) =>
    schemaField(`objective.${kind}`, properties[kind], { label, options, hint: "" });
  const external = {
    node: element("span"),
    take: (job) => removeAt(job, "objective.external"),
    put: (job) => putAt(job, "objective.external", true),
    check() {},
  };
  const own = {
    benchmark: menu("benchmark", "Benchmark", offer.benchmarks),
    registered: menu("registered", "Program", offer.registered),
    external,
  };
  const partsOf = (kind) => [
    own[kind] ?? settingField(`objective.${kind}`, properties[kind]),
    ...fieldsOf("objective.", properties, offer.kinds[kind]),
    ...(KINDS_WITH_OWN_VARIABLES.includes(kind) ? [] : [variables]),
  ];
  const kinds = [...new Set(["formula", ...Object.keys(offer.kinds)])];
  const options = kinds.map((kind) => [KIND_TITLES[kind] ?? kind, kind]);
  return switched(field("Kind", "kind", { options }), Object.fromEntries(kinds.map((kind) => [kind, partsOf(kind)])));
}

function methodFields(offer) {
  const optionsOf = ({ properties = {} }) =>
    Object.entries(properties).map(([key, schema]) =>
      schemaField(`method.${key}`, schema, { label: key, placeholder: String(schema.default ?? "automatic") }),
    );
  const names = [...new Set(["auto", ...Object.keys(offer.methods)])];
  return switched(
    field("Method", "method.name", { options: names }),
    Object.fromEntries(names.map((name) => [name, optionsOf(offer.methods[name])])),
  );
}

const copyOf = (job) => parseJson(JSON.stringify(job));

export function settingsForm(offer) {
  const { properties, $defs } = offer.schema;
  const variables = variablesField($defs.Variable.properties);
  const objective = objectiveFields(offer, variables);
  const method = methodFields(offer);
  const stops = fieldsOf("stop.", $defs.Stop.properties);
  const placed = Object.fromEntries(
    Object.entries(PLACES).map(([place, keys]) => [place, fieldsOf("", properties, keys)]),
  );
  const elsewhere = [...BUILT_APART, ...Object.values(PLACES).flat()];
  const more = fieldsOf(
    "",
    properties,
    Object.keys(properties).filter((key) => !elsewhere.includes(key)),
  );
  const shown = () => [...Object.values(placed).flat(), ...objective.shown(), ...method.shown(), ...stops, ...more];

  const [name, sense] = placed.objective;
  const ofKinds = objective.all.filter((part) => part !== variables);
  const drawer = element(
    "details",
    { className: "card" },
    element("summary", {}, "More settings"),
    element("div", { className: "row" }, ...nodes(more)),
  );
  const kept = element("p", { className: "card note" });
  const node = element(
    "div",
    {},
    group(
      "Problem",
      "objective",
      ...nodes([name, objective.menu, sense, ...ofKinds, variables, ...placed.constraints]),
    ),
    group("Stop at the first of", "stop", ...nodes(stops)),
    group(
      "Search",
      "method",
      ...nodes([method.menu, ...method.all]),
      element("div", { className: "row wide" }, ...nodes(placed.search)),
    ),
    drawer,
    kept,
  );

  let rest = {}; // what no field holds goes back to the server as it came
  function keep(settings) {
    rest = settings;
    setText(
      kept,
      Object.keys(rest).length
        ? `Also set, and sent as it is: ${Object.keys(rest).join(", ")}. “Edit as TOML” shows it.`
        : "",
    );
  }
  const without = (key) => Object.fromEntries(Object.entries(rest).filter(([other]) => other !== key));
  objective.menu.input.addEventListener("input", () => keep(without("objective")));
  method.menu.input.addEventListener("input", () => keep(without("method")));

  function write(job) {
    const settings = copyOf(job);
    if (typeof settings.method === "string") settings.method = { name: settings.method };
    objective.menu.write(
      Object.keys(offer.kinds).find((kind) => isTable(settings.objective) && kind in settings.objective),
    );
    method.menu.take(settings);
    for (const choice of [objective, method]) {
      choice.update();
      for (const part of choice.all) part.take({});
    }
    for (const part of shown()) part.take(settings);
    drawer.open = Object.keys(job).some((key) => !elsewhere.includes(key));
    keep(settings);
  }

  function read() {
    const job = copyOf(rest);
    if (method.menu.read() !== "auto") method.menu.put(job);
    for (const part of shown()) part.put(job);
    return job;
  }

  // Throws a refusal for what is missing, which the server could name only by its keys.
  const check = (job) => shown().forEach((part) => part.check(job));
  return { node, read, write, check };
}
