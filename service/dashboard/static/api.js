// Requests to the server. The token stays in this tab, and travels only in the Authorization header.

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

export function keepToken(token) {
  sessionStorage.setItem("token", token);
}

async function send(path, { method = "GET", body, headers } = {}) {
  const token = sessionStorage.getItem("token");
  if (!/^[ -~]+$/.test(token ?? "")) throw new Refusal(401, "no token");
  let response, content;
  try {
    response = await fetch(path, {
      method,
      body: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
      cache: "no-store",
    });
    content = await response.blob();
  } catch {
    throw new Refusal(0, SILENCE);
  }
  if (response.status < 400) return { response, content };
  const fault = await new Response(content).json().catch(() => ({}));
  throw new Refusal(response.status, fault.reason ?? fault.detail ?? response.statusText, fault.field);
}

export async function request(path, options) {
  const { content } = await send(path, options);
  return content.size ? new Response(content).json() : null;
}

// plotly.js is 5 MB, so only a page with pictures waits for it.
function loadPlotly() {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Refusal(0, SILENCE));
    document.head.append(element("script", { src: "static/plotly.min.js", onload, onerror }));
  });
}

// A function that gives the pictures and tables at a path, or null if they have not changed since its last call.
export function viewChanges(path) {
  let version = "";
  return async () => {
    const { response, content } = await send(path, { headers: { "If-None-Match": version } });
    if (response.status === 304) return null;
    const view = await new Response(content).json();
    if (view.pictures.length && !window.Plotly) await loadPlotly();
    version = response.headers.get("ETag");
    return view;
  };
}

export async function download(path, name) {
  const href = URL.createObjectURL((await send(path)).content);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
