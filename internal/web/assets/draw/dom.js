// Elements. Text only ever enters the page as a text node, so no name can become markup.

/** @typedef {Record<string, string | number>} Attributes */

/** @param {Element} element @param {Attributes} attributes @param {Child[]} children @returns {Element} */
export function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children @returns {Element} */
export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children @returns {Element} */
export const svg = (tag, attributes, ...children) => build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @param {string} id @returns {HTMLElement} */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} href @param {Child[]} children @returns {Element} */
export const anchor = (href, ...children) => html('a', {href}, ...children);

/** @param {Child[]} children @returns {Element} */
export const quiet = (...children) => html('p', {class: 'quiet'}, ...children);

/** @param {string} style @param {Alert} alert @param {Child[]} after @returns {Element} */
export const statement = (style, {headline, detail}, ...after) =>
  html('p', {class: style}, html('strong', {}, `${headline} `), detail && `${detail} `, ...after);

/** @param {string} words @returns {Element} */
export const nothing = words => html('p', {class: 'nothing'}, words);

/** @param {Piece[]} pieces @returns {Element} */
export const legend = pieces => html('span', {class: 'legend'}, ...pieces.map(({colour, label}) => label && html('span', {class: colour}, label)));

/** @param {string[] | undefined} sentences @param {string} style @returns {Child} */
export const list = (sentences, style) => !!sentences?.length && html('ul', {class: style}, ...sentences.map(s => html('li', {}, s)));

/** @param {Child[]} children @returns {Child[]} */
export const withCommas = children => children.flatMap((child, i) => i ? [', ', child] : [child]);
