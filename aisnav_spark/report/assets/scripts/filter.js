// The period and vessel types that narrow the map and the lists.
import { DAY_S, data, dataDays, getVesselType } from "./data.js";
import { formatDay, parseDay } from "./format.js";

export const FIRST_DAY = dataDays[0] ?? 0;
export const LAST_DAY = dataDays.at(-1) ?? 0;

export const filter = {
  firstDay: FIRST_DAY,
  lastDay: LAST_DAY,
  /** @type {number[]} Empty selects every type. */
  types: [],
  /** @type {string[]} Of events. Empty selects every kind. */
  kinds: [],
};

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export function onFilterChange(listener) {
  listeners.push(listener);
}

/** Limits the days to those of the data. @param {Partial<typeof filter>} changes */
export function setFilter(changes) {
  const previousQuery = formatFilterQuery();
  Object.assign(filter, changes);
  const days = [filter.firstDay, filter.lastDay].map((day) => Math.min(Math.max(day, FIRST_DAY), LAST_DAY));
  filter.firstDay = Math.min(...days);
  filter.lastDay = Math.max(...days);
  if (formatFilterQuery() !== previousQuery) for (const listener of listeners) listener();
}

export function hasPeriodFilter() {
  return filter.firstDay > FIRST_DAY || filter.lastDay < LAST_DAY;
}

export function hasFilter() {
  return hasPeriodFilter() || filter.types.length > 0;
}

/** Whether the page's filter or the report's own narrows the traffic. */
export function isFiltered() {
  return hasFilter() || data.summary.filter_description !== "";
}

/** Without a period, the range also covers the few reports from just outside the days with data. */
export function getTimeRange() {
  if (!hasPeriodFilter()) return { start: Number.NEGATIVE_INFINITY, end: Number.POSITIVE_INFINITY };
  return { start: filter.firstDay * DAY_S, end: (filter.lastDay + 1) * DAY_S };
}

/** @param {number} type */
export function matchesType(type) {
  return filter.types.length === 0 || filter.types.includes(type);
}

/** @param {number} day */
export function matchesDay(day) {
  return day >= filter.firstDay && day <= filter.lastDay;
}

/** @param {number} startTime @param {number} endTime */
export function overlapsPeriod(startTime, endTime) {
  const { start, end } = getTimeRange();
  return endTime >= start && startTime < end;
}

/** @param {TimeRange & {vessel_id: string}} row */
export function matchesRow(row) {
  return overlapsPeriod(row.start_time, row.end_time) && matchesType(getVesselType(row.vessel_id));
}

/** An encounter matches by the type of either vessel. @param {WatchEvent} event */
export function matchesEvent(event) {
  const matchesOther = !!event.other_vessel_id && matchesType(getVesselType(event.other_vessel_id));
  return matchesRow(event) || (matchesOther && overlapsPeriod(event.start_time, event.end_time));
}

/** @param {WatchEvent} event */
export function matchesKind(event) {
  return filter.kinds.length === 0 || filter.kinds.includes(event.kind);
}

/** @param {DailyCounts} feature */
export function listDailyCounts(feature, sumName = "count") {
  const rows = feature[`daily_${sumName}`].map((value, index) => {
    return { day: feature.daily_day[index], type: feature.daily_type[index], value };
  });
  return rows.filter(({ day, type }) => matchesDay(day) && matchesType(type));
}

/** @param {DailyCounts} feature */
export function sumCounts(feature, sumName = "count") {
  const { daily_day, daily_type } = feature;
  const addValue = (/** @type {number} */ total, /** @type {number} */ value, /** @type {number} */ index) =>
    matchesDay(daily_day[index]) && matchesType(daily_type[index]) ? total + value : total;
  return feature[`daily_${sumName}`].reduce(addValue, 0);
}

/** With a filter, omits the features that have no traffic. @template {DailyCounts} Item @param {Item[]} features */
export function selectFeatures(features) {
  return isFiltered() ? features.filter((feature) => sumCounts(feature) > 0) : features;
}

/** Returns the mean for each day with data in the period. @param {number} count */
export function toDailyMean(count) {
  return count / Math.max(dataDays.filter(matchesDay).length, 1);
}

export function formatFilterQuery() {
  const parameters = [
    hasPeriodFilter() && `from=${formatDay(filter.firstDay)}&to=${formatDay(filter.lastDay)}`,
    filter.types.length > 0 && `types=${filter.types.map((type) => data.type_labels[type])}`,
    filter.kinds.length > 0 && `kinds=${filter.kinds}`,
  ];
  return parameters.filter(Boolean).join("&");
}

/** Returns the filter that a URL's query gives, and the parts of it that are not valid. @param {string} query */
export function parseFilterQuery(query) {
  /** @type {typeof filter} */
  const values = { firstDay: FIRST_DAY, lastDay: LAST_DAY, types: [], kinds: [] };
  const invalidParts = [];
  for (const [name, text] of new URLSearchParams(query)) {
    const words = text.split(",");
    const types = words.map((word) => data.type_labels.indexOf(word));
    const day = parseDay(text);
    const hasTypes = types.every((type) => data.vessels.some((vessel) => vessel.type === type));
    if (name === "from" && day <= LAST_DAY) values.firstDay = day;
    else if (name === "to" && day >= FIRST_DAY) values.lastDay = day;
    else if (name === "types" && hasTypes) values.types = types;
    else if (name === "kinds" && words.every((word) => data.events.some(({ kind }) => kind === word)))
      values.kinds = words;
    else invalidParts.push(`${name}=${text}`);
  }
  return { values, invalidParts };
}
