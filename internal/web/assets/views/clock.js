// All requests of an engine on one clock. A queue shows as waits that pile up, and a prefill that holds up the others
// as stalls that end together with it.

import {link} from 'address.js';
import {clockAxis} from 'draw/axes.js';
import {allowBrush} from 'draw/brush.js';
import {bareAxis, frame} from 'draw/charts.js';
import {anchor, byId, html, nothing, quiet, svg, withCommas} from 'draw/dom.js';
import {fill, show} from 'draw/fill.js';
import {joined, periodWords} from 'draw/format.js';
import {phaseLegend} from 'draw/timeline.js';
import {listedOf} from 'views/incidents.js';

const DRAWN_ENGINES = 4;

/** @param {Period} a @param {Period} b @returns {boolean} */
const overlaps = (a, b) => a.from <= b.to && b.from <= a.to;

/** @param {View} view @param {Bar[]} flights */
export function drawClock({clock = {}, period: chosen, figures, partial}, flights) {
  const {from = NaN, to = NaN, bars: ended = []} = clock;
  const period = {from, to: chosen?.to ? to : Math.max(to, ...flights.map(bar => bar.to))};
  if (!show('clock-card', from > 0 && period.to > from)) return;
  const bars = [...ended, ...flights.filter(bar => overlaps(bar, period) && !ended.some(other => other.n === bar.n))];
  const upstreams = [...new Set(bars.map(bar => bar.upstream))].sort();
  const width = Math.max(byId('clock').clientWidth, 200);
  const others = upstreams.slice(DRAWN_ENGINES).map(upstream => anchor(link({upstream}), upstream));
  fill('clock-legend', [phaseLegend(bars, bars.some(bar => bar.failed) ? 'failure' : '')]);
  fill('clock', [
    ...upstreams.slice(0, DRAWN_ENGINES).flatMap(upstream => {
      const incidents = listedOf((figures?.incidents ?? []).filter(i => (i.upstream ?? '') === upstream && overlaps(i, period)));
      return [upstream && html('h3', {}, upstream), engineChart(upstream, bars.filter(bar => bar.upstream === upstream), incidents, period, width)];
    }),
    !bars.length && nothing('No request to draw.'),
    others.length > 0 && quiet('Other upstreams: ', ...withCommas(others)),
    quiet(joined([`${periodWords(period)} UTC.`, clock.remark, partial], ' '),
      html('span', {class: 'hint'}, ' Drag across a chart to select a period, or select a bar to open its request.')),
  ]);
}

/** Puts each request in the first lane that is free when it starts. @param {Bar[]} bars @returns {Bar[][]} */
function inLanes(bars) {
  /** @type {Bar[][]} */
  const lanes = [];
  for (const bar of bars.toSorted((a, b) => a.from - b.from)) {
    const free = lanes.find(lane => lane[lane.length - 1].to <= bar.from);
    if (free) free.push(bar);
    else lanes.push([bar]);
  }
  return lanes;
}

/** @param {string} upstream @param {Bar[]} bars @param {Incident[]} incidents @param {Period} period @param {number} width @returns {Element} */
function engineChart(upstream, bars, incidents, period, width) {
  const lanes = inLanes(bars);
  const laneHeight = Math.min(Math.max(280 / lanes.length, 2), 19);
  const top = incidents.length ? 26 : 6;
  const f = frame(`Requests of ${upstream}`, width, top + lanes.length * laneHeight + 22, clockAxis(period), bareAxis(1));
  allowBrush(f, period);
  /** @param {number} ms @returns {number} */
  const x = ms => f.x(Math.min(ms, period.to));
  f.root.append(...incidentBands(incidents, x, width, f.bottom).reverse()); // the costliest on top
  lanes.forEach((lane, i) => f.root.append(...lane.map(bar => {
    const culprit = incidents.some(incident => bar.id && incident.culprits?.[0] === bar.id && overlaps(incident, bar));
    return requestBar(bar, x, {y: top + i * laneHeight, height: laneHeight * 0.8}, culprit);
  })));
  return f.root;
}

/** The costliest get their names first, where there is room. @param {Incident[]} incidents @param {(ms: number) => number} x @param {number} width @param {number} bottom @returns {Element[]} */
function incidentBands(incidents, x, width, bottom) {
  /** @type {Period[]} */
  const labelled = [];
  return incidents.map(({from, to, name, cause, text}) => {
    const box = {x: x(from), width: Math.max(x(to) - x(from), 2)};
    const left = Math.min(box.x, width - 7 * name.length);
    const label = {from: left, to: left + 7 * name.length};
    const fits = !labelled.some(other => overlaps(other, label));
    if (fits) labelled.push(label);
    return svg('g', {class: cause}, svg('title', {}, text),
      svg('rect', {...box, class: 'area', y: 17, height: bottom - 17}), svg('rect', {...box, class: 'bin', y: 17, height: 3}),
      fits && svg('text', {class: 'strong', x: left, y: 12}, name));
  });
}

/** @param {Bar} bar @param {(ms: number) => number} x @param {{y: number, height: number}} box @param {boolean} culprit @returns {Element} */
function requestBar(bar, x, box, culprit) {
  const left = x(bar.from);
  const right = Math.max(x(bar.to) - 1, left + 1); // the gap tells it from the next in its lane
  /** @param {string} style @param {number} from @param {number} to @returns {Child} */
  const piece = (style, from, to) => to > from && svg('rect', {...box, class: style, x: from, width: to - from});
  const label = `culprit: ${bar.id}`;
  const roomy = box.height > 12 && right - left > 7.5 * label.length + 8;
  return svg('g', {class: bar.pale ? 'request pale' : 'request', 'data-n': bar.n},
    svg('title', {}, bar.title),
    piece('bin waiting', left, right),
    ...bar.phases.map(([colour, from, to]) => colour !== 'waiting' && piece(`bin ${colour}`, x(bar.from + from), Math.min(x(bar.from + to), right))),
    bar.failed && piece('bin failure', Math.max(right - 3, left), right),
    culprit && piece('culprit', left, right),
    culprit && roomy && svg('text', {class: 'strong on-bar', x: left + 5, y: box.y + box.height / 2 + 4}, label));
}
