// The result, the alerts, the headline figures and the tables.

import {chosen, freshLink, link} from 'address.js';
import {anchor, html, quiet, statement, withCommas} from 'draw/dom.js';
import {fill, fillSelect, show} from 'draw/fill.js';
import {table} from 'draw/table.js';

/** The answer to what the report was asked: a sweep's capacity, a comparison's verdict, or what a gateway adds. @param {Illustrated | undefined} result */
export function drawResult(result) {
  show('answer-card', result);
  show('evidence', result);
  if (!result) return;
  fill('answer', (result.opening ?? []).map(s => statement('statement', s)));
  // The alerts stand between the two, since they may undo the answer.
  fill('evidence', [
    result.curve && html('picture', {class: 'curve'}, html('source', {media: '(max-width: 700px)', srcset: result.stacked ?? ''}),
      html('img', {src: result.curve, alt: 'Throughput against latency, for each value of the sweep'})),
    ...(result.evidence ?? []).map(section => html('div', {}, ...table(section))),
    html('p', {}, result.remark, ' ', ...withCommas((result.links ?? []).map(l => anchor(freshLink(l.link), l.words)))),
  ]);
}

/** @param {Figures} figures */
export function drawAlerts({alerts = []}) {
  fill('alerts', alerts.map(a => statement('alert', a, a.link && anchor(link(a.link), 'List them'))));
}

/** @param {Figures} figures @param {Tile | undefined} idle takes the place of the mean throughput, which could be taken for the present one */
export function drawTiles({tiles}, idle) {
  /** @param {Tile} tile @returns {Tile} */
  const current = tile => idle && tile.title.startsWith('Throughput')
    ? {...idle, remarks: [...idle.remarks ?? [], `${tile.value} ${tile.unit ?? ''} before`]} : tile;
  fill('tiles', tiles.map(current).map(({title, value, unit, remarks = []}) => html('section', {class: 'card'},
    html('h2', {}, title), html('p', {class: 'value'}, value, unit && html('small', {}, unit)), ...remarks.map(remark => quiet(remark)))));
}

/** @param {Figures} figures @param {string | undefined} command serves what a saved page lacks */
export function drawGroups({by: usual, groupings, groups, costs}, command) {
  const by = chosen('by') ?? usual;
  const section = Object.hasOwn(groups, by) ? groups[by] : undefined;
  fillSelect('by', groupings, by);
  fill('groups', section ? table(section) : [quiet(`This file has no figures for that grouping. This command serves them: ${command}`)]);
  show('costs-card', by === usual && costs);
  fill('costs', table(costs));
}

/** @param {Figures} figures */
export function drawTables({conversations, tables = []}) {
  show('conversations-card', conversations);
  fill('conversations', table(conversations));
  const halves = tables.filter(section => (section.head?.length ?? 0) <= 7);
  if (halves.length % 2) halves.pop();
  fill('tables', tables.map(section => html('section', {class: halves.includes(section) ? 'card' : 'card wide'}, ...table(section))));
}
