// All that the reader has chosen is in the address, after the #. So every view has a link, and Back works.

/** These choose what the dialog shows. */
export const OPENING = ['request', 'id', 'at', 'conversation'];

/** These choose among the requests of the list. */
export const LISTING = ['show', 'search', 'listed'];

/** These ask what a change would do, and have the names of plan's flags. */
export const PLANNING = ['load', 'replicas', 'slots', 'step-tokens', 'chunk-tokens', 'cache-tokens', 'slo', 'min-goodput'];

/** @returns {URLSearchParams} */
const address = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name @returns {string | undefined} */
export function chosen(name) {
  const value = address().get(name) || undefined;
  return name === 'from' || name === 'to' ? value?.replace(/ (?=\d\d:\d\d$)/, '+') : value; // in a URL, an offset's + reads as a space
}

/** @param {string[]} names @returns {[name: string, value: string][]} */
export const chosenOf = names => names.flatMap(name => {
  const value = chosen(name);
  return value === undefined ? [] : [[name, value]];
});

/** @returns {string[]} the names of the chosen filters */
export const filterNames = () => [...address().keys()].filter(name => /^(upstream$|model$|api$|label\.|tag\.)/.test(name)).sort();

/** @returns {string[]} the names of all that can narrow the page */
export const narrowingNames = () => ['from', 'to', ...filterNames()];

/** The link to this page with some choices changed. An empty one is removed. @param {Choices} changes @returns {string} */
export function link(changes) {
  const choices = address();
  for (const name of [...OPENING, 'view', 'all']) choices.delete(name);
  for (const [name, value] of Object.entries(changes)) {
    if (value) choices.set(name, value);
    else choices.delete(name);
  }
  return `#${String(choices).replaceAll('%3A', ':') || 'all'}`; // a bare # would scroll to the top
}

/** The link to the page narrowed by these choices alone. @param {Choices} choices @returns {string} */
export const freshLink = choices => link({...Object.fromEntries([...narrowingNames(), 'by'].map(name => [name, ''])), ...choices});

/** @param {Choices} changes */
export function go(changes) {
  location.hash = link(changes);
}

/** @param {Period} period @returns {Choices} */
export const periodChoices = ({from, to}) => ({from: new Date(Math.floor(from)).toISOString(), to: new Date(Math.ceil(to)).toISOString()});
