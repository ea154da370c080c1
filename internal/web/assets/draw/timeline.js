// One request over time: as a strip in a list, and as a chart of its tokens.

import {link} from 'address.js';
import {fromZero} from 'draw/axes.js';
import {frame, probe} from 'draw/charts.js';
import {html, legend, svg} from 'draw/dom.js';
import {labels, time} from 'draw/format.js';

/** @type {Record<string, string>} */
const PHASE_NAMES = {
  waiting: 'waiting', prefill: 'prefill', lost_cache: 'lost cache', tokens: 'tokens', unstreamed: 'tokens, not streamed', hidden: 'hidden tokens',
  burst: 'burst', stall: 'stall', silent: 'silent', ending: 'after the last token', failure: 'not ok',
};

/** Names the colours that these bars have. @param {Bar[]} bars @param {string[]} more @returns {Element} */
export function phaseLegend(bars, ...more) {
  const drawn = new Set([...bars.flatMap(bar => bar.phases.map(([colour]) => colour)), ...more]);
  return legend(Object.entries(PHASE_NAMES).filter(([colour]) => drawn.has(colour)).map(([colour, label]) => ({colour, label})));
}

/** @param {Bar} bar @param {number} wholeMs the full width @returns {Element} */
export function timelineBar(bar, wholeMs) {
  const perMs = 1000 / (wholeMs || 1);
  return svg('svg', {class: 'stack', viewBox: '0 0 1000 1', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
    ...bar.phases.map(([colour, from, to]) => svg('rect', {class: colour, x: from * perMs, width: Math.max((to - from) * perMs, 1), height: 1})));
}

/** @param {Strip} s @param {number} wholeMs @returns {Element} */
export const strip = (s, wholeMs) =>
  html('a', {class: 'strip', href: link({request: String(s.n)})}, html('span', {}, s.name), timelineBar(s, wholeMs), html('span', {}, s.figures));

/** The running count of each choice's tokens, over its phases. @param {number} width @param {Bar} bar @param {number[][][]} curves @returns {Element} */
export function timelineChart(width, bar, curves) {
  const points = curves.flat();
  const end = Math.max(bar.to - bar.from, ...points.map(([ms]) => ms)) || 1;
  const f = frame('Tokens over time', width, 200, {from: 0, to: end, label: time}, fromZero([5, ...points.map(([, tokens]) => tokens)], labels.count));
  for (const [colour, from, to] of bar.phases) {
    const box = {x: f.x(from), width: Math.max(f.x(to) - f.x(from), 1)};
    f.root.append(svg('rect', {...box, class: `bin ${colour}`, y: f.top - 12, height: 12}));
    if (colour === 'tokens') continue;
    f.root.append(svg('rect', {...box, class: `area ${colour}`, y: f.top, height: f.bottom - f.top}));
    probe(f, box.x, box.x + box.width, `${PHASE_NAMES[colour]}: ${time(to - from)}`);
  }
  for (const curve of curves) {
    const steps = curve.map(([ms, tokens]) => `H${f.x(ms)}V${f.y(tokens)}`).join('');
    f.root.append(svg('path', {class: 'trace blue', d: `M${f.x(curve[0][0])},${f.bottom}${steps}H${f.x(end)}`}));
  }
  return f.root;
}
