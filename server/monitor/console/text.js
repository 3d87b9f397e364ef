// Figures, times and positions as text.

/** @import { Position } from "./shapes" */

/**
 * @template T
 * @param {T} value
 * @returns {value is NonNullable<T>}
 */
export const known = (value) => value !== null && value !== undefined;

/** @param {number} number */
export const amount = (number) =>
  number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

/** @param {number} seconds */
export function duration(seconds) {
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0 s";
  const [[unit, size], next] = UNITS.slice(first);
  const rest = next ? Math.floor((seconds % size) / next[1]) : 0;
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${next[0]}` : ""}`;
}

/** @param {number} number */
export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, number)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(number / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

/** @param {number} seconds Since 1970. */
export const moment = (seconds) => new Date(seconds * 1000).toLocaleString();

/** @param {number} seconds */
export const purgeText = (seconds) => (seconds === 0 ? "due or purged" : duration(seconds));

/** @param {Position | string | null} position */
export function place(position) {
  if (!position) return "none";
  if (typeof position === "string") return position;
  const where = position.file ? `${position.file}:${position.offset}` : position.gtids;
  return position.time ? `${where} (${moment(position.time)})` : `${where}`;
}

/** @param {unknown[]} parts Those that are false, empty or missing are left out. */
export const facts = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Quotes text as one word for a POSIX shell.
 * @param {string} word
 */
export const quote = (word) =>
  /^[\w.:,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
