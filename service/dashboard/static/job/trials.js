// The table of trials. The server sorts and filters it, and the address remembers how.

import { changes, download, request, requestSettings } from "../api.js";
import * as status from "../status.js";
import { isTable, value } from "../values.js";
import { element, reconcile, setText } from "../view.js";
import { openDialog } from "./dialog.js";
import { askForCorrection } from "./measure.js";

const RELATIONS = { "<=": "≤", ">=": "≥", "=": "=", "!=": "≠" };
const KINDS = {
  "All trials": [],
  Feasible: [["feasible", "=", "true"]],
  "Not feasible": [
    ["feasible", "=", "false"],
    ["status", "=", "ok"],
  ],
  Failed: [
    ["status", "!=", "ok"],
    ["status", "!=", "open"],
  ],
  Open: [["status", "=", "open"]],
};
const TITLES = { id: "Trial", fun: "Value", status: "Status", seconds: "Time", worker: "Worker", started: "Started" };
const FIRST = ["id", "status"];
const holdsValues = (column) => column === "fun" || column.startsWith("fun.");
const when = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
});

const titleOf = (column) =>
  Object.hasOwn(TITLES, column)
    ? TITLES[column]
    : column.replace(/^(variables|fun|outputs)\./, "").replace(/^slack\./, "Slack of ");

function cellText(column, cell) {
  if (cell === null || cell === undefined) return "";
  if (column === "started") return when.format(new Date(cell));
  if (column === "seconds") return cell < 0.01 ? `${status.figure(1000 * cell, 2)} ms` : status.duration(cell);
  if (typeof cell === "number") return status.figure(cell, column === "fun" ? 8 : 5);
  return typeof cell === "string" ? cell : JSON.stringify(cell);
}

const statusOf = (trial) => (trial.status === "ok" && !trial.feasible ? "not feasible" : trial.status);
const toneOf = (text) => ({ ok: "succeeded", open: "running", "not feasible": "queued" })[text] ?? "failed";

function filesSection(path, files) {
  const notice = status.errorNotice();
  const row = (file) => {
    const parts = file.path.split("/");
    const save = () => download(`${path}/${parts.map(encodeURIComponent).join("/")}`, parts.at(-1));
    const button = Object.assign(status.actionButton(file.path, notice, save), { className: "download" });
    return element("tr", {}, element("td", {}, button), element("td", {}, `${status.count(file.bytes)} bytes`));
  };
  return element("section", {}, element("h3", {}, "Kept files"), notice, element("table", {}, ...files.map(row)));
}

async function showTrial(job, number, notice) {
  const trial = await requestSettings(`dashboard/jobs/${job.id}/trials/${number}`);
  const filesPath = `jobs/${job.id}/trials/${number}/files`;
  const files = await request(filesPath);
  const row = ([name, part]) =>
    element("tr", {}, element("td", {}, name), element("td", {}, part === null ? "none" : value.show(part)));
  const table = (title, parts) =>
    isTable(parts) &&
    Object.keys(parts).length > 0 &&
    element("section", {}, element("h3", {}, title), element("table", {}, ...Object.entries(parts).map(row)));
  const seconds = trial.seconds === null ? null : Number(JSON.stringify(trial.seconds));
  const about = [statusOf(trial), trial.worker, cellText("started", trial.started), cellText("seconds", seconds)];
  const correct = status.actionButton("Correct it", notice, () => {
    dialog.close();
    return askForCorrection(job.id, JSON.parse(JSON.stringify(trial)));
  });
  const dialog = openDialog(
    `Trial ${number}`,
    element("p", { className: "muted" }, about.filter(Boolean).join(" · ")),
    trial.message && element("pre", {}, trial.message),
    files.length > 0 && filesSection(filesPath, files),
    table("Result", trial.fun === null ? {} : { value: trial.fun, ...trial.outputs }),
    table("Outputs", trial.fun === null ? trial.outputs : {}),
    table("Variables", trial.x),
    table("Slack of the constraints", trial.slack),
    job.objective === "external" && trial.status !== "open" && element("div", { className: "actions" }, correct),
  );
}

function filterBar(onadd) {
  const column = element("select", { ariaLabel: "Column" });
  const relation = element(
    "select",
    { ariaLabel: "Relation" },
    ...Object.entries(RELATIONS).map(([key, sign]) => new Option(sign, key)),
  );
  const limit = element("input", { ariaLabel: "Limit", placeholder: "number or text", required: true, size: 12 });
  const node = element("form", { className: "actions" }, column, relation, limit, element("button", {}, "Filter"));
  node.onsubmit = (event) => {
    event.preventDefault();
    onadd([column.value, relation.value, limit.value.trim()]);
    limit.value = "";
  };
  const offer = (columns) => reconcile(column, columns, String, (name) => new Option(titleOf(name), name));
  return { node, offer };
}

function conditionsIn(query) {
  const [columns, relations, limits] = ["column", "relation", "limit"].map((name) => query.getAll(name));
  return columns.map((column, index) => [column, relations[index], limits[index]]);
}

