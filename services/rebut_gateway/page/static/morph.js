// Makes one tree match another in place, so that focus, typed text, scrolling and open folds survive an update.

const sameKind = (one, other) => one.nodeName === other.nodeName && one.id === other.id;

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // a fold is the reader's to open and close
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches(".problem, .own")) return; // written by the page's scripts
  copyAttributes(old, fresh);

  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((child) => child.id));
  const kept = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (ids.has(child.id)) kept.set(child.id, child);
    else child.remove();
  }

  let cursor = old.firstChild;
  const drop = () => {
    const next = cursor.nextSibling;
    cursor.remove();
    cursor = next;
  };
  for (const child of wanted) {
    const match = kept.get(child.id) ?? cursor;
    kept.delete(child.id);
    if (!match || !sameKind(match, child)) {
      old.insertBefore(child, cursor);
      continue;
    }
    // Moving a node takes its focus away, so what stands before it goes instead.
    while (cursor !== match && !cursor.id) drop();
    if (cursor === match) cursor = cursor.nextSibling;
    else old.insertBefore(match, cursor);
    morph(match, child);
  }
  while (cursor) drop();
}
