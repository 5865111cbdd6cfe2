// Builds and updates the page. No markup is ever parsed, so text from users and providers can only be text.

const byId = (id) => document.getElementById(id);

/** Characters that would hide or reorder what is around them. */
const UNPRINTABLE = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;
const printable = (text) => text.replace(UNPRINTABLE, (it) => `\\u{${it.codePointAt(0).toString(16)}}`);

/** An element from "tag.class.class", its attributes, and its children. A name that starts with -- is a style. */
function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) made.style.setProperty(name, value);
    else if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...nodes(children));
  return made;
}

function nodes(children) {
  const node = (child) => (child instanceof Node ? child : new Text(printable(String(child))));
  return children.flat().filter(Boolean).map(node);
}

const badge = ({ label, tone }) => element(`span.badge.${tone}`, {}, label);
const percent = (part, whole) => `${whole > 0 ? ((100 * part) / whole).toFixed(2) : 0}%`;

/**
 * Makes `parent` hold `children`, changing only what differs, so that focus, selection and open rows survive.
 * An element with a `data-key` is only ever updated from one with the same key.
 */
function render(parent, ...children) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const unused = [...parent.childNodes];
  const wanted = nodes(children).map((fresh) => {
    const index = unused.findIndex((old) => identity(old) === identity(fresh));
    return index < 0 ? fresh : update(unused.splice(index, 1)[0], fresh);
  });
  unused.forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text) return Object.assign(old, { data: fresh.data });
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else if (name !== "open") old.removeAttribute(name);
  }
  render(old, [...fresh.childNodes]);
  return old;
}

let noticeTimer;

function notify(text, isError = false) {
  const notice = byId("notice");
  notice.className = isError ? "bad" : "";
  render(notice, text.replaceAll("`", ""));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => render(notice), isError ? 12_000 : 6000);
}

/** Asks before something that is hard to undo. Escape and Enter both say no. */
function confirmed(title, yes, ...text) {
  const dialog = byId("confirm");
  render(byId("confirm-title"), title);
  render(byId("confirm-text"), ...text);
  render(byId("confirm-yes"), yes);
  byId("confirm-yes").onclick = () => dialog.close("yes");
  byId("confirm-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
