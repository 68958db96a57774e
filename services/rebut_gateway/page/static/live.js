// Keeps the page up to date. The server draws everything.

import { settle } from "./drafts.js";
import { announce, handleForms, recallName } from "./forms.js";
import { morph } from "./morph.js";

const REDRAW_MS = 250;
const RETRY_MS = 3000;

const main = document.querySelector("main");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function report(...trouble) {
  document.querySelector("#connection")?.replaceChildren(...trouble);
}

function signInLink() {
  return Object.assign(document.createElement("a"), { href: location.pathname, textContent: "Sign in again" });
}

async function redraw() {
  const response = await fetch(location.href, { headers: { "Rebut-Redraw": "1" } }).catch(() => null);
  const html = response?.ok && (await response.text().catch(() => null));
  if (!html) {
    if (response?.status === 401) report("Signed out. ", signInLink());
    else report("Reconnecting…");
    return false;
  }
  const fresh = new DOMParser().parseFromString(html, "text/html");
  document.title = fresh.title;
  const [focused, problems] = [document.activeElement, [...main.querySelectorAll(".problem:not(:empty)")]];
  morph(main, fresh.querySelector("main"));
  settle(focused);
  recallName();
  for (const gone of problems.filter((problem) => !problem.isConnected)) announce(gone.textContent, "bad");
  report();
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

handleForms(refresh);

if (main.dataset.events) {
  document.addEventListener("visibilitychange", listen);
  listen();
} else if (main.dataset.poll) {
  setInterval(() => document.hidden || refresh(), 1000 * main.dataset.poll);
}
