// Tables, which are never cut.

import {link} from 'address.js';
import {stackedBar} from 'draw/charts.js';
import {anchor, html, legend, list} from 'draw/dom.js';
import {joined} from 'draw/format.js';

const COLOURED = ['worse', 'better', 'fails', 'capacity'];

/** @param {Listing} listing @returns {Child[]} */
export function table({title, head, styles, lines, key, notes}) {
  /** @param {Line} line @param {string} text @param {number} i @returns {Child} */
  function content(line, text, i) {
    const choices = line.n ? {request: String(line.n)} : line.link;
    if (i === 0 && choices) return anchor(link(choices), text);
    if (line.bars?.[i]) return stackedBar(line.bars[i]);
    return styles[i] === 'prose' && COLOURED.includes(text) ? html('span', {class: text}, text) : text;
  }
  /** Only long text is wrapped, so that a column of short names takes no more room than it needs. @param {Line} line @returns {Element} */
  const row = line => html('tr', {...line.n && {'data-n': line.n}, ...line.bad && {class: 'troubled'}}, ...line.cells.map((text, i) =>
    html('td', {class: joined([styles[i], styles[i] && text.length > 12 && 'long'], ' '), 'data-label': head?.[i] ?? ''}, content(line, text, i))));
  return [
    title && html('h2', {}, title),
    key && legend(key),
    !!lines?.length && html('div', {class: 'table'}, html('table', {},
      head && html('thead', {}, html('tr', {}, ...head.map((name, i) => html('th', {class: styles[i] ?? ''}, name)))),
      html('tbody', {}, ...lines.map(row)))),
    list(notes, 'quiet'),
  ];
}
