// What only the live page has: the requests in flight, and whether the page is current.

import {freshLink, link} from 'address.js';
import {roundStep} from 'draw/axes.js';
import {anchor, byId, html, nothing, statement} from 'draw/dom.js';
import {fill, show} from 'draw/fill.js';
import {clock, joined, time} from 'draw/format.js';
import {phaseLegend, strip} from 'draw/timeline.js';
import {POLL_MS, feed, unanswered} from 'sources/feed.js';

const RESTART_NOTICE_MS = 60000;

/** @param {Present} present */
export function drawPresent({now, empty, in_flight: open, shown, flights = [], wrong = [], missed = [], kept}) {
  const isCurrent = !unanswered() && !feed.paused;
  const when = isCurrent ? 'Now' : `At ${clock(now)}`;
  show('now', !empty && (isCurrent || wrong.length));
  fill('now', wrong.length
    ? wrong.map(a => statement('alert', {...a, headline: `${when}: ${a.headline}`}, a.link && anchor(freshLink(a.link), 'Show')))
    : [html('p', {class: 'notice green'}, 'Now: no failures, silences or long waits.')]);
  show('missed', missed.length);
  fill('missed', missed.map(words => html('p', {class: 'alert'}, words)));
  show('kept', kept);
  fill('kept', [html('span', {}, kept?.words), ...(kept?.links ?? []).map(l => anchor(link(l.link), l.words))]);
  show('empty', empty);
  show('flights-card', !empty);
  fill('try', [empty?.command]);
  fill('hint', [empty?.hint]);
  fill('flying-title', [joined([`${isCurrent ? 'In flight' : `Open at ${clock(now)}`}: ${open}`, shown], ', ')]);
  const wholeMs = roundStep(Math.max(2000, ...flights.map(s => s.to - s.from)));
  fill('flying-legend', [phaseLegend([], 'waiting', 'tokens', 'silent')]);
  fill('flights', flights.length ? flights.map(s => strip(s, wholeMs)) : [nothing(open ? 'None of these is open.' : 'No request is open.')]);
}

/** @returns {{colour: string, status: string, notice?: string}} */
function condition() {
  const {present} = feed;
  const ageMs = Date.now() - feed.updatedAt;
  const age = `These figures are ${time(Math.max(Math.round(ageMs / 1000), 1) * 1000)} old.`;
  if (unanswered()) return {colour: 'red', status: 'No answer', notice: joined(['tokwire does not answer.', present && age], ' ')};
  if (!present) return {colour: 'waiting', status: 'Connecting'};
  if (feed.run !== present.run) return {colour: 'red', status: 'Paused', notice: `tokwire restarted. ${age} They are from before that.`};
  if (feed.paused) return {colour: 'waiting', status: 'Paused', notice: `Paused. ${age}`};
  if (ageMs > 5 * POLL_MS) return {colour: 'waiting', status: 'Waiting', notice: age}; // as when the tab was hidden
  if (Date.now() - feed.restartedAt < RESTART_NOTICE_MS) {
    return {colour: 'green', status: 'Live', notice: 'tokwire restarted.'};
  }
  return {colour: 'green', status: present.idle ? 'Live, idle' : 'Live'};
}

/** The notice stays in view, on the page and in the dialog. @returns {boolean} whether the status has changed */
export function drawNotice() {
  const {colour, status, notice} = condition();
  const changed = byId('status').className !== colour || byId('status').textContent !== status;
  byId('status').className = colour;
  fill('status', [status]);
  for (const id of ['notice', 'dialog-notice']) {
    show(id, notice);
    byId(id).className = `notice ${colour}`;
    fill(id, [notice]);
  }
  if (changed) for (const button of document.querySelectorAll('.pausing')) button.textContent = feed.paused ? 'Resume' : 'Pause';
  return changed;
}
