// Values as text. Times are UTC.
import { format, utcFormat } from "./vendor/libraries.js";

const DAY_MS = 86_400_000;

export const formatNumber = format(",.0f");

/** Keeps two or three significant digits of a value of any size. @param {number} value */
export function formatQuantity(value) {
  return Math.abs(value) >= 10 ? formatNumber(value) : format(".2~r")(value);
}

/** @param {number} count @param {string} noun */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
}

/** @param {number} metres */
export function formatDistance(metres) {
  return metres < 1000 ? `${formatNumber(metres)} m` : `${formatQuantity(metres / 1000)} km`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 72 * 3600 ? `${formatQuantity(seconds / 3600)} h` : `${formatQuantity(seconds / 86_400)} days`;
}

/** @param {number} day */
export function toDate(day) {
  return new Date(day * DAY_MS);
}

/** Returns NaN for text that is no ISO date. @param {string} text */
export function parseDay(text) {
  return /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) / DAY_MS : Number.NaN;
}

/** @param {number} day */
export function formatDay(day) {
  return utcFormat("%Y-%m-%d")(toDate(day));
}

/** @param {number} firstDay @param {number} lastDay */
export function formatDays(firstDay, lastDay) {
  return firstDay === lastDay ? formatDay(firstDay) : `${formatDay(firstDay)} to ${formatDay(lastDay)}`;
}

/** @param {number} time */
export function formatTime(time, pattern = "%Y-%m-%d %H:%M") {
  return utcFormat(pattern)(new Date(1000 * time));
}

/** @param {number} time */
export function formatClock(time) {
  return formatTime(time, "%H:%M");
}

/** @param {number} start @param {number} end */
export function formatTimeRange(start, end) {
  const isOneDay = formatTime(start, "%x") === formatTime(end, "%x");
  return `${formatTime(start)} to ${isOneDay ? formatClock(end) : formatTime(end)}`;
}

/** @param {string} snakeCaseName */
export function formatIdentifier(snakeCaseName) {
  return snakeCaseName.replaceAll("_", " ").replace(/\bid\b/, "ID");
}

/** @param {(string | false | null | undefined)[]} parts */
export function joinParts(...parts) {
  return parts.filter(Boolean).join(" · ");
}
