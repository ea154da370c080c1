// Putting new content on the page without disturbing its reader.

import {byId, html} from 'draw/dom.js';

/** Whether the redraw under way is one that the reader did not ask for. */
export let refreshing = false;

/** Runs a redraw that leaves alone each view that the reader is using. @param {() => void} redraw */
export function refresh(redraw) {
  refreshing = true;
  try {
    redraw();
  } finally {
    refreshing = false;
  }
}

/** Whether text in the view is selected, or the keyboard is on one of its links. @param {Element} view @returns {boolean} */
function inUse(view) {
  const selection = getSelection();
  const selected = selection !== null && !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(view);
  return selected || view.querySelector('a:focus-visible') !== null;
}

/** Gives a view its content. @param {string} id @param {Child[]} children */
export function fill(id, children) {
  const view = byId(id);
  const held = refreshing && inUse(view);
  view.classList.toggle('held', held);
  if (held) return;
  patchChildren(view, html('div', {}, ...children));
  fitTables(view);
}

/** A table that is too wide for its card shows each row as a block of labelled figures. @param {Element} view */
function fitTables(view) {
  for (const box of view.querySelectorAll('.table')) {
    if (!refreshing) box.removeAttribute('data-stacked'); // a live table must not flip to and fro
    if (box.scrollWidth > box.clientWidth) box.setAttribute('data-stacked', '');
  }
}

/** Changes only what differs, so that the focus, scroll positions and open details stay. @param {Element} old @param {Element} fresh */
function patchChildren(old, fresh) {
  const before = [...old.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((node, i) => {
    const was = before[i];
    if (!was) old.append(node);
    else if (was.nodeName !== node.nodeName) was.replaceWith(node);
    else if (was instanceof Element && node instanceof Element) patch(was, node);
    else if (was.nodeValue !== node.nodeValue) was.nodeValue = node.nodeValue;
  });
  for (const node of before.slice(after.length)) node.remove();
}

/** @param {Element} old @param {Element} fresh */
function patch(old, fresh) {
  const setLater = ['open', 'data-stacked'];
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !setLater.includes(name)) old.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

/** Gives a select its choices, unless the reader may have it open. @param {string} id @param {string[][]} choices values and labels @param {string} chosen */
export function fillSelect(id, choices, chosen) {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  if (refreshing && document.activeElement === select) return;
  patchChildren(select, html('select', {}, ...choices.map(([value, label]) => html('option', {value}, label))));
  select.value = chosen;
}

/** Shows or hides an element. @template T @param {string} id @param {T} visible @returns {T} */
export function show(id, visible) {
  byId(id).hidden = !visible;
  return visible;
}
