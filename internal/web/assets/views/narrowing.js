// The bar that says what the page is narrowed to, and offers more.

import {chosenOf, filterNames, freshLink, link} from 'address.js';
import {anchor, html} from 'draw/dom.js';
import {fill, fillSelect, show} from 'draw/fill.js';
import {periodWords} from 'draw/format.js';

/** @param {View} view */
export function drawNarrowing({figures, period, problem, command}) {
  const offers = (figures?.filters ?? []).map(([name, value, words]) => [JSON.stringify({[name]: value}), words]);
  show('filter', offers.length);
  fillSelect('filter', [['', 'Filter…'], ...offers], '');

  /** @param {string} words @param {Choices} removal @returns {Element} */
  const chip = (words, removal) => html('a', {class: 'chip', href: link(removal), 'aria-label': `Remove ${words}`}, words);
  const ends = chosenOf(['from', 'to']);
  const chips = chosenOf(filterNames()).map(([name, value]) => chip(`${name.replace('.', ' ')}: ${value}`, {[name]: ''}));
  if (ends.length) chips.unshift(chip(period ? periodWords(period) : ends.flat().join(' '), {from: '', to: ''}));
  show('narrowing', chips.length || problem);
  fill('narrowing', [...chips, anchor(freshLink({}), document.body.dataset.kind === 'live' ? 'Show the last hour' : 'Show all')]);

  show('missing', problem);
  fill('missing', [html('h2', {}, problem), command && html('p', {}, 'This command serves them, and any others, from the records:'), command && html('pre', {}, command)]);
}
