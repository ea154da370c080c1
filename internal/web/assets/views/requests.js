// The list of requests, and the slowest as timelines.

import {chosen, link} from 'address.js';
import {html, nothing} from 'draw/dom.js';
import {fill, fillSelect, show} from 'draw/fill.js';
import {table} from 'draw/table.js';
import {phaseLegend, strip} from 'draw/timeline.js';

/** @param {List} list */
export function drawList({table: section, troubles = [], words, more}) {
  if (!show('requests-card', section) || !section) return;
  const trouble = chosen('show') ?? '';
  fillSelect('show', [...new Set(['', ...troubles, trouble])].map(name => [name, name || 'all']), trouble);
  const listed = section.rows?.length ?? 0;
  fill('requests', [
    ...listed ? table(section) : [nothing('No request matches.')],
    html('div', {class: 'bar'}, html('p', {id: 'listed', class: 'quiet'}, words),
      more && html('a', {class: 'hint', href: link({listed: String(listed + 100)})}, 'Show more')),
  ]);
}

/** @param {Figures} figures */
export function drawSlowest({slowest}) {
  const by = chosen('slowest') ?? 'duration';
  fillSelect('slowest-by', [['duration', 'by duration'], ['ttft', 'by TTFT'], ['gap', 'by longest gap']], by);
  const strips = Object.hasOwn(slowest, by) ? slowest[by] : [];
  const wholeMs = Math.max(...strips.map(s => s.to - s.from));
  fill('slowest-legend', [phaseLegend(strips)]);
  fill('slowest', [...strips.map(s => strip(s, wholeMs)), !strips.length && nothing('No request has this figure.')]);
}
