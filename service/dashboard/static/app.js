// Chooses the page from the address, and keeps it fresh.

import { Refusal, hasToken, keepToken } from "./api.js";
import { comparePage } from "./compare.js";
import { formPage } from "./form/page.js";
import { jobPage } from "./job/page.js";
import { jobsPage } from "./jobs.js";
import { discard, element } from "./view.js";

const REFRESH_MS = 750;
const REST_PER_WORK = 3; // a page that is slow to draw is refreshed less often
const main = document.querySelector("main");
const offline = document.getElementById("offline");

// A page is { root, refresh }. Its `refresh` is called again and again, which also rides out a server's restart.
let current;

function route() {
  if (location.hash.startsWith("#token=")) {
    keepToken(location.hash);
    history.replaceState(null, "", "#/");
  }
  const [path, search] = location.hash.split("?");
  const [, name, ...parts] = path.split("/");
  const query = new URLSearchParams(search);
  if (name === "jobs" && parts[0]) openJob(encodeURIComponent(parts[0]), parts[1], query);
  else if (name === "new") open(formPage(query));
  else if (name === "compare") open(comparePage(parts));
  else open(jobsPage(query));
}

// The heading stays while the section changes.
function openJob(id, section, query) {
  const page = current?.id === id ? current : jobPage(id);
  page.choose(section, query);
  if (page === current) refresh(page);
  else open(page);
}

async function open(page) {
  if (current) discard(current.root);
  current = page;
  document.title = "cellswarm";
  main.append(page.root);
  while (page === current && page.refresh) {
    const began = performance.now();
    if (!document.hidden) await refresh(page);
    const rest = Math.min(Math.max(REFRESH_MS, REST_PER_WORK * (performance.now() - began)), 10 * REFRESH_MS);
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}

async function refresh(page) {
  try {
    await page.refresh();
    offline.hidden = true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    offline.hidden = !error.passing;
    if (error.passing) offline.textContent = `${error.message} Trying again…`;
    if (page === current && !error.passing) open(error.status === 401 ? tokenPage() : messagePage(error.message));
  }
}

function tokenPage() {
  const input = element("input", { type: "password", required: true, ariaLabel: "Token" });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value.trim());
    route();
  };
  const advice =
    "Paste the link that cellswarm serve printed, or its token. If the server was started with CELLSWARM_TOKEN, " +
    "the token is that variable's value.";
  const root = element(
    "form",
    { className: "card empty", onsubmit },
    element("h1", {}, "This server needs its token"),
    element("p", { className: "muted" }, advice),
    element("div", { className: "actions" }, input, element("button", { className: "primary" }, "Open")),
    hasToken() && element("p", { className: "error", role: "alert" }, "That is not this server's token."),
  );
  return { root };
}

function messagePage(message) {
  const back = element("a", { href: "#/" }, "Back to the jobs");
  return { root: element("div", { className: "card empty" }, element("h1", {}, message), back) };
}

addEventListener("hashchange", route);
addEventListener("unauthorized", () => open(tokenPage()));
route();
