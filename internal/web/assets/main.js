// Starts the page, and turns what the reader does into choices in the address.

import {PLANNING, chosen, go, link} from 'address.js';
import {startBrush} from 'draw/brush.js';
import {byId} from 'draw/dom.js';
import {drawAll, drawNow, drawSheet, follow, keepUp, kind} from 'page.js';
import {POLL_MS, feed} from 'sources/feed.js';
import {copyRecord, dialog} from 'views/dialog.js';
import {drawNotice} from 'views/live.js';

const search = /** @type {HTMLInputElement} */ (byId('search'));
const period = /** @type {HTMLFormElement} */ (byId('period'));
const change = /** @type {HTMLFormElement} */ (byId('change'));

function scrollToView() {
  const heading = [...document.querySelectorAll('a[data-view]')].find(a => a.getAttribute('data-view') === chosen('view'));
  document.documentElement.style.scrollPaddingTop = `${byId('top').offsetHeight + 8}px`;
  heading?.closest('section')?.scrollIntoView();
  if (heading) history.replaceState({visited: true}, '', location.hash);
}

async function route() {
  search.value = chosen('search') ?? '';
  for (const name of PLANNING) change[name].value = chosen(name) ?? '';
  await follow();
  if (!history.state?.visited) scrollToView(); // after Back, the browser returns to where the reader was
}

/** Keeps the page from claiming to know the present while it does not. */
function watch() {
  if (!drawNotice()) return;
  drawNow();
  drawSheet();
}

/** Lays the page out at the width of paper, so that charts and tables are fitted to that. @param {boolean} printing */
function setPrinting(printing) {
  document.documentElement.classList.toggle('printing', printing);
  drawAll();
}

/** @param {MouseEvent} event */
function click({target}) {
  if (!(target instanceof Element)) return;
  if (target === dialog) go({});
  if (target instanceof HTMLElement && target.dataset.copy) copyRecord(target);
  if (target.id === 'choose-period') period.hidden = !period.hidden;
  if (target.matches('.pausing')) {
    feed.paused = !feed.paused;
    watch();
  }
  const href = target.closest('a')?.getAttribute('href');
  if (href === location.hash) scrollToView(); // the address does not change, so nothing else would
  const n = target.closest('[data-n]')?.getAttribute('data-n');
  const selecting = target.closest('tr') && !getSelection()?.isCollapsed;
  if (n && !href && !selecting) go({request: n});
}

/** @param {string} id @param {(value: string) => void} choose */
function onInput(id, choose) {
  byId(id).addEventListener('input', event => choose(/** @type {HTMLInputElement} */ (event.target).value));
}

/** @param {HTMLFormElement} form @returns {Choices} */
const entered = form => Object.fromEntries([...new FormData(form)].map(([name, text]) => [name, String(text).trim()]));

onInput('filter', value => go({by: '', ...JSON.parse(value || '{}')}));
onInput('by', by => go({by}));
onInput('slowest-by', slowest => go({slowest}));
onInput('show', show => go({show}));
onInput('search', words => {
  history.replaceState(null, '', link({search: words})); // Back should not undo one letter at a time
  follow();
});
period.addEventListener('submit', event => {
  event.preventDefault();
  period.hidden = true;
  go(entered(period));
});
change.addEventListener('submit', event => {
  event.preventDefault();
  const choices = entered(change);
  const href = link({...choices, load: choices.load || '1'});
  if (href === location.hash) follow(true); // a live page has newer records by now
  else location.hash = href;
});
// The address alone says whether the dialog is open, so Escape and Close change that.
for (const name of ['cancel', 'submit']) {
  dialog.addEventListener(name, event => {
    event.preventDefault();
    go({});
  });
}
// The focus returns to the link that opened the dialog, which would hold that link's view still.
dialog.addEventListener('close', () => kind === 'live' && document.activeElement instanceof HTMLAnchorElement && document.activeElement.blur());
addEventListener('click', click);
addEventListener('hashchange', route);
addEventListener('resize', drawAll);
addEventListener('beforeprint', () => setPrinting(true));
addEventListener('afterprint', () => setPrinting(false));
addEventListener('pointerdown', startBrush);
addEventListener('pointerdown', event => { feed.pressed = event.button === 0 && !(event.target instanceof HTMLSelectElement); });
for (const name of ['pointerup', 'pointercancel', 'blur']) addEventListener(name, () => { feed.pressed = false; });

for (const part of document.querySelectorAll('.live')) part.toggleAttribute('hidden', kind !== 'live');
for (const part of document.querySelectorAll('.served')) part.toggleAttribute('hidden', kind === 'report');
document.title = `tokwire ${kind}`;
if (kind === 'live') {
  await keepUp();
  setInterval(keepUp, POLL_MS);
  document.addEventListener('visibilitychange', keepUp);
  setInterval(watch, 250);
}
route();
