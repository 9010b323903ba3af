// Requests to the server. The token stays in this tab, and travels only in the Authorization header.

import { parseJson } from "./values.js";
import { element } from "./view.js";

const SILENCE = "The server does not answer.";

export class Refusal extends Error {
  constructor(status, message, field = "") {
    super(message);
    Object.assign(this, { status, field });
  }

  // Whether the same request may succeed later.
  get passing() {
    return this.status === 0 || this.status >= 500;
  }
}

// Takes a token, or a whole link that holds one.
export function keepToken(given) {
  const inLink = /#token=(.*)/.exec(given)?.[1];
  sessionStorage.setItem("token", inLink === undefined ? given : unescaped(inLink));
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // its % belongs to the token
  }
}

// `body` is sent as JSON, and `raw` as it is.
async function send(path, { method = "GET", body, raw, headers } = {}) {
  const token = sessionStorage.getItem("token");
  if (!/^[ -~]+$/.test(token ?? "")) throw new Refusal(401, "no token");
  let response, content;
  try {
    response = await fetch(path, {
      method,
      body: raw ?? (body && JSON.stringify(body)),
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
      cache: "no-store",
    });
    content = await response.blob();
  } catch {
    throw new Refusal(0, SILENCE);
  }
  if (response.status < 400) return { response, content };
  const fault = await new Response(content).json().catch(() => ({}));
  const otherwise = response.status === 413 ? "this is too large for the server" : response.statusText;
  throw new Refusal(response.status, fault.reason ?? fault.detail ?? otherwise, fault.field ?? "");
}

export async function requestText(path, options) {
  return (await send(path, options)).content.text();
}

export async function request(path, options) {
  return JSON.parse((await requestText(path, options)) || "null");
}

// For settings that go back to the server, whose numbers must stay as they were written.
export async function requestSettings(path, options) {
  return parseJson(await requestText(path, options));
}

// plotly.js is 5 MB, so only a page with pictures waits for it.
function loadPlotly() {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Refusal(0, SILENCE));
    document.head.append(element("script", { src: "static/plotly.min.js", onload, onerror }));
  });
}

// A function that gives what is at a path, or null if that has not changed, or if another path was asked for since.
export function changes(parse = JSON.parse) {
  let version = "";
  let wanted;
  return async (path) => {
    wanted = path;
    const { response, content } = await send(path, { headers: { "If-None-Match": version } });
    if (response.status === 304) return null;
    const answer = parse(await content.text());
    if (answer.pictures?.length && !window.Plotly) await loadPlotly();
    if (path !== wanted) return null;
    version = response.headers.get("ETag");
    return answer;
  };
}

export async function download(path, name) {
  const href = URL.createObjectURL((await send(path)).content);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
