// Chooses the page from the address, and keeps it fresh.

import { Refusal, keepToken } from "./api.js";
import { comparePage } from "./compare.js";
import { formPage } from "./form.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { discard, element } from "./view.js";

const REFRESH_MS = 750;
const main = document.querySelector("main");
const offline = document.getElementById("offline");

// A page is { root, refresh }. Its `refresh` is called again and again, which also rides out a server's restart.
let current;

function route() {
  const token = /^#token=(.*)/.exec(location.hash);
  if (token) {
    keepToken(decodeURIComponent(token[1]));
    history.replaceState(null, "", "#/");
  }
  const [, name, ...ids] = location.hash.split("/");
  if (name === "new") open(formPage());
  else if (name === "jobs" && ids[0]) open(jobPage(encodeURIComponent(ids[0])));
  else if (name === "compare") open(comparePage(ids));
  else open(jobsPage());
}

async function open(page) {
  if (current) discard(current.root);
  current = page;
  document.title = "cellswarm";
  main.append(page.root);
  while (page === current && page.refresh) {
    if (!document.hidden) await refresh(page);
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

async function refresh(page) {
  try {
    await page.refresh();
    offline.hidden = true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    offline.hidden = !error.passing;
    if (page === current && !error.passing) open(error.status === 401 ? tokenPage() : messagePage(error.message));
  }
}

function tokenPage() {
  const input = element("input", { type: "password", required: true, pattern: "[ -~]+", ariaLabel: "Token" });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value.trim());
    route();
  };
  const root = element(
    "form",
    { className: "card empty", onsubmit },
    element("h1", {}, "This server needs its token"),
    element("p", { className: "muted" }, "Open the link that cellswarm serve printed, or paste the token here."),
    element("div", { className: "actions" }, input, element("button", { className: "primary" }, "Open")),
  );
  return { root };
}

function messagePage(message) {
  const back = element("a", { href: "#/" }, "Back to the jobs");
  return { root: element("div", { className: "card empty" }, element("h1", {}, message), back) };
}

addEventListener("hashchange", route);
route();
