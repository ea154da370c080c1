// What all charts share. They are SVG, drawn at their real width so that text keeps its size.

import {scale, ticksOf} from 'draw/axes.js';
import {byId, html, nothing, quiet, svg} from 'draw/dom.js';
import {fill} from 'draw/fill.js';

/** @param {string} name @param {number} width @param {number} height @param {Axis} across @param {Axis} up @returns {Frame} */
export function frame(name, width, height, across, up) {
  const top = 14;
  const bottom = height - 18;
  const right = width - 8;
  const levels = ticksOf(up, Math.max(2, Math.floor(height / 32)));
  const left = levels.length ? 8 + 6.5 * Math.max(...levels.map(v => up.label(v).length)) : 4;
  const x = scale(across, left, right), y = scale(up, bottom, top);
  const root = svg('svg', {class: 'chart', viewBox: `0 0 ${width} ${height}`, role: 'group', 'aria-label': name},
    svg('line', {class: 'rule', x1: left, x2: right, y1: bottom, y2: bottom}));
  for (const v of levels) {
    root.append(svg('line', {class: 'rule', x1: left, x2: right, y1: y(v), y2: y(v)}),
      svg('text', {x: left - 6, y: y(v) + 4, 'text-anchor': 'end'}, up.label(v)));
  }
  let labelledTo = -8; // a label may reach a little into the card's padding
  for (const v of ticksOf(across, Math.max(2, Math.floor((right - left) / 58)))) {
    root.append(svg('line', {class: 'rule', x1: x(v), x2: x(v), y1: bottom, y2: bottom + 4}));
    const half = 3.3 * across.label(v).length;
    if (x(v) - half < labelledTo || x(v) + half > width + 8) continue;
    labelledTo = x(v) + half + 5;
    root.append(svg('text', {x: x(v), y: height - 2, 'text-anchor': 'middle'}, across.label(v)));
  }
  return {root, x, y, top, bottom};
}

/** An unseen column that tells its value when pointed at. @param {Frame} f @param {number} from @param {number} to @param {string} words */
export function probe(f, from, to, words) {
  f.root.append(svg('rect', {class: 'probe', x: from, y: f.top, width: Math.max(to - from, 0), height: f.bottom - f.top}, svg('title', {}, words)));
}

/** An axis that has no ticks. @param {number} to @returns {Axis} */
export const bareAxis = to => ({from: 0, to, label: String, ticks: () => []});

/** Draws each panel as a card in a grid. @template {Panel} P @param {string} id @param {P[]} panels @param {(panel: P, width: number, i: number) => Child[]} draw */
export function drawPanels(id, panels, draw) {
  const width = Math.max(parseFloat(getComputedStyle(byId(id)).gridTemplateColumns) - 30, 120);
  fill(id, panels.map((panel, i) => html('section', {class: 'card'}, html('h2', {}, panel.title), quiet(panel.remark),
    ...panel.otherwise ? [nothing(panel.otherwise)] : draw(panel, width, i))));
}

/** One bar of several colours. @param {Piece[]} pieces whose sizes are shares of the full width @returns {Element} */
export function stackedBar(pieces) {
  let from = 0;
  return svg('svg', {class: 'stack', viewBox: '0 0 1 1', preserveAspectRatio: 'none', 'aria-hidden': 'true'}, ...pieces.map(({colour, size}) => {
    const x = from;
    from += size ?? 0;
    return !!size && svg('rect', {class: colour, x, width: size, height: 1});
  }));
}
