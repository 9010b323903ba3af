// The parts that show a job's status, in the list and on its own page.

import { request } from "./api.js";
import { element, setText } from "./view.js";

export const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

export const isActive = (job) => job.state === "queued" || job.state === "running";
export const nameOf = (job) => job.name || job.id;
export const count = (number) => (number ?? 0).toLocaleString("en-US");

export function bestValue(job) {
  const { fun, feasible } = job.progress;
  if (fun === null) return "–";
  const rounded = Number.isSafeInteger(fun) ? fun : Number(fun.toPrecision(8));
  const text = rounded && Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
  return feasible ? text : `${text} (not feasible)`;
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
    await action().catch((error) => (notice.textContent = error.message));
    button.disabled = false;
  };
  return button;
}

export function errorNotice() {
  return element("p", { className: "notice", role: "alert" });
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
