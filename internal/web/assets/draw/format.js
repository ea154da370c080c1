// The labels of axes and of the points on them. Every other figure comes from tokwire as text.

const threeDigits = new Intl.NumberFormat('en-US', {maximumSignificantDigits: 3});
const wholeNumber = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});
const compactNumber = new Intl.NumberFormat('en-US', {notation: 'compact', maximumSignificantDigits: 3});

/** @param {number} v @returns {string} */
export const number = v => (Math.abs(v) >= 100 ? wholeNumber : threeDigits).format(v);

/** @param {number} ms @returns {string} */
export function time(ms) {
  if (ms >= 1e6) return ms < 1e7 ? `${number(ms / 60e3)} min` : `${number(ms / 3600e3)} h`;
  return ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`;
}

/** @type {Record<Unit, (v: number) => string>} */
export const labels = {
  ms: time,
  count: v => v >= 10000 ? compactNumber.format(v) : number(v),
  times: v => `${number(v)}×`,
  share: v => `${number(v * 100)}%`,
};

/** @param {number} epochMs @returns {string} */
export const clock = epochMs => new Date(epochMs).toISOString().slice(-13, -5);

/** @param {number} epochMs @returns {string} */
export const day = epochMs => new Date(epochMs).toISOString().split('T')[0];

/** Joins what is known. @param {(string | false | undefined)[]} parts @param {string} separator @returns {string} */
export const joined = (parts, separator = ' · ') => parts.filter(Boolean).join(separator);

/** Either end may be open. @param {Partial<Period>} period @returns {string} */
export function periodWords({from, to}) {
  if (from === undefined) return to === undefined ? '' : `before ${day(to)} ${clock(to)}`;
  if (to === undefined) return `since ${day(from)} ${clock(from)}`;
  return `${day(from)} ${clock(from)} to ${joined([day(from) !== day(to) && day(to), clock(to)], ' ')}`;
}