export function trialsSection(id) {
  let job, asked;
  const latest = changes();
  const notice = status.errorNotice();
  const counted = element("span", { className: "muted" });
  const chips = element("div", { className: "chips" });
  const [head, body] = [element("tr"), element("tbody")];
  const kind = element("select", { ariaLabel: "Which trials" }, ...Object.keys(KINDS).map((name) => new Option(name)));
  const filter = filterBar((condition) => change({ where: [...asked.where, condition] }));
  const [previous, next] = ["Previous", "Next"].map((label) => element("button", { hidden: true }, label));
  const table = element(
    "div",
    { className: "sideways", tabIndex: 0 },
    element("table", {}, element("thead", {}, head), body),
  );
  const node = element(
    "div",
    { className: "card trials" },
    element("div", { className: "actions" }, kind, filter.node, chips),
    notice,
    table,
    element("div", { className: "actions pager" }, previous, counted, next),
  );
  kind.onchange = () => change({ kind: kind.value });

  // A plain click on the tab comes with no query, and finds the table as it was left.
  function restore(query) {
    if (asked && !query.size) return change({ skip: asked.skip });
    const given = Object.hasOwn(KINDS, query.get("kind")) ? query.get("kind") : "All trials";
    const order = { sort: query.get("sort") ?? "id", descending: query.get("order") !== "ascending" };
    asked = { kind: given, ...order, where: conditionsIn(query), skip: Number(query.get("skip")) || 0 };
    drawFilters();
  }

  function change(changed) {
    asked = { ...asked, skip: 0, ...changed };
    const conditions = asked.where.flatMap(([column, relation, limit]) => Object.entries({ column, relation, limit }));
    const order = asked.descending ? "descending" : "ascending";
    status.keepInAddress([
      ...Object.entries({ kind: asked.kind, sort: asked.sort, order, skip: asked.skip }),
      ...conditions,
    ]);
    drawFilters();
    refresh(job).catch(() => {}); // the regular refresh reports what is wrong
  }

  function drawFilters() {
    const chip = (condition) => {
      const onclick = () => change({ where: asked.where.filter((other) => other !== condition) });
      return element(
        "button",
        { className: "chip", onclick },
        `${titleOf(condition[0])} ${RELATIONS[condition[1]]} ${condition[2]}`,
      );
    };
    kind.value = asked.kind;
    chips.replaceChildren(...asked.where.map(chip));
  }

  function drawHead(columns) {
    const create = (column) => {
      const onclick = () => change({ sort: column, descending: asked.sort === column && !asked.descending });
      return element("th", {}, element("button", { onclick, title: column }, titleOf(column)));
    };
    const mark = (cell, column) =>
      (cell.ariaSort = column !== asked.sort ? null : asked.descending ? "descending" : "ascending");
    reconcile(head, columns, String, create, mark);
  }

  function drawRow(row, trial, columns) {
    const create = (column) => element("td", {}, element(column === "id" ? "button" : "span"));
    reconcile(row, columns, String, create, ({ firstChild: cell }, column) => {
      setText(cell, column === "status" ? statusOf(trial) : cellText(column, trial[column]));
      if (column === "status") cell.className = `badge ${toneOf(statusOf(trial))}`;
      if (column.startsWith("slack.")) cell.className = trial[column] < 0 ? "broken" : "";
    });
  }

  function draw({ columns: all, rows, matching, total, size, with_files: withFiles }) {
    const trials = rows.map((cells) => Object.fromEntries(all.map((column, index) => [column, cells[index]])));
    const isUseful = (column) => column !== "feasible" && (column !== "worker" || trials.some((trial) => trial.worker));
    const values = all.some(holdsValues) ? all.filter(holdsValues) : ["fun"];
    const first = [...FIRST, ...values];
    const columns = [...first, ...all.filter((column) => !first.includes(column) && isUseful(column))];
    const create = (trial) => element("tr", { onclick: () => showTrial(job, trial.id, notice).catch(notice.report) });
    drawHead(columns);
    filter.offer([...values, ...columns.filter((column) => !holdsValues(column) && column !== "started")]);
    reconcile(
      body,
      trials,
      (trial) => String(trial.id),
      create,
      (row, trial) => {
        drawRow(row, trial, columns);
        row.classList.toggle("kept", withFiles.includes(trial.id));
      },
    );
    const range = `${status.count(asked.skip + 1)}–${status.count(asked.skip + rows.length)} of ${status.count(matching)}`;
    const among = matching < total ? ` that match, among ${status.count(total)}` : "";
    setText(counted, rows.length ? range + among : total ? "No trial matches." : "No trials yet.");
    table.hidden = !rows.length;
    previous.hidden = !asked.skip;
    next.hidden = asked.skip + size >= matching;
    previous.onclick = () => change({ skip: Math.max(0, asked.skip - size) });
    next.onclick = () => change({ skip: asked.skip + size });
  }

  async function refresh(current) {
    job = current;
    const { sort, descending, skip } = asked;
    const where = JSON.stringify([...KINDS[asked.kind], ...asked.where]);
    notice.settle(where + sort);
    try {
      const page = await latest(
        `dashboard/jobs/${id}/trials?${new URLSearchParams({ sort, descending, skip, where })}`,
      );
      if (page) draw(page);
    } catch (error) {
      if (error.status !== 422) throw error;
      notice.report(error);
    }
  }

  return { node, refresh, restore };
}
