// Axes: their ranges, ticks and labels.

import {clock, day} from 'draw/format.js';

/** @param {number} from @param {number} to @param {number} step @returns {number[]} */
function multiples(from, to, step) {
  const first = Math.ceil(from / step - 1e-9);
  return Array.from({length: Math.floor(to / step + 1e-9) - first + 1}, (_, i) => (first + i) * step + 0); // adding 0 turns -0 into 0
}

/** The least of 1, 2 or 5 times a power of ten that is not below rough. @param {number} rough @returns {number} */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find(m => m * power >= rough) ?? 10);
}

/** @param {Axis} axis @param {number} room how many labels fit @returns {number[]} */
export function ticksOf(axis, room) {
  if (axis.ticks) return axis.ticks(room);
  if (!axis.log) return multiples(axis.from, axis.to, roundStep((axis.to - axis.from) / room));
  const decades = multiples(Math.floor(Math.log10(axis.from)), Math.log10(axis.to), 1);
  const choices = [[1, 2, 5], [1, 3], [1]].map(steps =>
    decades.flatMap(d => steps.map(m => m * 10 ** d)).filter(v => v >= axis.from && v <= axis.to));
  const ticks = choices.find(t => t.length <= room + 1) ?? choices[2];
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / (room + 1)) === 0);
}

/** @param {number[]} values @param {(v: number) => string} label @returns {Axis} */
export function fromZero(values, label) {
  const most = Math.max(...values) * 1.04 || 1;
  const step = roundStep(most / 10);
  return {from: 0, to: Math.ceil(most / step) * step, label};
}

/** Whether a linear axis would heap most of the values in one corner. @param {number[]} values @returns {boolean} */
export const farApart = values => Math.max(...values) > 50 * Math.min(...values.filter(v => v > 0));

/** On a logarithmic axis, zeros sit on the edge. @param {number[]} values @param {(v: number) => string} label @param {boolean} log @returns {Axis} */
export function fitting(values, label, log = farApart(values)) {
  const positive = values.filter(v => v > 0);
  return log && positive.length ? {from: Math.min(...positive) / 2, to: Math.max(...positive) * 2, log, label} : fromZero(values, label);
}

/** A tick at midnight names its day. @param {Period} period @returns {Axis} */
export function clockAxis({from, to}) {
  const dayMs = 86400e3;
  const steps = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map(s => s * 1000);
  const crossesMidnight = day(from) !== day(to);
  return {
    from, to,
    label(ms) {
      if (crossesMidnight && ms % dayMs === 0) return day(ms).slice(5);
      if (ms % 1000) return `.${Math.round(ms % 1000 / 100)}`;
      return to - from > 1800e3 ? clock(ms).slice(0, 5) : clock(ms);
    },
    ticks(room) {
      const rough = (to - from) / Math.max(room * 0.85, 1);
      return multiples(from, to, steps.find(step => step >= rough) ?? dayMs * Math.ceil(rough / dayMs));
    },
  };
}

/** @param {Axis} axis @param {number} start @param {number} end @returns {(v: number) => number} */
export function scale(axis, start, end) {
  const f = axis.log ? Math.log : Number;
  return v => Math.round(10 * (start + (end - start) * (f(Math.max(v, axis.from)) - f(axis.from)) / (f(axis.to) - f(axis.from)))) / 10;
}
