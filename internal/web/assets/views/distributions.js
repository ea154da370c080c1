// The histograms, and the scatters of one figure against another, with a dot for each request.

import {farApart, fitting, fromZero} from 'draw/axes.js';
import {bareAxis, drawPanels, frame, probe} from 'draw/charts.js';
import {legend, nothing, quiet, svg} from 'draw/dom.js';
import {labels, number} from 'draw/format.js';

/** @param {Figures} figures */
export function drawHistograms({histograms}) {
  drawPanels('histograms', histograms, ({title, unit, edges, counts, log, marks = {}}, width) => {
    const label = labels[unit];
    const f = frame(title, width, 116, {from: edges[0], to: edges[counts.length], log, label}, bareAxis(Math.max(...counts)));
    counts.forEach((count, i) => {
      if (!count) return;
      const [from, to] = [f.x(edges[i]), f.x(edges[i + 1])];
      const height = Math.max(f.bottom - f.y(count), 2); // a rare value is often the one that matters
      f.root.append(svg('rect', {class: 'bin blue', x: from, y: f.bottom - height, width: Math.max(to - from - 1, 1), height}));
      probe(f, from, to, `${label(edges[i])} to ${label(edges[i + 1])}: ${number(count)}`);
    });
    let markedAt = -Infinity;
    for (const [words, v] of Object.entries(marks)) {
      if (f.x(v) - markedAt <= 28) continue;
      markedAt = f.x(v);
      f.root.append(svg('line', {class: 'guide', x1: markedAt, x2: markedAt, y1: f.top - 2, y2: f.bottom}),
        svg('text', {x: markedAt, y: f.top - 5, 'text-anchor': 'middle'}, words));
    }
    return [f.root];
  });
}

/** @param {Figures} figures @param {View} view */
export function drawScatters({scatters}, {dots = [], dotted}) {
  // Engines differ more than endings do, so a few upstreams get the colours.
  const colours = ['blue', 'amber', 'green', 'violet', 'other'];
  const upstreams = [...new Set(dots.map(dot => dot.upstream))].sort();
  const byUpstream = upstreams.length > 1 && upstreams.length <= colours.length;
  drawPanels('scatters', scatters, (scatter, width, i) => {
    const points = dots.flatMap(({n, upstream, ending, places: {[i]: place}}) => {
      const key = byUpstream && !scatter.diagonal
        ? {colour: colours[upstreams.indexOf(upstream)], label: upstream || 'none'} : {colour: ending, label: ending.replace('failed', 'not ok')};
      return place ? [{n, x: place[0], y: place[1], ...key}] : [];
    });
    if (!points.length) return [nothing('No request has both figures.')];
    const keys = new Map(points.map(p => [p.label, p]));
    return [scatterChart(scatter, width, points), legend([...keys.values()].sort((a, b) => a.label.localeCompare(b.label))), dotted && quiet(dotted)];
  });
}

/** @param {Scatter} scatter @param {number} width @param {{n: number, x: number, y: number, colour: string}[]} points @returns {Element} */
function scatterChart({title, across: xUnit, unit, diagonal, proportional}, width, points) {
  const [xs, ys] = [points.map(p => p.x), points.map(p => p.y)];
  const up = fitting(diagonal ? [...xs, ...ys] : ys, labels[unit]);
  const own = proportional ? fitting(xs, labels[xUnit], farApart(ys)) : fromZero(xs, labels[xUnit]);
  const across = diagonal ? up : own;
  const f = frame(title, width, 190, across, up);
  if (diagonal) f.root.append(svg('line', {class: 'guide', x1: f.x(up.from), y1: f.bottom, x2: f.x(up.to), y2: f.top}));
  // Thousands of dots are slow to draw, so a crowd gets no tooltips, and only three dots on one spot.
  const crowded = points.length > 400;
  /** @type {Map<string, number>} */
  const onSpot = new Map();
  for (const p of points) {
    const dot = {class: p.colour, cx: f.x(p.x), cy: f.y(p.y), r: crowded ? 2.2 : 3.2, 'data-n': p.n};
    const spot = `${Math.round(dot.cx / 2)} ${Math.round(dot.cy / 2)} ${p.colour}`;
    const before = onSpot.get(spot) ?? 0;
    if (crowded && before === 3) continue;
    onSpot.set(spot, before + 1);
    f.root.append(svg('circle', dot, !crowded && svg('title', {}, `${across.label(p.x)}, ${up.label(p.y)}`)));
  }
  return f.root;
}
