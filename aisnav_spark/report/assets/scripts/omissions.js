// Statements of what the page leaves out to stay small, and of filters that do not apply.
import { data } from "./data.js";
import { createNotice } from "./elements.js";
import { hasFilter } from "./filter.js";
import { formatDay, formatNumber } from "./format.js";

/** @type {Record<LimitedTable, string>} Which rows the page has, if it cannot have all. */
export const SELECTION_RULES = {
  vessels: "vessels: those with tracks or events, and then those with most sails",
  sails: "sails, the latest",
  routes: "routes, the busiest",
  outliers: "outliers, those that deviate most",
  lanes: "lanes, the busiest",
  ports: "ports, the busiest",
  connections: "pairs of ports, the busiest",
  harbours: "harbours, the busiest",
  calls: "calls, the latest",
  zones: "zones, the busiest",
  zone_events: "crossings and stays, the latest",
  events: "events, those with the highest scores",
};

/** @param {LimitedTable} name */
export function createOmissionNotice(name) {
  const total = data.summary.totals[name];
  const count = data[name].length;
  const text = `This page holds ${formatNumber(count)} of ${formatNumber(total)} ${SELECTION_RULES[name]}.`;
  return createNotice(count < total && text);
}

/** Returns nothing if the page has every track. */
export function describeTrackOmission() {
  const { first_day, has_all_vessels } = data.tracks;
  if (first_day === null) return "";
  return `This page has ${has_all_vessels ? "tracks" : "only some vessels' tracks,"} from ${formatDay(first_day)} on.`;
}

/** @param {string} [vesselId] */
export function createTrackNotice(vesselId) {
  const options = vesselId && /^[\w.-]+$/.test(vesselId) ? `--vessel ${vesselId}` : "--start DATE --end DATE";
  const omission = describeTrackOmission();
  return createNotice(omission && `${omission} For more, run: aisnav report ${options}`);
}

/** @param {string} subject What is of all traffic, as the start of a sentence that continues with "of all". */
export function createUnfilteredNotice(subject, isWholeLake = true) {
  const isFiltered = hasFilter() || (isWholeLake && data.summary.filter_description);
  return createNotice(isFiltered && `${subject} of all days and vessel types. The filter does not apply.`);
}
