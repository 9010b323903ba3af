// For an external job: ask for trials, and type in what they gave.

import { Refusal, changes, request, requestSettings } from "../api.js";
import { actionForm, attempt, field } from "../fields.js";
import * as status from "../status.js";
import { pairs, parseJson, value } from "../values.js";
import { element, reconcile, setText } from "../view.js";
import { openDialog } from "./dialog.js";

const numberField = (label, path) => field(label, path, { format: value, inputMode: "decimal" });

// A box for each of several objectives. It reads as nothing until all are filled.
function valuesField(objectives) {
  const parts = objectives.map((name) => numberField(name, `fun.${name}`));
  const node = element("div", { className: "row" }, ...parts.map((part) => part.node));
  node.dataset.path = "fun";
  return {
    node,
    read: () => (parts.every((part) => part.read() !== undefined) ? parts.map((part) => part.read()) : undefined),
    write: (values) => parts.forEach((part, index) => part.write(values?.[index])),
  };
}

// A field for each name that earlier trials were told with, or else one in which to write names and values.
function namedFields(kind, names, given, { label, placeholder }) {
  if (!names.length) {
    const free = field(label, kind, { format: pairs, placeholder });
    return { nodes: [free.node], read: free.read };
  }
  const fields = names.map((name) =>
    field(kind === "constraints" ? `${name} ≤ 0` : name, `${kind}.${name}`, { format: value }),
  );
  fields.forEach((part, index) => part.write(given?.[names[index]]));
  const filled = () =>
    fields.map((part, index) => [names[index], part.read()]).filter(([, typed]) => typed !== undefined);
  return {
    nodes: fields.map((part) => part.node),
    read: () => (filled().length ? Object.fromEntries(filled()) : undefined),
  };
}

// `trial` has no id if nobody asked for it. `names` are those of the run's constraints and outputs.
function measurementForm(jobId, trial, names, done) {
  const settings = Object.entries(trial.x).map(([name, asked]) => {
    const part = field(name, `x.${name}`, { format: value });
    part.write(asked);
    return { name, part, asked: part.input.value };
  });
  const fun = names.objectives?.length ? valuesField(names.objectives) : numberField("Value", "fun");
  fun.write(names.formula ? undefined : trial.fun);
  fun.node.hidden = Boolean(names.formula); // the job computes it from the outputs
  const outputs = namedFields("outputs", names.outputs, trial.outputs, {
    label: "Outputs",
    placeholder: "gain = 95, mesh = fine",
  });
  const margins = { label: "Constraints, each ≤ 0 if it holds", placeholder: "stress = -3" };
  const constraints = namedFields("constraints", names.constraints, trial.constraints, margins);

  async function tell(told) {
    const changed = settings.filter(({ part, asked }) => part.input.value !== asked);
    const x = Object.fromEntries(changed.map(({ name, part }) => [name, part.read()]));
    const trials = [{ id: trial.id, x, amend: trial.amend, outputs: outputs.read(), ...told }];
    await request(`jobs/${jobId}/tell`, { method: "POST", body: { trials } });
    await done();
  }

  function tellValue() {
    if (!names.formula && fun.read() === undefined)
      throw new Refusal(422, "type the value, or press “It failed”", "fun");
    return tell({ fun: fun.read(), constraints: constraints.read() });
  }

  async function tellFailure() {
    const message = prompt("Why did it fail? This may stay empty.");
    if (message !== null) await tell({ fun: null, message });
  }

  const pathOf = (path) => path.replace(/^trials\.0\.?/, "");
  const form = actionForm({ className: "measurement" }, tellValue, pathOf);
  const failed = element("button", { type: "button", onclick: () => attempt(form, tellFailure, pathOf) }, "It failed");
  const asked = element("div", { className: "row" }, ...settings.map(({ part }) => part.node));
  asked.dataset.path = "x";
  form.append(
    asked,
    element("div", { className: "row results" }, fun.node, ...outputs.nodes, ...constraints.nodes),
    element("div", { className: "actions" }, element("button", { className: "primary" }, "Tell"), failed),
  );
  return form;
}

async function askInDialog(title, jobId, trial) {
  const names = await request(`dashboard/jobs/${jobId}/open`);
  names.outputs = [...new Set([...names.outputs, ...Object.keys(trial.outputs ?? {})])];
  const margin = (label) => (typeof trial.slack?.[label] === "number" ? 0 - trial.slack[label] : undefined);
  const constraints = Object.fromEntries(names.constraints.map((label) => [label, margin(label)]));
  const dialog = openDialog(
    title,
    measurementForm(jobId, { ...trial, constraints }, names, () => dialog.close()),
  );
}

export const askForCorrection = (jobId, trial) =>
  askInDialog(`Correct trial ${trial.id}`, jobId, { ...trial, amend: true });

async function askForOwn(jobId) {
  const { variables } = await requestSettings(`jobs/${jobId}/job`);
  const x = Object.fromEntries(Object.keys(variables).map((name) => [name, undefined]));
  await askInDialog("A measurement of your own", jobId, { x });
}

export function measureSection(id) {
  const [notice, empty, list] = [status.errorNotice(), status.emptyCard(), element("div", { className: "open" })];
  const summary = element("p", { className: "muted" });
  const count = field("How many", "count", { format: value, value: "1", inputMode: "numeric" });
  const own = status.actionButton("Add a measurement of your own", notice, () => askForOwn(id));
  const latest = changes(parseJson);
  let open = { trials: [], count: 0 };

  async function ask() {
    const before = open.count;
    await request(`jobs/${id}/ask`, { method: "POST", body: { count: count.read() ?? 1 } });
    await update();
    if (open.count <= before) throw new Refusal(409, "there is no new trial until the open ones are told");
  }

  const form = actionForm({ className: "card asking" }, ask);
  const submit = element("button", { className: "primary" }, "Ask for trials");
  form.append(summary, element("div", { className: "actions" }, count.node, submit, own));

  function card(trial) {
    const title = element("h2", {}, `Trial ${trial.id}`);
    return element("section", { className: "card" }, title, measurementForm(id, trial, open, update));
  }

  async function update() {
    open = (await latest(`dashboard/jobs/${id}/open`)) ?? open;
    reconcile(list, open.trials, (trial) => String(trial.id), card);
    const more =
      open.count > open.trials.length
        ? ` The first ${open.trials.length} of ${status.count(open.count)} are shown.`
        : "";
    setText(
      summary,
      `Run each trial and type its value, in any order. If you ran other settings, type those over the ones asked for.${more}`,
    );
    empty.hidden = open.count > 0;
  }

  async function refresh(job) {
    notice.settle(job.state);
    submit.hidden = count.node.hidden = !status.isActive(job);
    setText(
      empty,
      status.isActive(job) ? "No trial is open." : "The job has ended. Continue it to ask for more trials.",
    );
    await update();
  }

  return { node: element("div", {}, notice, form, list, empty), refresh };
}
