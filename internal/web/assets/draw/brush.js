// Selecting a period by dragging across a chart.

import {go, periodChoices} from 'address.js';
import {build, svg} from 'draw/dom.js';

/** Lets the reader drag across a chart whose axis is a clock. @param {Frame} f @param {Period} period */
export function allowBrush(f, period) {
  f.root.setAttribute('data-brush', [period.from, period.to, f.x(period.from), f.x(period.to)].join(' '));
}

/** @param {PointerEvent} down */
export function startBrush(down) {
  const chart = down.target instanceof Element && down.target.closest('[data-brush]');
  if (!(chart instanceof SVGSVGElement) || down.button !== 0) return;
  const [from, to, left, right] = (chart.dataset.brush ?? '').split(' ').map(Number);
  const box = chart.getBoundingClientRect();
  const size = chart.viewBox.baseVal;
  /** @param {PointerEvent} event @returns {number} */
  const xOf = event => Math.min(Math.max((event.clientX - box.left) * size.width / box.width, left), right);
  /** @param {PointerEvent} event @returns {number[]} */
  const edges = event => [xOf(down), xOf(event)].sort((a, b) => a - b);
  const band = svg('rect', {class: 'brush', height: size.height - 18});
  const drag = new AbortController();
  const untilEnd = {signal: drag.signal};
  drag.signal.addEventListener('abort', () => band.remove());

  addEventListener('pointermove', event => {
    const [first, last] = edges(event);
    chart.append(build(band, {x: first, width: last - first}, []));
  }, untilEnd);
  addEventListener('pointercancel', () => drag.abort(), untilEnd);
  addEventListener('pointerup', event => {
    drag.abort();
    const [first, last] = edges(event);
    if (last - first < 6) return; // a click
    /** @param {number} x @returns {number} */
    const timeAt = x => from + (to - from) * (x - left) / (right - left);
    // The browser follows the drag with a click, which must not open the request under it.
    addEventListener('click', click => {
      if (click.isTrusted && click.timeStamp - event.timeStamp < 50) click.stopPropagation();
    }, {capture: true, once: true});
    go(periodChoices({from: timeAt(first), to: timeAt(last)}));
  }, untilEnd);
}
