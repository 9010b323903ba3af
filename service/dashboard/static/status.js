// The parts that show a job's status, in the list and on its own page.

import { request } from "./api.js";
import { element, setText } from "./view.js";

const [PASSING_ERROR_MS, ERROR_MS] = [3000, 20_000];
export const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

export const isActive = (job) => job.state === "queued" || job.state === "running";
export const nameOf = (job) => job.name || job.id;
export const count = (number) => (number ?? 0).toLocaleString("en-US");

export function figure(number, digits = 8) {
  const rounded = Number.isSafeInteger(number) ? number : Number(number.toPrecision(digits));
  return rounded && Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
}

export function bestValue(job) {
  const { fun, feasible } = job.progress;
  if (job.progress.front) return `a front of ${count(job.progress.front)}`;
  if (fun === null || Array.isArray(fun)) return "–";
  return feasible ? figure(fun) : `${figure(fun)} (not feasible)`;
}

// Keeps a page's filter in its address, so that Back and a reload find it again.
export function keepInAddress(entries) {
  const query = new URLSearchParams(entries.filter(([, value]) => value)).toString();
  history.replaceState(null, "", (location.hash.split("?")[0] || "#/") + (query && `?${query}`));
}

export function emptyCard(text = "") {
  return element("p", { className: "card empty", hidden: true }, text);
}

export function duration(seconds) {
  if (seconds < 10) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 2 * 86400) return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
  return `${count(Math.round(whole / 86400))} days`;
}

export function timeLeft(job) {
  const seconds = job.progress.seconds_left;
  return job.state === "running" && seconds !== null ? duration(seconds) : "–";
}

export function showState(badge, job) {
  badge.className = `badge ${job.state}`;
  setText(badge, job.state);
}

export function showProgress(bar, job) {
  bar.className = job.state;
  bar.ariaLabel = "Progress";
  bar.value = job.state === "succeeded" ? 1 : (job.progress.fraction ?? 0);
}

// A button that is off while its action runs, and writes the action's error into `notice`.
export function actionButton(label, notice, action) {
  const button = element("button", { type: "button" }, label);
  button.onclick = async () => {
    button.disabled = true;
    notice.textContent = "";
    await action().catch(notice.report);
    button.disabled = false;
  };
  return button;
}

// `settle` is called after each refresh, with the state of what the page shows. It removes an error that has passed.
export function errorNotice() {
  const notice = element("p", { className: "notice", role: "alert" });
  let state;
  let until = Infinity;
  notice.report = (error) => {
    notice.textContent = error.message;
    until = performance.now() + (error.passing ? PASSING_ERROR_MS : ERROR_MS);
  };
  notice.settle = (latest) => {
    if (latest !== state || performance.now() > until) setText(notice, "");
    state = latest;
  };
  return notice;
}

// Cancel and Resume, each shown when the job's state allows it.
export function controls(id, notice) {
  const post = (verb) => () => request(`jobs/${id}/${verb}`, { method: "POST" });
  const cancel = actionButton("Cancel", notice, post("cancel"));
  const resume = actionButton("Resume", notice, post("resume"));
  cancel.hidden = resume.hidden = true;
  const update = (job) => {
    cancel.hidden = !isActive(job);
    resume.hidden = job.state !== "cancelled" && job.state !== "failed";
  };
  return { buttons: [cancel, resume], update };
}
