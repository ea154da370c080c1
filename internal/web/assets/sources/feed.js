// The live page's polls, which tell of the present and of whether the figures have changed.

import {chosenOf, narrowingNames} from 'address.js';
import {ask} from 'sources/served.js';

export const POLL_MS = 1000;

/** What is known of the connection. Its times are those of the browser's clock. */
export const feed = {
  /** @type {Present | undefined} what the page shows */
  present: undefined,
  updatedAt: 0,
  /** @type {string | undefined} the process that answered last, which is not that of the present if the page is paused */
  run: undefined,
  restartedAt: 0,
  /** When the open poll was sent, or 0. */
  askedAt: 0,
  failed: false,
  paused: false,
  /** A redraw between a press and its release would move what is being clicked or dragged. */
  pressed: false,
};

/** @returns {boolean} */
export const unanswered = () => feed.failed || (feed.askedAt > 0 && Date.now() - feed.askedAt > 1500);

/** A paused page still learns whether tokwire is the same. @param {string} edition of the figures on the page @returns {Promise<Present | undefined>} */
export async function poll(edition) {
  const inBackground = document.hidden && feed.present !== undefined; // a hidden tab still gets its first answer
  if (inBackground || feed.askedAt) return undefined;
  feed.askedAt = Date.now();
  /** @type {Present | undefined} */
  const present = await ask('present', [['edition', edition], ...chosenOf([...narrowingNames(), 'search'])], AbortSignal.timeout(10000));
  feed.askedAt = 0;
  feed.failed = !present;
  if (!present) return undefined;
  if (feed.run && feed.run !== present.run) feed.restartedAt = Date.now();
  feed.run = present.run;
  if (feed.paused || feed.pressed) return undefined;
  feed.present = present;
  feed.updatedAt = Date.now();
  return present;
}
