// Sends the page's forms to the API, and says what became of them.

import { receipt, reveal, sending, unsentBeside } from "./drafts.js";

const SIGNED_OUT =
  "You are signed out, so this was not sent. Sign in again from the bar at the top, or open the newest sign-in link " +
  "in another tab. What you typed stays here.";

const holdsAddress = (field) => field.dataset.orAddress && /^https?:\/\/\S+$/.test(field.value.trim());

// A field's name is its path in the request, such as `spec.requirements.0.text`.
function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of form.querySelectorAll("[name]")) {
    const isBlank = field.type === "checkbox" ? !field.checked : !field.value.trim();
    if (isBlank && field.type !== "textarea") continue;
    const path = (holdsAddress(field) ? field.dataset.orAddress : field.name).split(".");
    const key = path.pop();
    const parent = path.reduce((object, step) => (object[step] ??= {}), body);
    const amount = field.valueAsNumber * (field.dataset.scale ?? 1);
    parent[key] = { number: amount, checkbox: true }[field.type] ?? field.value.trim();
  }
  const name = localStorage.getItem("name");
  if (name) body.name = name;
  // Emptying an item removes it. A new one with only its check stays, so that the API says what it lacks.
  const old = JSON.parse(form.dataset.body ?? "{}").spec?.definitionOfDone.map((item) => item.id) ?? [];
  const isEmptied = (item) => item.text === "" && (!item.check || old.includes(item.id));
  return JSON.stringify(body, (_, value) => (Array.isArray(value) ? value.filter((item) => !isEmptied(item)) : value));
}

// For news that must outlive the form that it is about.
export function announce(news, tone = "") {
  const notice = document.querySelector("#notice");
  if (notice) Object.assign(notice, { textContent: news, className: `own ${tone}` });
}

async function send(form) {
  const taken = receipt(form);
  let problem = "";
  sending.add(form.id);
  try {
    const response = await fetch(form.dataset.api, {
      method: form.dataset.method ?? "POST",
      headers: { "Content-Type": "application/json" },
      body: bodyOf(form),
    });
    if (response.ok) {
      taken();
      if (form.dataset.opens) return location.assign(form.dataset.opens);
    } else problem = response.status === 401 ? SIGNED_OUT : (await response.json()).detail;
  } catch {
    problem = "Rebut did not answer. What you typed stays here, so try again.";
  }
  sending.delete(form.id);
  if (problem && form.isConnected) form.querySelector(".problem").textContent = problem;
  else announce(problem || (form.dataset.done ?? ""), problem ? "bad" : "good");
}

// Why a form must not be sent yet, if it must not.
function objection(form) {
  const blank = [...form.querySelectorAll("textarea[required]")].find((field) => !field.value.trim());
  const unsent = "goesOn" in form.dataset && unsentBeside(form);
  if (blank || unsent) reveal(blank || unsent).focus();
  if (blank) return [form, `${blank.dataset.label} is empty.`];
  const { repo, text } = form.elements;
  if (repo && !repo.value.trim() && !holdsAddress(text)) return [form, "Name the repository."];
  return unsent ? [unsent.form, "The run would go on without this. Send it first, or discard it."] : [];
}

// The browser keeps a person's name from run to run.
export function recallName() {
  const field = document.querySelector("#signature input");
  if (field && field !== document.activeElement) field.value = localStorage.getItem("name") ?? "";
}

export function handleForms(refresh) {
  recallName();
  document.addEventListener("input", ({ target }) => {
    if (target.closest("#signature")) localStorage.setItem("name", target.value);
  });

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!form.dataset.api) return;
    event.preventDefault();
    if (sending.has(form.id)) return;
    for (const problem of document.querySelectorAll(".problem")) problem.textContent = "";
    announce("");
    const [where, why] = objection(form);
    if (why) where.querySelector(".problem").textContent = why;
    else if (!form.dataset.confirm || confirm(form.dataset.confirm)) {
      await send(form);
      refresh();
    }
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  });
}
