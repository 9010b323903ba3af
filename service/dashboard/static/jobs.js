// The list of jobs.

import { request } from "./api.js";
import * as status from "./status.js";
import { element, reconcile, setText } from "./view.js";

const PAGE = 50;
const MOST_COMPARED = 50;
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
  const figures = FIGURES.map(([className, label]) =>
    element(tag, { className: `number ${className}` }, figure(label)),
  );
  figures.forEach((cell, index) => (cell.dataset.label = FIGURES[index][1]));
  return element("tr", {}, ...cells.slice(0, -1), ...figures, cells.at(-1));
}

function jobRow(job, notice, onpick) {
  const [badge, bar, controls] = [element("span"), element("progress"), status.controls(job.id, notice)];
  const name = status.nameOf(job);
  const details = [job.method, job.objective, when.format(new Date(job.created)).replaceAll(" ", "\u00a0")];
  const content = {
    pick: [element("input", { type: "checkbox", ariaLabel: `Compare ${name}`, onchange: onpick })],
    name: [element("a", { href: `#/jobs/${job.id}` }, name), element("p", { className: "muted" }, details.join(" · "))],
    state: [badge],
    bar: [bar],
    control: controls.buttons,
  };
  const node = row(
    "td",
    (column) => content[column],
    () => "",
  );
  node.update = (latest, picked) => {
    content.pick[0].checked = picked;
    status.showState(badge, latest);
    status.showProgress(bar, latest);
    controls.update(latest);
    node.querySelectorAll(".number").forEach((cell, index) => setText(cell, FIGURES[index][2](latest)));
  };
  return node;
}

function welcome() {
  const example = element("a", { className: "button primary", href: "#/new?example=0" }, "Try an example");
  const blank = element("a", { className: "button", href: "#/new" }, "Write your own");
  return element(
    "div",
    { className: "card empty", hidden: true },
    element("img", { src: "static/icon.svg", alt: "", width: 56, height: 56 }),
    element("h2", {}, "No jobs yet"),
    element("p", { className: "muted" }, "Run an example here, or send a job file with cellswarm submit."),
    element("div", { className: "actions" }, example, blank),
  );
}

// The jobs that are ticked, by id. They stay for the tab, and are listed below the table, whatever it shows.
function ticks(onchange) {
  const names = new Map(JSON.parse(sessionStorage.getItem("ticked")));
  const chips = element("div", { className: "chips" });
  const compare = element("button", { className: "primary" }, "Compare");
  const clear = element("button", {}, "Untick all");
  const node = element("div", { className: "actions ticked" }, chips, clear, compare);

  function changed() {
    sessionStorage.setItem("ticked", JSON.stringify([...names]));
    const chip = ([id, name]) =>
      element("button", { className: "chip", ariaLabel: `Untick ${name}`, onclick: () => toggle(id) }, name);
    chips.replaceChildren(...[...names].map(chip));
    node.hidden = !names.size;
    compare.disabled = names.size < 2 || names.size > MOST_COMPARED;
    compare.title = `Tick 2 to ${MOST_COMPARED} jobs`;
    onchange(names);
  }

  function toggle(id, name) {
    if (!names.delete(id)) names.set(id, name);
    changed();
  }

  compare.onclick = () => (location.hash = `#/compare/${[...names.keys()].join("/")}`);
  clear.onclick = () => {
    names.clear();
    changed();
  };
  changed();
  return { node, names, toggle };
}

export function jobsPage(query) {
  const cursors = query.get("pages")?.split(",") ?? []; // of each page after the first, up to the one shown
  let page = { jobs: [], next: null };
  let turn = 0;

  const notice = status.errorNotice();
  const search = element("input", { type: "search", placeholder: "Name, method or id", ariaLabel: "Filter by name" });
  const state = element("select", { ariaLabel: "Filter by state" }, new Option("All states", ""));
  state.append(...status.STATES.map((name) => new Option(name)));
  Object.assign(search, { value: query.get("search") ?? "", maxLength: 300 });
  state.value = query.get("state") ?? "";
  const newer = status.actionButton("Newer", notice, () => turnTo(cursors.slice(0, -1)));
  const older = status.actionButton("Older", notice, () => turnTo([...cursors, page.next]));
  const body = element("tbody");
  const head = element(
    "thead",
    {},
    row(
      "th",
      (column) => [COLUMNS[column]],
      (label) => label,
    ),
  );
  const table = element("div", { className: "card jobs", hidden: true }, element("table", {}, head, body));
  const [none, noMatch] = [welcome(), status.emptyCard("No job matches.")];
  const tools = element("div", { className: "actions" }, search, state);
  const ticked = ticks(drawRows);
  const root = element(
    "div",
    {},
    element("div", { className: "heading" }, element("h1", {}, "Jobs"), tools),
    notice,
    table,
    none,
    noMatch,
    element("div", { className: "actions pager" }, newer, older),
    ticked.node,
  );
  newer.hidden = older.hidden = true;

  function drawRows(picked) {
    const label = (job) => `${status.nameOf(job)} · ${job.method}`;
    const create = (job) => jobRow(job, notice, () => ticked.toggle(job.id, label(job)));
    reconcile(
      body,
      page.jobs,
      (job) => job.id,
      create,
      (node, job) => node.update(job, picked.has(job.id)),
    );
  }

  function turnTo(pages) {
    cursors.splice(0, Infinity, ...pages);
    status.keepInAddress(Object.entries({ search: search.value, state: state.value, pages: cursors.join() }));
    return refresh();
  }

  async function refresh() {
    const filter = { search: search.value.trim(), state: state.value, cursor: cursors.at(-1) };
    const given = Object.entries(filter).filter(([, value]) => value);
    const mine = ++turn;
    const answer = await request(`jobs?${new URLSearchParams([["limit", PAGE], ...given])}`);
    if (mine !== turn) return; // the filter has changed meanwhile
    page = answer;
    drawRows(ticked.names);
    notice.settle(page.jobs.map((job) => job.state).join());
    table.hidden = !page.jobs.length;
    none.hidden = Boolean(page.jobs.length || given.length);
    noMatch.hidden = !table.hidden || !none.hidden;
    tools.hidden = !none.hidden;
    newer.hidden = !cursors.length;
    older.hidden = !page.next;
  }

  search.oninput = state.onchange = () => turnTo([]).catch(() => {}); // the regular refresh reports what is wrong
  return { root, refresh };
}
