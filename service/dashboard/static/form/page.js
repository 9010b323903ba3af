// A new job, as fields or as TOML. The server checks it, and its message goes to the field at fault.

import { Refusal, request, requestSettings, requestText } from "../api.js";
import { actionForm, attempt, clearErrors, field } from "../fields.js";
import { parseJson } from "../values.js";
import { element, setText } from "../view.js";
import { settingsForm } from "./settings.js";

let editor; // it outlives its page, so nothing typed is lost by leaving

export function formPage(query) {
  const page = { root: element("div", { className: "narrow" }) };
  page.refresh = async () => {
    editor ??= jobEditor(...(await Promise.all([request("dashboard/offer"), requestSettings("static/examples.json")])));
    const from = query.get("from");
    const job = from
      ? await requestSettings(`jobs/${encodeURIComponent(from)}/job`)
      : editor.examples[query.get("example")];
    if (!page.root.isConnected) return;
    if (job) editor.replace(job);
    history.replaceState(null, "", "#/new");
    page.root.append(editor.form);
    page.refresh = null;
  };
  return page;
}

// The server takes a job once per key, so Run is safe to press again when its answer was lost.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function store(draft) {
  try {
    sessionStorage.setItem("draft", JSON.stringify(draft));
  } catch {
    // Its files are too large to outlive a reload.
    sessionStorage.setItem("draft", JSON.stringify({ ...draft, job: { ...draft.job, files: undefined } }));
  }
}

function jobEditor(offer, examples) {
  const settings = settingsForm(offer);
  const toml = field("The job as TOML", "toml", { rows: 24, wide: true });
  const carried = element("p", { className: "muted" });
  const tomlCard = element("section", { className: "card" }, toml.node, carried);
  const example = element("select", { ariaLabel: "Start from an example" }, new Option("Start from an example…", ""));
  const button = (label, onclick) => element("button", { type: "button", onclick }, label);
  const mode = button("", () => attempt(form, switchMode));
  const undo = button("Bring back what you had typed", () => replaceBy(displaced));
  const form = actionForm({}, run);

  // `job` is what the fields hold. While `toml` is set, only its files count.
  let draft = parseJson(sessionStorage.getItem("draft")) ?? { job: {}, key: newKey() };
  let displaced;

  function show() {
    const asToml = draft.toml !== undefined;
    settings.write(draft.job);
    toml.write(draft.toml);
    [settings.node.hidden, tomlCard.hidden, undo.hidden] = [asToml, !asToml, !displaced];
    setText(mode, asToml ? "Edit in the form" : "Edit as TOML");
    setText(carried, draft.job.files ? `It also carries ${Object.keys(draft.job.files).join(", ")}.` : "");
    clearErrors(form);
    store(draft);
  }

  function replaceBy(next) {
    if (displaced === next) displaced = undefined;
    if (draft.typed) displaced = draft;
    draft = next;
    show();
  }

  const replace = (job) => replaceBy({ job, key: newKey() });

  async function stated() {
    if (draft.toml === undefined) return settings.read();
    const job = await requestSettings("dashboard/from-toml", { method: "POST", raw: draft.toml });
    return draft.job.files ? { ...job, files: { ...draft.job.files, ...job.files } } : job;
  }

  async function switchMode() {
    const job = await stated();
    const body = { ...job, files: undefined };
    const text =
      draft.toml === undefined ? await requestText("dashboard/to-toml", { method: "POST", body }) : undefined;
    draft = { ...draft, job, toml: text };
    show();
  }

  async function run() {
    const body = await stated();
    if (draft.toml === undefined) settings.check(body);
    const accepted = await request("jobs", { method: "POST", body, headers: { "Idempotency-Key": draft.key } }).catch(
      (error) => {
        throw error.status === 0
          ? new Refusal(0, "No answer came. Press Run again: the job will not start twice.")
          : error;
      },
    );
    [draft, displaced] = [{ job: {}, key: newKey() }, undefined];
    show();
    if (!form.isConnected) return;
    history.replaceState(null, "", `#/new?from=${accepted.id}`); // Back then finds it as it was sent
    location.hash = `#/jobs/${accepted.id}${body.objective.external ? "/measure" : ""}`;
  }

  example.append(...examples.map((job, index) => new Option(job.name, index)));
  example.onchange = () => {
    replace(examples[example.value]);
    example.value = "";
  };
  form.addEventListener("input", ({ target }) => {
    if (target === example) return;
    const typed = draft.toml === undefined ? { job: settings.read() } : { job: draft.job, toml: toml.input.value };
    draft = { ...typed, typed: true, key: newKey() };
    store(draft);
  });
  const tools = element(
    "div",
    { className: "actions" },
    undo,
    example,
    button("Clear", () => replace({})),
    mode,
  );
  form.append(
    element("div", { className: "heading" }, element("h1", {}, "New job"), tools),
    settings.node,
    tomlCard,
    element("div", { className: "actions submit" }, element("button", { className: "primary" }, "Run")),
  );
  show();
  return { form, examples, replace };
}
