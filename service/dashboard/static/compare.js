// Several jobs in one table and one plot.

import { changes } from "./api.js";
import * as status from "./status.js";
import { element, reconcile, setText, show } from "./view.js";

const COLUMNS = {
  Place: (job) => (job.place === 1 ? "best" : String(job.place ?? "–")),
  "Best value": (job) => (job.progress.fun === null ? "no value" : status.bestValue(job)),
  Method: (job) => job.method,
  Seed: (job) => job.seed,
  State: (job) => job.state,
  Evaluations: (job) => status.count(job.progress.nfev),
  Time: (job) => status.duration(job.progress.seconds),
};

function jobRow(job) {
  const link = element("a", { href: `#/jobs/${job.id}` }, status.nameOf(job));
  const name = element("td", { className: "name" }, element("span", { className: "swatch" }), link);
  return element("tr", {}, name, ...Object.keys(COLUMNS).map(() => element("td")));
}

function update(row, job) {
  const swatch = row.querySelector(".swatch");
  swatch.style.background = job.colour;
  setText(swatch, job.letter);
  row.classList.toggle("winner", job.place === 1);
  Object.values(COLUMNS).forEach((text, column) => setText(row.children[column + 1], text(job)));
}

export function comparePage(ids) {
  const [title, view, body] = ["h1", "div", "tbody"].map((tag) => element(tag));
  const note = element("p", { className: "muted" });
  const head = element(
    "thead",
    {},
    element("tr", {}, ...["Job", ...Object.keys(COLUMNS)].map((name) => element("th", {}, name))),
  );
  const scroll = element("div", { className: "sideways", tabIndex: 0 }, element("table", {}, head, body));
  const root = element(
    "div",
    { hidden: true },
    title,
    element("div", { className: "card compared" }, scroll, note),
    view,
  );
  const latest = changes();

  async function refresh() {
    const content = await latest(`dashboard/comparison?${new URLSearchParams(ids.map((id) => ["id", id]))}`);
    if (!content || !root.isConnected) return;
    const deleted = new Set(ids).size - content.jobs.length;
    const notes = [
      deleted && `${deleted} of the ticked jobs ${deleted > 1 ? "were" : "was"} deleted.`,
      content.jobs.length > 1 && !content.one_problem && "These jobs solve different problems, so they have no places.",
    ];
    root.hidden = false;
    setText(title, `${content.jobs.length} jobs compared`);
    setText(note, notes.filter(Boolean).join(" "));
    const byPlace = content.jobs.toSorted(
      (one, other) => (one.place ?? ids.length + 1) - (other.place ?? ids.length + 1),
    );
    reconcile(body, byPlace, (job) => job.id, jobRow, update);
    show(view, content);
  }

  return { root, refresh };
}
