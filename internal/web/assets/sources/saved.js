// The source of a saved page. It has ready figures for some choices, and picks among the requests that it holds for any.

import {chosen, chosenOf, filterNames, narrowingNames} from 'address.js';
import {number} from 'draw/format.js';

/** @param {string} packed JSON, in gzip, in base64 @returns {Promise<Source>} */
export async function openSaved(packed) {
  const bytes = Uint8Array.from(atob(packed), letter => letter.charCodeAt(0));
  /** @type {Saved} */
  const file = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
  const plan = () => ({problem: `A saved page cannot play the traffic. This command serves a page that can: ${command(file)}`});
  /** @type {Record<string, (file: Saved) => object>} */
  const answers = {view, list, sheet, plan};
  return async question => answers[question](file);
}

/** @returns {Partial<Period>} */
const chosenPeriod = () => Object.fromEntries(chosenOf(['from', 'to']).map(([end, text]) => [end, Date.parse(text)]));

/** @param {Held} r @param {Partial<Period>} period @returns {boolean} */
const openIn = ({bar}, {from = -Infinity, to = Infinity}) => bar.from < to && from <= bar.to;

/** @param {Held} r @returns {boolean} */
const passesFilters = r => chosenOf(filterNames()).every(([name, value]) => (r.values[name] ?? 'none') === value);

/** @param {Saved} file @returns {Held[]} */
function chosenRequests(file) {
  const period = chosenPeriod();
  return file.requests.filter(r => openIn(r, period) && passesFilters(r));
}

/** The command that answers what this file cannot. @param {Saved} file @returns {string} */
function command(file) {
  /** @param {string} word @returns {string} */
  const quoted = word => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  /** @param {string} facets @returns {string} */
  const bare = facets => facets.replace(/(^|,)(label|tag)\./g, '$1');
  const flags = Object.entries({'--since': chosen('from') ?? file.since, '--until': chosen('to') ?? file.until, '--by': bare(chosen('by') ?? file.by ?? '')});
  const filters = chosenOf(filterNames()).map(([name, value]) => ['--where', `${bare(name)}=${value}`]);
  return [...file.command, ...flags.filter(([, value]) => value).flat(), ...filters.flat()].map(word => quoted(String(word))).join(' ');
}

/** @param {Saved} file @returns {View} */
function view(file) {
  const period = chosenPeriod();
  if (Object.values(period).some(Number.isNaN)) return {problem: 'A saved page reads from and to only in RFC 3339.', command: command(file)};
  // A filter that all of a view's requests pass, such as its only model, changes nothing.
  const ready = file.views.find(({choices, implied}) =>
    chosenOf(narrowingNames()).every(([name, value]) => (choices[name] ?? implied[name]) === value) &&
    Object.entries(choices).every(([name, value]) => (chosen(name) ?? file.views[0].implied[name]) === value));
  const requests = chosenRequests(file);
  const clock = ready?.view.clock ?? {from: requests[0]?.bar.from, to: Math.max(...requests.map(r => r.bar.to)), ...period};
  const upstreams = new Set(requests.map(r => r.bar.upstream));
  const bars = file.requests.filter(r => upstreams.has(r.bar.upstream) && openIn(r, clock)).map(r => ({...r.bar, pale: !passesFilters(r)}));
  return {
    ...ready?.view ?? {problem: 'This file has no figures for that choice.'},
    subject: ready?.view.subject ?? file.views[0].view.subject,
    command: command(file), result: file.result, period, partial: file.partial, dotted: file.partial,
    clock: {...clock, bars}, list: list(file),
    dots: requests.flatMap(r => r.dot && r.bar.from >= (period.from ?? 0) ? [r.dot] : []),
  };
}

/** @param {Saved} file @returns {List} */
function list(file) {
  const trouble = chosen('show');
  const words = (chosen('search') ?? '').toLowerCase().split(/\s+/);
  const matching = chosenRequests(file).filter(r => (!trouble || r.troubles?.includes(trouble)) && words.every(word => r.text.includes(word)));
  const rows = matching.slice(0, Number(chosen('listed')) || file.listed).map(r => r.row);
  const shown = `${number(rows.length)} of ${number(matching.length)} shown.`;
  return {
    table: {...file.list.table, rows}, troubles: file.list.troubles, more: rows.length < matching.length,
    words: file.partial ? `${shown} ${file.partial} For the rest: ${command(file)}` : shown,
  };
}

/** Clients may repeat an id, so of several requests this takes the nearest in time. @param {Saved} file @returns {Sheet} */
function sheet(file) {
  const [id, at] = [chosen('id'), Number(chosen('at') ?? 0)];
  /** @param {Held} r @returns {number} */
  const distance = ({bar}) => Math.max(bar.from - at, at - bar.to);
  const named = file.requests.filter(r => id ? r.ids?.includes(id) : String(r.bar.n) === chosen('request'));
  const found = named.sort((a, b) => distance(a) - distance(b))[0]?.sheet ?? new Map(Object.entries(file.conversations)).get(chosen('conversation') ?? '');
  return found ?? {title: 'Not in this file', missing: `This file does not hold that. All the records have a page at: ${command(file)}`};
}
