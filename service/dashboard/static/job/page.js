// One job, live: its heading and figures, above one of its sections.

import { changes, download, request } from "../api.js";
import * as status from "../status.js";
import { element, setText, show } from "../view.js";
import { askToContinue } from "./continuing.js";
import { measureSection } from "./measure.js";
import { trialsSection } from "./trials.js";

const failures = (job) => Object.values(job.progress.failures).reduce((sum, count) => sum + count, 0);

// A figure that gives false is left out.
const FIGURES = {
  "Best value": status.bestValue,
  Evaluations: (job) => status.count(job.progress.nfev),
  Failed: (job) => failures(job) > 0 && status.count(failures(job)),
  Generations: (job) => !job.has_trials && status.count(job.progress.nit),
  Time: (job) => status.duration(job.progress.seconds),
  "Time left": (job) => status.isActive(job) && status.timeLeft(job),
};

const hasTrials = (job) => job.has_trials;

// `create` gives { node, refresh }, and perhaps `restore`, which takes the query of the address.
const SECTIONS = {
  overview: { title: "Overview", suits: () => true, create: picturesOf("overview", "") },
  measure: { title: "Ask and tell", suits: (job) => job.objective === "external", create: measureSection },
  trials: { title: "Trials", suits: hasTrials, create: trialsSection },
  variables: {
    title: "What matters",
    suits: hasTrials,
    create: picturesOf("variables", "No two trials have a value yet."),
  },
  workers: { title: "Who works", suits: hasTrials, create: picturesOf("workers", "No trial has ended yet.") },
};

function picturesOf(section, nothing) {
  return (id) => {
    const view = element("div");
    const empty = element("p", { className: "card empty muted" }, "Drawing…");
    const note = element("p", { className: "card note" });
    const node = element("div", {}, empty, note, view);
    const latest = changes();
    async function refresh() {
      const content = await latest(`dashboard/jobs/${id}/view?section=${section}`);
      if (!content || !node.isConnected) return;
      setText(empty, nothing);
      empty.hidden = !nothing || content.pictures.length > 0;
      setText(note, content.note ?? "");
      show(view, content);
    }
    return { node, refresh };
  };
}

function downloads(id, notice) {
  const hasValue = (job) => job.progress.fun !== null;
  const files = [
    ["Report HTML", `dashboard/jobs/${id}/report.html`, "report.html", (job) => job.progress.nfev > 0],
    ["Trials CSV", `jobs/${id}/trials?format=csv`, "trials.csv", hasTrials],
    ["Front CSV", `jobs/${id}/front?format=csv`, "front.csv", (job) => job.progress.front > 0],
    ["Best point CSV", `dashboard/jobs/${id}/best.csv`, "best.csv", (job) => job.has_result && hasValue(job)],
    ["History CSV", `jobs/${id}/history?format=csv`, "history.csv", hasValue],
    ["Result JSON", `dashboard/jobs/${id}/result.json`, "result.json", (job) => job.has_result],
  ];
  const buttons = files.map(([label, path, name]) =>
    status.actionButton(label, notice, () => download(path, `${id}-${name}`)),
  );
  for (const button of buttons) button.className = "download";
  const update = (job) => files.forEach(([, , , exists], index) => (buttons[index].hidden = !exists(job)));
  return { node: element("div", { className: "actions" }, ...buttons), update };
}

function actions(id, notice) {
  let job;
  const controls = status.controls(id, notice);
  const more = status.actionButton("Continue", notice, () => askToContinue(job));
  const again = element("a", { className: "button", href: `#/new?from=${id}` }, "Edit and run again");
  const remove = status.actionButton("Delete", notice, async () => {
    if (!confirm("Delete this job, with its result, its trials and its checkpoint?")) return;
    await request(`jobs/${id}`, { method: "DELETE" });
    location.hash = "#/";
  });
  function update(latest) {
    job = latest;
    controls.update(job);
    more.hidden = remove.hidden = status.isActive(job);
  }
  return { node: element("div", { className: "actions" }, ...controls.buttons, more, again, remove), update };
}

export function jobPage(id) {
  const [title, badge, bar, body] = ["h1", "span", "progress", "div"].map((tag) => element(tag));
  const [notice, failure, waiting] = [status.errorNotice(), status.errorNotice(), element("p", { className: "muted" })];
  const figures = Object.keys(FIGURES).map((label) => element("div", {}, element("dt", {}, label), element("dd")));
  const [buttons, files] = [actions(id, notice), downloads(id, notice)];
  const tabs = Object.fromEntries(
    Object.entries(SECTIONS).map(([name, section]) => [
      name,
      element("a", { href: `#/jobs/${id}/${name}` }, section.title),
    ]),
  );
  const root = element(
    "div",
    { hidden: true },
    element("div", { className: "heading" }, title, badge, buttons.node),
    notice,
    failure,
    element("div", { className: "card figures" }, element("dl", {}, ...figures), bar, waiting),
    element("div", { className: "toolbar" }, element("div", { className: "tabs" }, ...Object.values(tabs)), files.node),
    body,
  );

  const opened = {}; // a section that was left keeps its zoom, and what was typed into it
  let shown;

  function choose(given, query) {
    const name = Object.hasOwn(SECTIONS, given) ? given : "overview";
    shown = opened[name] ??= SECTIONS[name].create(id);
    shown.restore?.(query);
    if (!shown.node.parentNode) body.append(shown.node);
    for (const section of Object.values(opened)) section.node.hidden = section !== shown;
    for (const [other, tab] of Object.entries(tabs)) tab.ariaCurrent = other === name ? "page" : null;
  }

  async function refresh() {
    const job = await request(`dashboard/jobs/${id}`);
    if (!root.isConnected) return;
    root.hidden = false;
    document.title = `${status.nameOf(job)} · cellswarm`;
    setText(title, status.nameOf(job));
    setText(failure, job.error ?? "");
    setText(waiting, job.waiting ? `Waiting ${job.waiting}.` : "");
    notice.settle(job.state);
    status.showState(badge, job);
    status.showProgress(bar, job);
    buttons.update(job);
    files.update(job);
    Object.values(FIGURES).forEach((figure, index) => {
      figures[index].hidden = !figure(job);
      setText(figures[index].lastChild, figure(job) || "");
    });
    for (const [name, tab] of Object.entries(tabs)) tab.hidden = !SECTIONS[name].suits(job);
    await shown.refresh(job);
  }

  return { id, root, refresh, choose };
}
