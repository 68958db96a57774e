// Keeps what a person has typed until it is sent or they discard it: across updates, reloads and signing in again.
//
// A form that takes text says in `data-about` what the text is for, and its id changes when that does. So text never
// finds itself under another question. When its form goes, it is set aside under "Not sent", in plain view.

const STORE = `drafts ${location.pathname}`;

// Each is {form, about, fields}, with no form once it is set aside. A field is {label, value, was}.
let drafts = JSON.parse(sessionStorage.getItem(STORE) ?? "[]");
const cards = new Map();

export const sending = new Set();

const fieldsIn = (parent) => [...(parent?.querySelectorAll("form[data-about] textarea") ?? [])];
const fieldFor = ({ label, was }, parent) =>
  fieldsIn(parent).find((field) => field.dataset.label === label && field.defaultValue === was);
const isTyped = ({ value, was }) => value.trim() !== was.trim();
const typedIn = (form) =>
  fieldsIn(form)
    .map((field) => ({ label: field.dataset.label, value: field.value, was: field.defaultValue }))
    .filter(isTyped);

function save() {
  drafts = drafts.filter((draft) => draft.fields.length);
  for (const [draft, card] of cards) {
    if (drafts.includes(draft)) continue;
    card.remove();
    cards.delete(draft);
  }
  sessionStorage.setItem(STORE, JSON.stringify(drafts));
}

function note(form) {
  drafts = drafts.filter((draft) => draft.form !== form.id);
  drafts.push({ form: form.id, about: form.dataset.about, fields: typedIn(form) });
  save();
}

export function reveal(field) {
  field.closest("details")?.setAttribute("open", "");
  return field;
}

// The first field outside `form` whose text has not been sent.
export function unsentBeside(form) {
  const others = fieldsIn(document).filter((field) => field.form !== form);
  return others.find((field) => isTyped({ value: field.value, was: field.defaultValue }));
}

// Call it as a form is sent, and its result once the run has taken that. What was typed meanwhile stays.
export function receipt(form) {
  const sent = new Map(fieldsIn(form).map((field) => [field, field.value]));
  return () => {
    for (const [field, value] of sent) if (field.value === value) field.value = field.defaultValue;
    note(form);
  };
}

// A field takes old text only if it is untouched and starts from the same words, so nothing is overwritten.
function freeField(kept, parent = document) {
  const field = fieldFor(kept, parent);
  return field && !isTyped({ value: field.value, was: field.defaultValue }) ? field : null;
}

function putBack(draft) {
  for (const kept of [...draft.fields]) {
    const field = freeField(kept);
    if (!field) continue;
    field.value = kept.value;
    draft.fields = draft.fields.filter((other) => other !== kept);
    reveal(field).focus();
    note(field.form);
  }
  cards.get(draft)?.remove();
  cards.delete(draft);
  settle();
}

function cardFor(draft) {
  const card = document.querySelector("#unsent-card").content.firstElementChild.cloneNode(true);
  card.querySelector(".about").textContent = draft.about;
  for (const kept of draft.fields) {
    const label = document.createElement("label");
    const box = document.createElement("textarea");
    box.value = kept.value;
    box.placeholder = "Removed";
    box.dataset.label = kept.label;
    box.oninput = () => {
      kept.value = box.value;
      save();
    };
    label.append(kept.label, box);
    card.querySelector(".actions").before(label);
  }
  card.querySelector(".put-back").onclick = () => putBack(draft);
  card.querySelector(".discard").onclick = () => {
    draft.fields = [];
    save();
  };
  return card;
}

// Call it after each update, with the field that had the focus: typing then goes on where the text has gone.
export function settle(focused) {
  const shelf = document.querySelector("#unsent");
  for (const draft of shelf ? drafts : []) {
    if (draft.form && (sending.has(draft.form) || document.getElementById(draft.form))) continue;
    const hadFocus = draft.form && focused?.closest("form")?.id === draft.form;
    draft.form = null;
    if (!cards.has(draft)) cards.set(draft, shelf.appendChild(cardFor(draft)));
    const card = cards.get(draft);
    card.querySelector(".put-back").hidden = !draft.fields.some((kept) => freeField(kept));
    const box = [...card.querySelectorAll("textarea")].find((box) => box.dataset.label === focused?.dataset.label);
    if (hadFocus && box) {
      box.focus();
      box.setSelectionRange(focused.selectionStart, focused.selectionEnd);
    }
  }
  save();
}

for (const draft of drafts.filter((draft) => draft.form)) {
  const form = document.getElementById(draft.form);
  for (const kept of draft.fields) {
    const field = fieldFor(kept, form);
    if (freeField(kept, form)) reveal(field).value = kept.value;
    else if (field && field.value !== kept.value) draft.form = null;
  }
}
// On a slow connection, typing begins before this script runs.
for (const form of document.querySelectorAll("form[data-about]")) if (typedIn(form).length) note(form);
settle();

document.addEventListener("input", ({ target }) => target.form?.dataset.about && note(target.form));
document.addEventListener("reset", ({ target }) => target.dataset.about && setTimeout(note, 0, target));
