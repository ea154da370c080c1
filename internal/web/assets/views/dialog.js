// The dialog, which shows the request or the conversation that the address names.

import {freshLink, link} from 'address.js';
import {anchor, byId, html, list, nothing, quiet} from 'draw/dom.js';
import {fill} from 'draw/fill.js';
import {table} from 'draw/table.js';
import {phaseLegend, timelineBar, timelineChart} from 'draw/timeline.js';
import {idLinks, partsFigure} from 'views/incidents.js';

export const dialog = /** @type {HTMLDialogElement} */ (byId('dialog'));

/** @param {Sheet | undefined} sheet */
export function drawDialog(sheet) {
  if (!sheet) {
    dialog.close();
    byId('detail').replaceChildren();
    return;
  }
  if (!dialog.open) dialog.showModal();
  const {bar, curves, record} = sheet;
  const width = Math.max(byId('detail').clientWidth, 200);
  fill('detail-title', [sheet.title]);
  fill('detail', [
    sheet.missing && nothing(sheet.missing),
    sheet.origin && quiet(sheet.origin),
    html('section', {class: 'parts'}, ...partsFigure('Where its time went', sheet.parts), sheet.text && html('p', {}, sheet.text)),
    html('p', {class: 'links'}, bar && idLinks(sheet.culprits?.length === 1 ? 'Culprit' : 'Culprits', sheet.culprits, bar.from),
      ...(sheet.links ?? []).map(l => anchor(l.link.from ? freshLink(l.link) : link(l.link), l.words))),
    bar && html('section', {class: 'parts'}, html('h3', {}, 'Timeline'),
      curves ? timelineChart(width, bar, curves) : timelineBar(bar, bar.to - bar.from), phaseLegend([bar]), sheet.remark && quiet(sheet.remark)),
    list(sheet.sentences, ''),
    sheet.facts && html('dl', {}, ...sheet.facts.map(([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, value)))),
    ...table(sheet.table),
    record && html('div', {class: 'record'},
      html('details', {}, html('summary', {}, 'The record'), html('pre', {}, JSON.stringify(record, null, 2))),
      html('button', {type: 'button', 'data-copy': `${JSON.stringify(record)}\n`}, 'Copy')),
  ]);
}

/** @param {HTMLElement} button */
export async function copyRecord(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy ?? '');
    button.textContent = 'Copied';
  } catch {
    // A page that came over plain HTTP from another machine has no clipboard, but may still copy its selection.
    const details = /** @type {HTMLDetailsElement} */ (button.previousElementSibling);
    details.open = true;
    getSelection()?.selectAllChildren(/** @type {Element} */ (details.lastElementChild));
    button.textContent = document.execCommand('copy') ? 'Copied' : 'Selected';
  }
}
