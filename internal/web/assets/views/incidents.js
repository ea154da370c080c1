// The problems, the costliest first, and where the time went.

import {chosen, freshLink, link} from 'address.js';
import {stackedBar} from 'draw/charts.js';
import {anchor, html, legend, quiet, withCommas} from 'draw/dom.js';
import {fill} from 'draw/fill.js';

/** @param {Incident[]} incidents @returns {Incident[]} */
export const listedOf = incidents => chosen('incidents') === 'all' ? incidents : incidents.slice(0, 5);

/** @param {string} noun @param {string[] | undefined} ids @param {number} at a moment near these requests @returns {Child} */
export const idLinks = (noun, ids, at) =>
  ids && html('span', {}, `${noun}: `, ...withCommas(ids.map(id => anchor(link({id, at: String(Math.round(at))}), id))));

/** @param {string} title @param {Piece[] | undefined} parts @returns {Child[]} */
export const partsFigure = (title, parts) => parts ? [html('h3', {}, title), stackedBar(parts), legend(parts)] : [];

/** @param {Figures} figures */
export function drawIncidents({problems = [], no_incident: none, limits, parts}) {
  const listed = listedOf(problems);
  fill('incidents', [
    ...listed.map(incidentLine),
    none && html('p', {}, none),
    listed.length < problems.length && html('p', {class: 'links'}, anchor(link({incidents: 'all'}), `Show ${problems.length - listed.length} more`)),
    limits && quiet(limits.join(' ')),
  ]);
  fill('parts', partsFigure('Where the time went', parts));
}

/** @param {Incident} incident @returns {Element} */
function incidentLine(incident) {
  const href = freshLink({...incident.link, view: 'why'});
  return html('article', {class: `incident ${incident.cause}`},
    html('div', {}, html('a', {class: 'cause', href}, incident.name), quiet(incident.when), quiet(incident.upstream)),
    html('div', {},
      html('p', {}, incident.text),
      incident.remedy && quiet(incident.remedy),
      incident.trial && quiet(`Predicted: ${incident.trial} `, incident.trial_link && anchor(link(incident.trial_link), 'Draw it')),
      html('p', {class: 'links'}, anchor(href, incident.cost),
        idLinks(incident.culprits?.length === 1 ? 'Culprit' : 'Culprits', incident.culprits, incident.from),
        idLinks('Hit hardest', incident.victims, incident.from))));
}
