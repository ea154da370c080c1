// What a change would do, drawn beside what was recorded.

import {fitting, fromZero} from 'draw/axes.js';
import {drawPanels, frame} from 'draw/charts.js';
import {html, legend, quiet, statement, svg} from 'draw/dom.js';
import {fill, show} from 'draw/fill.js';
import {labels} from 'draw/format.js';
import {table} from 'draw/table.js';

const HEIGHT = 150;

/** @param {Illustrated} plan */
export function drawPlan({problem, subject, opening = [], warnings = [], charts = [], sections = []}) {
  fill('plan', [
    problem && html('p', {class: 'alert'}, problem),
    ...opening.map(s => statement('', s)), ...warnings.map(s => statement('alert', s)),
    subject && quiet(subject),
  ]);
  show('prediction', sections.length);
  drawPanels('plan-charts', charts, (chart, width) => chart.pairs ? pairs(chart, chart.pairs, width) : curves(chart, width));
  fill('plan-tables', sections.map(section => html('section', {class: 'card'}, ...table(section))));
}

/** Each figure has a bar for the records, and one with a range for the prediction. @param {PlanChart} chart @param {Pair[]} all @param {number} width @returns {Child[]} */
function pairs({title, unit}, all, width) {
  const label = labels[unit];
  const across = {from: -0.5, to: all.length - 0.5, label: (/** @type {number} */ i) => all[i].name, ticks: () => [...all.keys()]};
  const f = frame(title, width, HEIGHT, across, fitting(all.flatMap(p => [p.recorded, p.value, p.high]), label));
  const barWidth = Math.min((f.x(0) - f.x(-0.5)) * 0.7, 40);
  /** @param {string} colour @param {number} x @param {number} v @returns {Element} */
  const bar = (colour, x, v) => svg('rect', {class: `bin ${colour}`, x, y: f.y(v), width: barWidth, height: f.bottom - f.y(v)}, svg('title', {}, label(v)));
  all.forEach(({recorded, value, low, high}, i) => {
    const middle = f.x(i) + 1 + barWidth / 2;
    f.root.append(bar('other', f.x(i) - 1 - barWidth, recorded), bar('blue', f.x(i) + 1, value),
      svg('path', {class: 'range', d: `M${middle - 4},${f.y(low)}h8m-4,0V${f.y(high)}m-4,0h8`}));
  });
  return [f.root, legend([{colour: 'other', label: 'recorded'}, {colour: 'blue', label: 'predicted, with its range'}])];
}

/** @param {PlanChart} chart @param {number} width @returns {Child[]} */
function curves({title, unit, across: xUnit = 'count', curves: all = []}, width) {
  const points = all.flatMap(curve => curve.points);
  const up = unit === 'share' ? {from: 0, to: 1, label: labels.share} : fitting(points.map(([, y]) => y), labels[unit]);
  const f = frame(title, width, HEIGHT, fromZero(points.map(([x]) => x), labels[xUnit]), up);
  for (const {name, colour, points} of all) {
    f.root.append(svg('polyline', {class: `trace ${colour}`, points: points.map(([x, y]) => `${f.x(x)},${f.y(y)}`).join(' ')}),
      ...points.map(([x, y]) => svg('rect', {class: `bin ${colour}`, x: f.x(x) - 3, y: f.y(y) - 3, width: 6, height: 6, rx: 3},
        svg('title', {}, `${name} at ${labels[xUnit](x)}: ${up.label(y)}`))));
  }
  return [f.root, legend(all.map(({name, colour}) => ({colour, label: name})))];
}
