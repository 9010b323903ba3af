// New stops for a job that has ended.

import { request } from "../api.js";
import { actionForm, field, heading } from "../fields.js";
import * as status from "../status.js";
import { value } from "../values.js";
import { element } from "../view.js";
import { openDialog } from "./dialog.js";

// Each budget that is used up is doubled. So is the method's own, if the job states none.
function suggested(stop, { nfev, nit, seconds }) {
  const spent = { evaluations: nfev, generations: nit, seconds };
  const budgets = Object.keys(spent).filter((name) => stop[name] !== null);
  const used = budgets.length ? budgets.filter((name) => spent[name] >= stop[name]) : ["evaluations"];
  if (stop.patience && !used.length) return { ...stop, patience: 2 * stop.patience };
  return { ...stop, ...Object.fromEntries(used.map((name) => [name, Math.ceil(2 * spent[name]) || null])) };
}

export async function askToContinue(job) {
  const stop = suggested(await request(`dashboard/jobs/${job.id}/stop`), job.progress);
  const fields = Object.keys(stop).map((name) => field(heading(name), name, { format: value, placeholder: "none" }));
  for (const part of fields) part.write(stop[part.path]);
  const resume = async () => {
    const body = Object.fromEntries(fields.map((part) => [part.path, part.read() ?? null]));
    await request(`jobs/${job.id}/resume`, { method: "POST", body });
    dialog.close();
  };
  const form = actionForm({}, resume, (path) => path.replace(/^stop\./, ""));
  const spent = `${status.count(job.progress.nfev)} evaluations in ${status.duration(job.progress.seconds)}`;
  form.append(
    element(
      "p",
      { className: "muted" },
      `It has made ${spent}, and keeps them. Each stop counts from the job's start.`,
    ),
    element("div", { className: "row" }, ...fields.map((part) => part.node)),
    element("div", { className: "actions" }, element("button", { className: "primary" }, "Continue")),
  );
  const dialog = openDialog("Continue until the first of", form);
}
