// Asks the source for what the address names, and draws it.

import {LISTING, OPENING, PLANNING, chosen, chosenOf, link, narrowingNames} from 'address.js';
import {byId} from 'draw/dom.js';
import {fill, refresh} from 'draw/fill.js';
import {clock} from 'draw/format.js';
import {feed, poll, unanswered} from 'sources/feed.js';
import {openSaved} from 'sources/saved.js';
import {ask} from 'sources/served.js';
import {drawClock} from 'views/clock.js';
import {drawDialog} from 'views/dialog.js';
import {drawHistograms, drawScatters} from 'views/distributions.js';
import {drawIncidents} from 'views/incidents.js';
import {drawPresent} from 'views/live.js';
import {drawNarrowing} from 'views/narrowing.js';
import {drawOverTime} from 'views/over_time.js';
import {drawPlan} from 'views/plan.js';
import {drawList, drawSlowest} from 'views/requests.js';
import {drawAlerts, drawGroups, drawResult, drawTables, drawTiles} from 'views/summary.js';

/** live, view or report. */
export const kind = document.body.dataset.kind;
const source = kind === 'report' ? await openSaved(byId('saved').textContent ?? '') : ask;

const NO_ANSWER = 'tokwire does not answer.';

/** One of the page's four questions, with its latest answer. @template T */
class Question {
  /** @type {T | undefined} */
  answer;
  /** @type {string | undefined} the choices that it was last asked with */
  asked;
  /** @type {Promise<T | undefined> | undefined} */
  latest;
  /** @type {AbortController | undefined} until that has come */
  open;

  /** @param {() => string[]} names of the choices that it depends on @param {(choices: string[][], signal: AbortSignal) => Promise<T | undefined>} ask @param {T} otherwise */
  constructor(names, ask, otherwise) {
    this.names = names;
    this.ask = ask;
    this.otherwise = otherwise;
  }

  /** @param {boolean} again even if the choices are the same @returns {Promise<boolean>} whether it has a new answer */
  async update(again) {
    const choices = chosenOf(this.names());
    const same = JSON.stringify(choices) === this.asked;
    if (same && (this.open || !again)) return false;
    this.asked = JSON.stringify(choices);
    this.open?.abort(); // so that tokwire stops working on it
    const open = new AbortController();
    this.open = open;
    // A large input may take minutes, but a live page that waits for a lost answer would look current when it is not.
    if (kind === 'live') setTimeout(() => open.abort(), 30000);
    this.latest = this.ask(choices, open.signal);
    const answer = await this.latest;
    if (open !== this.open) return false; // the reader has moved on
    this.open = undefined;
    this.answer = answer ?? (same ? this.answer : this.otherwise);
    return true;
  }
}

const opened = () => chosenOf(['request', 'id', 'conversation']).length > 0;

/** @type {Question<View>} */
const view = new Question(() => [...narrowingNames(), 'by'], (...asked) => source('view', ...asked), {problem: NO_ANSWER});
/** A view brings the plain list with it, which saves tokwire a scan. @type {Question<List>} */
const list = new Question(() => [...view.names(), ...LISTING], async (...asked) => chosenOf(LISTING).length ? source('list', ...asked) : (await view.latest)?.list, {});
/** @type {Question<Sheet>} */
const sheet = new Question(() => OPENING, async (...asked) => opened() ? source('sheet', ...asked) : undefined, {title: 'Request', missing: NO_ANSWER});
/** @type {Question<Illustrated>} */
const plan = new Question(() => [...view.names(), ...PLANNING], async (...asked) => chosenOf(PLANNING).length ? source('plan', ...asked) : {}, {problem: NO_ANSWER});

function drawView() {
  if (!view.answer) return;
  const {figures, subject, result} = view.answer;
  fill('subject', [subject]);
  for (const part of document.querySelectorAll('.figures')) part.toggleAttribute('hidden', !figures);
  for (const heading of document.querySelectorAll('a[data-view]')) heading.setAttribute('href', link({view: heading.getAttribute('data-view') ?? ''}));
  drawNarrowing(view.answer);
  drawResult(result);
  drawNow();
  if (!figures) return;
  for (const draw of [drawAlerts, drawIncidents, drawOverTime, drawHistograms, drawSlowest, drawTables]) draw(figures);
  drawGroups(figures, view.answer.command);
  drawScatters(figures, view.answer);
}

/** Draws what changes even while no request ends. */
export function drawNow() {
  const {present} = feed;
  if (present) drawPresent(present);
  if (view.answer) drawClock(view.answer, present?.flights ?? []);
  if (view.answer?.figures) drawTiles(view.answer.figures, chosen('to') ? undefined : present?.idle);
}

/** A request that is in flight is told as such only while the page knows the present. */
export function drawSheet() {
  const {answer} = sheet;
  const outdated = answer?.bar && !answer.record && (unanswered() || feed.paused);
  if (!opened()) drawDialog(undefined);
  else if (outdated) drawDialog({...answer, text: `It was open at ${clock(answer.bar?.to ?? 0)}. The page does not know what has happened since.`});
  else drawDialog(answer);
}

export function drawAll() {
  drawView();
  drawList(list.answer ?? {});
  drawPlan(plan.answer ?? {});
  drawSheet();
}

/** Follows the address. The old answers are dimmed until the new ones come. @param {boolean} plansAgain even for the same choices */
export async function follow(plansAgain = false) {
  const asking = [view.update(false), list.update(false), sheet.update(false), plan.update(plansAgain)];
  document.body.setAttribute('aria-busy', 'true');
  await Promise.all(asking);
  if (view.open || list.open || sheet.open || plan.open) return; // a later call draws
  document.body.removeAttribute('aria-busy');
  drawAll();
}

/** Keeps the live page current. The dialog of a request that has ended stays as it is, even once that has left the window. */
export async function keepUp() {
  const present = await poll(view.answer?.edition ?? '');
  if (!present) return;
  refresh(drawNow);
  const ended = sheet.answer?.record !== undefined;
  const renewed = await Promise.all([view.update(present.changed), list.update(present.changed), opened() && sheet.update(!ended)]);
  if (view.open || list.open || sheet.open || plan.open || feed.pressed) return;
  document.body.removeAttribute('aria-busy');
  if (renewed.includes(true) || document.querySelector('.held')) refresh(drawAll);
}
