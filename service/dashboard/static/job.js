// One job, live.

import { viewChanges, download, request } from "./api.js";
import * as status from "./status.js";
import { element, setText, show } from "./view.js";

const FIGURES = {
  "Best value": status.bestValue,
  Evaluations: (job) => status.count(job.progress.nfev),
  Generations: (job) => status.count(job.progress.nit),
  Time: (job) => status.duration(job.progress.seconds),
  "Time left": status.timeLeft,
};

export function jobPage(id) {
  const [title, badge, bar, view] = ["h1", "span", "progress", "div"].map((tag) => element(tag));
  const [notice, failure] = [status.errorNotice(), status.errorNotice()];
  const waiting = element("p", { className: "card empty", hidden: true });
  const figures = Object.keys(FIGURES).map((label) => element("div", {}, element("dt", {}, label), element("dd")));
  const controls = status.controls(id, notice);

  const file = (label, path, name) => status.actionButton(label, notice, () => download(path, `${id}-${name}`));
  const files = {
    result: file("Result JSON", `dashboard/jobs/${id}/result.json`, "result.json"),
    point: file("Best point CSV", `dashboard/jobs/${id}/best.csv`, "best.csv"),
    history: file("History CSV", `jobs/${id}/history?format=csv`, "history.csv"),
    report: file("Report HTML", `dashboard/jobs/${id}/report.html`, "report.html"),
  };
  for (const button of Object.values(files)) button.className = "download";

  const remove = status.actionButton("Delete", notice, async () => {
    if (!confirm("Delete this job, with its result and its checkpoint?")) return;
    await request(`jobs/${id}`, { method: "DELETE" });
    location.hash = "#/";
  });

  const actions = element("div", { className: "actions" }, ...Object.values(files), ...controls.buttons, remove);
  const root = element(
    "div",
    { hidden: true },
    element("div", { className: "heading" }, title, badge, actions),
    notice,
    failure,
    element("div", { className: "card figures" }, element("dl", {}, ...figures), bar),
    waiting,
    view,
  );

  const changes = viewChanges(`dashboard/jobs/${id}/view`);
  const refresh = async () => {
    const job = await request(`dashboard/jobs/${id}`);
    if (!root.isConnected) return;
    root.hidden = false;
    document.title = `${status.nameOf(job)} · cellswarm`;
    setText(title, status.nameOf(job));
    setText(failure, job.error ?? "");
    status.showState(badge, job);
    status.showProgress(bar, job);
    controls.update(job);
    remove.hidden = status.isActive(job);
    Object.values(FIGURES).forEach((figure, index) => setText(figures[index].lastChild, figure(job)));
    files.result.hidden = !job.has_result;
    files.history.hidden = job.progress.fun === null;
    files.point.hidden = files.result.hidden || files.history.hidden;

    const content = await changes();
    if (content && root.isConnected) {
      show(view, content);
      files.report.hidden = !content.tables.length;
    }
    waiting.hidden = !job.waiting && (!files.report.hidden || !status.isActive(job));
    setText(waiting, `Waiting ${job.waiting ?? "for the first generation"}.`);
  };
  return { root, refresh };
}
