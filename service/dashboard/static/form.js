// A new job, starting from an example. The server checks it, and its message goes to the field at fault.

import { Refusal, request } from "./api.js";
import { clearErrors, field, number, putAt, scalar, showError, valueAt } from "./fields.js";
import { variablesField } from "./variables.js";
import { element } from "./view.js";

export function formPage() {
  const root = element("div", { className: "narrow" }, element("h1", {}, "New job"));
  const page = { root };
  page.refresh = async () => {
    const [offer, examples] = await Promise.all([request("dashboard/offer"), request("static/examples.json")]);
    root.append(jobForm(offer, examples));
    page.refresh = null;
  };
  return page;
}

function group(title, path, ...nodes) {
  const row = element("div", { className: "row" }, ...nodes);
  const node = element("section", { className: "card" }, element("h2", {}, title), row);
  node.dataset.path = path;
  return node;
}

// A menu that shows the fields of its choice, and hides the others. A field may belong to several choices.
function switched(menu, fieldsByChoice) {
  const all = [...new Set(Object.values(fieldsByChoice).flat())];
  const shown = () => fieldsByChoice[menu.read()];
  const choose = (choice) => {
    menu.write(choice);
    for (const part of all) part.node.hidden = !shown().includes(part);
  };
  menu.input.onchange = () => choose(menu.read());
  return { all, shown, choose, nodes: [menu, ...all].map((part) => part.node) };
}

// The text of the file that `nameField` names, pasted or read from disk.
function carriedFile(nameField, path) {
  const text = field("Its content", path, { rows: 7, wide: true });
  const picker = element("input", { type: "file", ariaLabel: "Read a file" });
  const reader = new FileReader(); // unlike File.text, it also reads the UTF-16 that spreadsheets save
  reader.onload = () => text.write(reader.result);
  picker.onchange = () => {
    for (const file of picker.files) {
      nameField.write(file.name);
      reader.readAsText(file);
    }
  };
  const node = element("div", { className: "wide" }, text.node, picker);
  const write = (files) => text.write(Object.values(files ?? {})[0]);
  return { node, path: "files", read: () => ({ [nameField.read()]: text.input.value }), write };
}

function objectiveFields(offer, variables) {
  const data = field("Data file", "objective.data");
  const instance = field("Instance file", "objective.instance");
  const byKind = {
    formula: [field("Formula", "objective.formula", { rows: 2, wide: true })],
    fit: [field("Equation", "objective.fit", { rows: 2, wide: true }), data, carriedFile(data, data.path)],
    benchmark: [
      field("Benchmark", "objective.benchmark", { choices: offer.benchmarks }),
      field("Dimensions", "objective.dimensions", { parse: number, placeholder: "its own" }),
    ],
    instance: [
      instance,
      field("Format", "objective.format", { choices: [["by its name", ""], "cnf", "wcnf", "gset", "bqp", "qubo"] }),
      carriedFile(instance, instance.path),
    ],
  };
  if (offer.registered.length) byKind.registered = [field("Program", "objective.registered", { choices: offer.registered })];
  for (const kind of ["formula", "fit", "registered"]) byKind[kind]?.push(variables);
  return byKind;
}

function optionField(name, schema) {
  const preset = String(schema.default ?? "automatic");
  const values = schema.enum ?? (schema.type === "boolean" ? ["true", "false"] : null);
  const choices = values && [[preset, ""], ...values.filter((value) => value !== preset)];
  return field(name, `method.${name}`, { parse: scalar, choices, placeholder: preset, title: schema.description ?? "" });
}

function jobForm(offer, examples) {
  const variables = variablesField();
  const byKind = objectiveFields(offer, variables);
  const objective = switched(field("Kind", "kind", { choices: Object.keys(byKind) }), byKind);
  const byMethod = Object.fromEntries(
    Object.entries(offer.methods).map(([name, options]) => [name, Object.entries(options).map((o) => optionField(...o))]),
  );
  const methodName = field("Method", "method.name", { choices: Object.keys(byMethod) });
  const method = switched(methodName, byMethod);
  const lines = (text) => text.split("\n").filter((line) => line.trim());
  const constraints = field("Constraints, one a line", "constraints", { parse: lines, rows: 3, wide: true });
  const general = [
    field("Name", "name"),
    field("Sense", "sense", { choices: [["default", ""], "minimize", "maximize"] }),
    field("Seed", "seed", { parse: number, placeholder: "drawn" }),
    field("Shards", "shards", { parse: number, placeholder: "automatic" }),
  ];
  const stops = ["Evaluations", "Generations", "Seconds", "Target"].map((label) =>
    field(label, `stop.${label.toLowerCase()}`, { parse: number }),
  );
  const example = field("Start from an example", "example", { choices: examples.map((job) => job.name), wide: true });
  const submit = element("button", { className: "primary" }, "Run");
  const nodes = (fields) => fields.map((part) => part.node);
  const form = element(
    "form",
    {},
    group("Job", "job", example.node, ...nodes(general)),
    group("Objective", "objective", ...objective.nodes, variables.node, constraints.node),
    group("Search", "method", ...method.nodes),
    group("Stop at the first of", "stop", ...nodes(stops)),
    element("div", { className: "actions" }, submit),
  );

  example.input.onchange = () => {
    const job = examples[example.input.selectedIndex];
    for (const part of [...general, ...objective.all, ...method.all, ...stops]) part.write(valueAt(job, part.path));
    constraints.write(job.constraints?.join("\n"));
    objective.choose(Object.keys(byKind).find((kind) => kind in job.objective));
    method.choose(job.method?.name ?? "auto");
    clearErrors(form);
  };
  example.input.onchange();

  form.onsubmit = async (event) => {
    event.preventDefault();
    clearErrors(form);
    submit.disabled = true;
    try {
      const body = { objective: {} };
      const fields = [...general, ...objective.shown(), constraints, methodName, ...method.shown(), ...stops];
      for (const part of fields) putAt(body, part.path, part.read());
      location.hash = `#/jobs/${(await request("jobs", { method: "POST", body })).id}`;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      showError(form, error.field, error.message);
    } finally {
      submit.disabled = false;
    }
  };
  return form;
}
