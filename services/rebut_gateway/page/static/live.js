// Keeps the page up to date, and sends its forms to the API. The server draws everything.

import { morph } from "./morph.js";

const REDRAW_MS = 250;
const RETRY_MS = 3000;

const main = document.querySelector("main");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function report(trouble) {
  document.querySelector("#connection").textContent = trouble;
}

async function redraw() {
  const response = await fetch(location.href).catch(() => null);
  const html = response?.ok && (await response.text().catch(() => null));
  if (!html) {
    report(response?.status === 401 ? "Signed out. Reload to sign in." : "Reconnecting…");
    return false;
  }
  const fresh = new DOMParser().parseFromString(html, "text/html");
  document.title = fresh.title;
  morph(main, fresh.querySelector("main"));
  report("");
  return true;
}

// Events come in bursts, so one redraw serves all that came while the last was under way.
let stale = false;
let drawing = false;

async function refresh() {
  stale = true;
  if (drawing) return;
  drawing = true;
  while (stale) {
    stale = false;
    const drawn = await redraw();
    stale ||= !drawn;
    await pause(drawn ? REDRAW_MS : RETRY_MS);
  }
  drawing = false;
}

// A browser allows few connections to one host, so a hidden tab gives its stream up.
let stream;

function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(`${main.dataset.events}?after=${main.dataset.sequence}`);
  stream.onmessage = refresh;
  stream.onerror = () => {
    stream.close();
    refresh();
    setTimeout(listen, RETRY_MS);
  };
}

// A field's name is its path in the request, such as `spec.requirements.0.text`.
function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of form.querySelectorAll("[name]")) {
    if (field.type === "number" && !field.value) continue;
    const path = field.name.split(".");
    const key = path.pop();
    const parent = path.reduce((object, step) => (object[step] ??= {}), body);
    parent[key] = field.type === "number" ? field.valueAsNumber * (field.dataset.scale ?? 1) : field.value.trim();
  }
  const withoutEmptied = (_, value) => (Array.isArray(value) ? value.filter((item) => item.text !== "") : value);
  return JSON.stringify(body, withoutEmptied);
}

const sending = new WeakSet();

async function send(form) {
  const problem = form.querySelector(".problem");
  problem.textContent = "";
  sending.add(form);
  try {
    const response = await fetch(form.dataset.api, {
      method: form.dataset.method ?? "POST",
      headers: { "Content-Type": "application/json" },
      body: bodyOf(form),
    });
    if (response.ok) form.reset();
    else problem.textContent = (await response.json()).detail;
  } catch {
    problem.textContent = "Rebut did not answer. Try again.";
  }
  sending.delete(form);
  refresh();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (!sending.has(form) && (!form.dataset.confirm || confirm(form.dataset.confirm))) send(form);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

if (main.dataset.events) {
  document.addEventListener("visibilitychange", listen);
  listen();
} else if ("poll" in main.dataset) {
  setInterval(() => document.hidden || refresh(), RETRY_MS);
}
