// The charts over time.

import {clockAxis, fromZero} from 'draw/axes.js';
import {allowBrush} from 'draw/brush.js';
import {drawPanels, frame, probe} from 'draw/charts.js';
import {svg} from 'draw/dom.js';
import {clock, day, joined, labels} from 'draw/format.js';

/** @param {Figures} figures */
export function drawOverTime({charts, edges = []}) {
  const period = {from: edges[0], to: edges[edges.length - 1]};
  drawPanels('over-time', charts, ({title, unit, traces = []}, width) => {
    const label = labels[unit];
    const values = traces.flatMap(trace => trace.values).filter(v => v !== null);
    const up = unit === 'share' ? {from: 0, to: 1, label} : fromZero(traces[0].form === 'bars' ? [...values, 2] : values, label);
    const f = frame(title, width, 130, clockAxis(period), up);
    allowBrush(f, period);
    for (const trace of traces) f.root.append(...traceShapes(f, edges, trace));
    edges.slice(0, -1).forEach((from, i) => {
      const known = traces.map(({name, values}) => values[i] !== null && joined([name, label(values[i])], ' '));
      probe(f, f.x(from), f.x(edges[i + 1]), joined([`${day(from)} ${clock(from)}`, ...known]));
    });
    return [f.root];
  });
}

/** @param {Frame} f @param {number[]} edges @param {Trace} trace @returns {Element[]} */
function traceShapes(f, edges, {values, colour, form}) {
  const points = values.flatMap((v, i) => v === null ? [] : [{v, i, x: f.x((edges[i] + edges[i + 1]) / 2), y: f.y(v)}]);
  if (!points.length) return [];
  if (form === 'bars') {
    return points.filter(p => p.v).map(({i, y}) =>
      svg('rect', {class: `bin ${colour}`, x: f.x(edges[i]), y, width: Math.max(f.x(edges[i + 1]) - f.x(edges[i]) - 0.5, 2), height: f.bottom - y}));
  }
  if (form === 'area') {
    const path = points.map(p => `${p.x},${p.y}`).join(' ');
    return [
      svg('polygon', {class: `area ${colour}`, points: `${points[0].x},${f.bottom} ${path} ${points[points.length - 1].x},${f.bottom}`}),
      svg('polyline', {class: `trace ${colour}`, points: path}),
    ];
  }
  // The line breaks where there was nothing to measure for a while.
  const line = points.map((p, k) => `${k && p.i - points[k - 1].i <= 6 ? 'L' : 'M'}${p.x},${p.y}`);
  return [
    svg('path', {class: `trace thin ${colour}`, d: line.join('')}),
    svg('path', {class: `trace dots ${colour}`, d: points.map(p => `M${p.x},${p.y}h0`).join('')}),
  ];
}
