// The source of a page that tokwire serves: every question goes to it.

import {LISTING, OPENING, PLANNING, chosenOf, narrowingNames} from 'address.js';

/** Gives nothing if tokwire does not answer. @param {string} question @param {string[][]} choices @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function ask(question, choices, signal) {
  try {
    // From the origin, since fetch refuses a URL that holds a password.
    const response = await fetch(`${location.origin}${location.pathname}?${new URLSearchParams([['ask', question], ...choices])}`, {signal});
    return await response.json();
  } catch {
    return undefined;
  }
}

/** @type {Map<string, AbortController>} */
const asking = new Map();

/** Withdraws the question of this kind that is still open, so that tokwire stops working on it. @param {string} question @param {string[]} names */
function askAnew(question, names) {
  asking.get(question)?.abort();
  const open = new AbortController();
  asking.set(question, open);
  // A large input may take minutes, but a live page that waits for a lost answer would look current when it is not.
  if (document.body.dataset.kind === 'live') setTimeout(() => open.abort(), 30000);
  return ask(question, chosenOf(names), open.signal);
}

/** @type {Source} */
export const served = {
  view: () => askAnew('view', [...narrowingNames(), 'by']),
  list: () => askAnew('list', [...narrowingNames(), ...LISTING]),
  plan: () => askAnew('plan', [...narrowingNames(), 'by', ...PLANNING]),
  sheet: () => askAnew('sheet', OPENING),
};
