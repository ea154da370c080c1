// Tables, which are never cut.

import {link} from 'address.js';
import {stackedBar} from 'draw/charts.js';
import {anchor, html, legend, list} from 'draw/dom.js';
import {joined} from 'draw/format.js';

const COLOURED = ['worse', 'better', 'fails', 'capacity'];

/** @param {Section | undefined} section @returns {Child[]} */
export function table({title, head, rows = [], prose, styles: own, key, text, notes} = {}) {
  const styles = own ?? rows[0]?.cells.map((_, i, all) => i === 0 ? 'words' : prose && i === all.length - 1 ? 'prose' : '');
  /** @param {Row} row @param {string} text @param {number} i @returns {Child} */
  function content(row, text, i) {
    const choices = row.n ? {request: String(row.n)} : row.link;
    if (i === 0 && choices) return anchor(link(choices), text);
    if (row.bars?.[i]) return stackedBar(row.bars[i]);
    return styles[i] === 'prose' && COLOURED.includes(text) ? html('span', {class: text}, text) : text;
  }
  /** Only long text is wrapped, so that a column of short names takes no more room than it needs. @param {Row} row @returns {Element} */
  const line = row => html('tr', {...row.n && {'data-n': row.n}, ...row.bad && {class: 'troubled'}}, ...row.cells.map((text, i) =>
    html('td', {class: joined([styles[i], styles[i] && text.length > 12 && 'long'], ' '), 'data-label': head?.[i] ?? ''}, content(row, text, i))));
  return [
    title && html('h2', {}, title),
    key && legend(key),
    rows.length > 0 && html('div', {class: 'table'}, html('table', {},
      head && html('thead', {}, html('tr', {}, ...head.map((name, i) => html('th', {class: styles[i] ?? ''}, name)))),
      html('tbody', {}, ...rows.map(line)))),
    text && html('p', {}, text),
    list(notes, 'quiet'),
  ];
}
