// The list of jobs.

import { request } from "./api.js";
import * as status from "./status.js";
import { element, reconcile, setText } from "./view.js";

const PAGE = 50;
const SEARCHED = 1000; // the server's largest page
const COLUMNS = { pick: "", name: "Job", state: "State", bar: "Progress", control: "" };
const FIGURES = [
  ["best", "Best value", status.bestValue],
  ["evaluations", "Evaluations", (job) => status.count(job.progress.nfev)],
  ["left", "Time left", status.timeLeft],
];
const when = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

// Puts the figures' cells before the last of the other columns.
function row(tag, content, figure) {
  const cells = Object.keys(COLUMNS).map((className) => element(tag, { className }, ...content(className)));
  const figures = FIGURES.map(([className, label]) => element(tag, { className: `number ${className}` }, figure(label)));
  figures.forEach((cell, index) => (cell.dataset.label = FIGURES[index][1]));
  return element("tr", {}, ...cells.slice(0, -1), ...figures, cells.at(-1));
}

function jobRow(job, notice, picked, onpick) {
  const [badge, bar, controls] = [element("span"), element("progress"), status.controls(job.id, notice)];
  const name = status.nameOf(job);
  const content = {
    pick: [element("input", { type: "checkbox", ariaLabel: `Compare ${name}`, checked: picked, onchange: onpick })],
    name: [
      element("a", { href: `#/jobs/${job.id}` }, name),
      element("p", { className: "muted" }, [job.method, job.objective, when.format(new Date(job.created))].join(" · ")),
    ],
    state: [badge],
    bar: [bar],
    control: controls.buttons,
  };
  const node = row("td", (column) => content[column], () => "");
  node.update = (latest) => {
    status.showState(badge, latest);
    status.showProgress(bar, latest);
    controls.update(latest);
    node.querySelectorAll(".number").forEach((cell, index) => setText(cell, FIGURES[index][2](latest)));
  };
  return node;
}

function welcome() {
  return element(
    "div",
    { className: "card empty", hidden: true },
    element("img", { src: "static/icon.svg", alt: "", width: 56, height: 56 }),
    element("h2", {}, "No jobs yet"),
    element("p", { className: "muted" }, "Run an example here, or send a job file with cellswarm submit."),
    element("div", { className: "actions" }, element("a", { className: "button primary", href: "#/new" }, "Try an example")),
  );
}

export function jobsPage() {
  const picked = new Set();
  const cursors = []; // of each page after the first, up to the one shown
  let next = null;
  let turn = 0;

  const notice = status.errorNotice();
  const search = element("input", { type: "search", placeholder: "Name, method or id", ariaLabel: "Filter by name" });
  const state = element("select", { ariaLabel: "Filter by state" }, new Option("All states", ""));
  state.append(...status.STATES.map((name) => new Option(name)));
  const compare = element("button", { disabled: true, title: "Tick two or more jobs" }, "Compare");
  const newer = status.actionButton("Newer", notice, () => (cursors.pop(), refresh()));
  const older = status.actionButton("Older", notice, () => (cursors.push(next), refresh()));
  const body = element("tbody");
  const head = element("thead", {}, row("th", (column) => [COLUMNS[column]], (label) => label));
  const table = element("div", { className: "card jobs", hidden: true }, element("table", {}, head, body));
  const [none, noMatch] = [welcome(), element("p", { className: "card empty", hidden: true }, "No job matches.")];
  const tools = element("div", { className: "actions" }, search, state, compare);
  const root = element(
    "div",
    {},
    element("div", { className: "heading" }, element("h1", {}, "Jobs"), tools),
    notice,
    table,
    none,
    noMatch,
    element("div", { className: "actions pager" }, newer, older),
  );
  newer.hidden = older.hidden = true;

  const create = (job) =>
    jobRow(job, notice, picked.has(job.id), () => {
      if (!picked.delete(job.id)) picked.add(job.id);
      compare.disabled = picked.size < 2;
    });

  async function refresh() {
    const words = search.value.trim().toLowerCase();
    const query = { limit: words ? SEARCHED : PAGE, state: state.value, cursor: cursors.at(-1) };
    const mine = ++turn;
    const page = await request(`jobs?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);
    if (mine !== turn) return; // the filter has changed meanwhile
    const jobs = page.jobs.filter((job) => [job.name ?? "", job.method, job.id].join(" ").toLowerCase().includes(words));
    reconcile(body, jobs, (job) => job.id, create, (node, job) => node.update(job));
    next = page.next;
    table.hidden = !jobs.length;
    none.hidden = Boolean(jobs.length || words || state.value || cursors.length);
    noMatch.hidden = !table.hidden || !none.hidden;
    tools.hidden = !none.hidden;
    newer.hidden = !cursors.length;
    older.hidden = !next;
  }

  compare.onclick = () => (location.hash = `#/compare/${[...picked].join("/")}`);
  search.oninput = state.onchange = () => {
    cursors.length = 0;
    refresh().catch(() => {}); // the regular refresh reports what is wrong
  };
  return { root, refresh };
}
