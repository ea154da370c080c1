// The shapes that package web sends, and those that the scripts share. Only the type checker reads this file.
// Moments are milliseconds since 1970. A colour is a class of style/charts.css.

/**
 * @typedef {Node | string | false | undefined} Child
 * @typedef {Record<string, string | undefined>} Choices of the address
 * @typedef {{from: number, to: number}} Period
 * @typedef {'ms' | 'count' | 'times' | 'share'} Unit
 * @typedef {{from: number, to: number, log?: boolean, label: (v: number) => string, ticks?: (room: number) => number[]}} Axis
 * @typedef {{root: Element, x: (v: number) => number, y: (v: number) => number, top: number, bottom: number}} Frame
 * @typedef {(question: string, choices: string[][], signal: AbortSignal) => Promise<any>} Source
 */

/**
 * From package present.
 * @typedef {{words: string, link: Choices}} Link
 * @typedef {{colour: string, label?: string, size?: number}} Piece
 * @typedef {{cells: string[], n?: number, link?: Choices, bad?: boolean, bars?: Record<number, Piece[]>}} Row
 * @typedef {{title?: string, head?: string[], rows?: Row[], prose?: boolean, styles?: string[], key?: Piece[], text?: string, notes?: string[]}} Section
 * @typedef {{title: string, value: string, unit?: string, remarks?: string[]}} Tile
 * @typedef {{headline: string, detail?: string, link?: Choices}} Alert
 * @typedef {Period & {
 *   cause: string, name: string, when: string, upstream?: string, text: string, remedy?: string, cost: string,
 *   culprits?: string[], victims?: string[], link: Choices, trial?: string, trial_link?: Choices,
 * }} Incident
 * @typedef {{title: string, remark: string, unit: Unit, otherwise?: string}} Panel
 * @typedef {{name?: string, colour: string, form: 'area' | 'dots' | 'bars', values: (number | null)[]}} Trace
 * @typedef {Panel & {traces?: Trace[]}} TimeChart
 * @typedef {Panel & {edges: number[], counts: number[], log?: boolean, marks?: Record<string, number>}} Histogram
 * @typedef {Panel & {across: Unit, diagonal?: boolean, proportional?: boolean}} Scatter
 * @typedef {{n: number, upstream: string, ending: string, places: ([x: number, y: number] | null)[]}} Dot with a place in each scatter
 * @typedef {[colour: string, from: number, to: number]} Phase in milliseconds from its request's start; a later one covers an earlier
 * @typedef {Period & {n: number, id?: string, upstream: string, title: string, phases: Phase[], failed?: boolean, pale?: boolean}} Bar
 * @typedef {Bar & {name: string, figures: string}} Strip
 * @typedef {{
 *   title: string, missing?: string, origin?: string, parts?: Piece[], text?: string, culprits?: string[],
 *   links?: Link[], bar?: Bar, curves?: [ms: number, tokens: number][][], remark?: string, sentences?: string[],
 *   facts?: [name: string, value: string][], table?: Section, record?: object,
 * }} Sheet
 * @typedef {{name: string, recorded: number, value: number, low: number, high: number}} Pair
 * @typedef {{name: string, colour: string, points: [x: number, y: number][]}} Curve
 * @typedef {Panel & {pairs?: Pair[], across?: Unit, curves?: Curve[]}} PlanChart
 * @typedef {{
 *   problem?: string, subject?: string, opening?: Alert[], evidence?: Section[], warnings?: Alert[], sections?: Section[],
 *   charts?: PlanChart[], curve?: string, stacked?: string, remark?: string, links?: Link[],
 * }} Illustrated
 */

/**
 * From package web.
 * @typedef {{
 *   by: string, groupings: string[][], filters?: [name: string, value: string, words: string][],
 *   tiles: Tile[], alerts?: Alert[], problems?: Incident[], incidents?: Incident[], no_incident?: string, limits?: string[], parts?: Piece[], groups: Record<string, Section | undefined>,
 *   edges?: number[], charts: TimeChart[], histograms: Histogram[], scatters: Scatter[], slowest: Record<string, Strip[]>,
 *   costs?: Section, conversations?: Section, tables?: Section[],
 * }} Figures
 * @typedef {Partial<Period> & {remark?: string, bars?: Bar[]}} Clock
 * @typedef {{
 *   edition?: string, subject?: string, period?: Partial<Period>, result?: Illustrated, problem?: string, command?: string,
 *   figures?: Figures, clock?: Clock, list?: List, dots?: Dot[], dotted?: string, partial?: string,
 * }} View
 * @typedef {{table?: Section, troubles?: string[], words?: string, more?: boolean}} List
 * @typedef {{
 *   run: string, now: number, changed: boolean, empty?: {command: string, hint: string}, idle?: Tile,
 *   wrong?: Alert[], missed?: string[], kept?: {words: string, links: Link[]},
 *   in_flight: number, shown?: string, flights?: Strip[],
 * }} Present
 * @typedef {{
 *   bar: Bar, row: Row, dot?: Dot, sheet: Sheet, ids?: string[], values: Record<string, string>, troubles?: string[], text: string,
 * }} Held
 * @typedef {{
 *   command: string[], since?: string, until?: string, by?: string, partial?: string, result?: Illustrated,
 *   views: {choices: Choices, implied: Choices, view: View}[], list: {table: Section, troubles?: string[]}, listed: number,
 *   requests: Held[], conversations: Record<string, Sheet>,
 * }} Saved
 */
