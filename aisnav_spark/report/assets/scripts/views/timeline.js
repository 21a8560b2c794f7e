// A vessel's timeline: its sails, stays, calls, zone crossings and events, by day.
import { buildDayScale, createChart, createChartLegend, getBarEnd } from "../charts.js";
import { COLOURS, getEventColour } from "../colours.js";
import { DAY_S, data, getHarbourName, sailsByVessel, toDay, zonesById } from "../data.js";
import { createElement, createItem, formatHref } from "../elements.js";
import * as text from "../format.js";
import { describePlace, measureDistance } from "../geography.js";
import { createGroup } from "../lists.js";
import { getPosition, linesByVessel, times } from "../tracks.js";
import { dot, group, range, rect, sort, sum } from "../vendor/libraries.js";
import { describeCall, describeSail } from "./items.js";
import { describeZoneEvent } from "./zones.js";

const { formatClock, formatCount, formatDay, formatDistance, formatDuration, formatTime, joinParts, toDate } = text;
const MIN_LISTED_STAY_S = 300; // a shorter one is the step between a sail and a hole in reception
const MAX_STATIONARY_M = 1000;
const MOVE_COLOUR = "#b5dcf3";
const MAX_UNGROUPED_DAYS = 31;

/**
 * @typedef {object} Entry
 * @property {"sail" | "stay" | "move" | "call" | "zone" | "event"} kind
 * @property {number} start
 * @property {number} end
 * @property {string} colour
 * @property {() => {title: string, subtitle: string, href?: string}} describe
 * @property {Position} [position] Where a stay or a sail ends.
 * @property {number} [distanceM]
 */

/** Returns the parts of a vessel's lines that are in none of its sails. @param {string} vesselId @returns {Entry[]} */
export function findStays(vesselId) {
  const sails = sort(sailsByVessel.get(vesselId) ?? [], (sail) => sail.first_vertex);
  return (linesByVessel.get(vesselId) ?? []).flatMap(({ first, last }) => {
    const lineSails = sails.filter((sail) => sail.last_vertex >= first && sail.first_vertex <= last);
    const starts = [first, ...lineSails.map((sail) => sail.last_vertex)];
    const ends = [...lineSails.map((sail) => sail.first_vertex), last];
    const isListed = (/** @type {number} */ index) =>
      lineSails.length === 0 ||
      (ends[index] > starts[index] && times[ends[index]] - times[starts[index]] >= MIN_LISTED_STAY_S);
    return range(starts.length)
      .filter(isListed)
      .map((index) => createStay(starts[index], ends[index]));
  });
}

/** @param {number} firstVertex @param {number} lastVertex @returns {Entry} */
function createStay(firstVertex, lastVertex) {
  const [start, end, position] = [times[firstVertex], times[lastVertex], getPosition(lastVertex)];
  const distanceM = measureDistance(getPosition(firstVertex), position);
  const describe = () => {
    const title =
      start === end ? "One report" : distanceM < MAX_STATIONARY_M ? "Stationary" : `Moved ${formatDistance(distanceM)}`;
    return { title, subtitle: joinParts(describePlace(position), start < end && formatDuration(end - start)) };
  };
  return {
    kind: distanceM < MAX_STATIONARY_M ? "stay" : "move",
    start,
    end,
    position,
    colour: COLOURS.still,
    describe,
  };
}

/** Returns the entries in order of time. @param {string} vesselId */
export function buildTimeline(vesselId) {
  const isOfVessel = (/** @type {{vessel_id: string}} */ row) => row.vessel_id === vesselId;
  /** @type {Entry[]} */
  const entries = findStays(vesselId);
  for (const sail of sailsByVessel.get(vesselId) ?? []) {
    const position = getPosition(sail.last_vertex);
    const describe = () => {
      const subtitle = `${describeSail(sail)}, ending ${describePlace(position)}`;
      return { title: "Sail", subtitle, href: formatHref("sails", sail.sail_id) };
    };
    entries.push({
      kind: "sail",
      start: sail.start_time,
      end: sail.end_time,
      colour: COLOURS.selection,
      position,
      distanceM: sail.distance_m,
      describe,
    });
  }
  for (const call of data.calls.filter(isOfVessel)) {
    const describe = () => ({
      title: `Call at ${getHarbourName(call.harbour_id)}`,
      subtitle: describeCall(call),
      href: formatHref("harbours", call.harbour_id),
    });
    entries.push({ kind: "call", start: call.arrival_time, end: call.departure_time, colour: COLOURS.text, describe });
  }
  for (const event of data.zone_events.filter(isOfVessel)) {
    const title = zonesById.get(event.zone_id)?.name ?? "Zone";
    const describe = () => ({ title, subtitle: describeZoneEvent(event), href: formatHref("zones", event.zone_id) });
    entries.push({ kind: "zone", start: event.entry_time, end: event.exit_time, colour: COLOURS.zone, describe });
  }
  for (const event of data.events.filter((event) => isOfVessel(event) || event.other_vessel_id === vesselId)) {
    const title = `Event: ${text.formatIdentifier(event.kind)}`;
    const describe = () => ({ title, subtitle: event.explanation, href: formatHref("watch", event.anomaly_id) });
    entries.push({
      kind: "event",
      start: event.start_time,
      end: event.end_time,
      colour: getEventColour(event.kind),
      describe,
    });
  }
  return sort(entries, (entry) => entry.start);
}

/** Returns the entries that overlap each day that has any, in order of day. @param {Entry[]} entries @param {(day: number) => boolean} isDayShown */
export function groupByDay(entries, isDayShown) {
  const pairs = entries.flatMap((entry) =>
    range(toDay(entry.start), toDay(entry.end) + 1)
      .filter(isDayShown)
      .map((day) => ({ day, entry })),
  );
  const groups = group(
    sort(pairs, ({ day }) => day),
    ({ day }) => day,
  );
  return [...groups].map(([day, dayPairs]) => ({ day, entries: dayPairs.map(({ entry }) => entry) }));
}

/** @typedef {ReturnType<typeof groupByDay>[number]} Day */

/** @param {Day} day */
export function createDayEntries({ day, entries }) {
  const formatBound = (/** @type {number} */ time) =>
    toDay(time) === day ? formatClock(time) : formatTime(time, "%-d %b %H:%M");
  return entries.map(({ start, end, colour, describe }) => {
    const { title, subtitle, href } = describe();
    const period = start === end ? formatBound(start) : `${formatBound(start)}–${formatBound(end)}`;
    return createItem({ href, colour, subtitle, title: `${period} ${title}` });
  });
}

/** A sail counts on the day on which it begins. @param {Day[]} days */
function describeDays(days) {
  const entries = days.flatMap(({ day, entries }) => entries.filter((entry) => toDay(entry.start) === day));
  const sails = entries.filter((entry) => entry.kind === "sail");
  const eventCount = entries.filter((entry) => entry.kind === "event").length;
  const sailText = `${formatCount(sails.length, "sail")}, ${formatDistance(sum(sails, (sail) => sail.distanceM))}`;
  return joinParts(sails.length > 0 && sailText, eventCount > 0 && formatCount(eventCount, "event"));
}

/** @param {Day} day */
export function describeDay(day) {
  const last = day.entries.findLast((entry) => entry.position);
  const hasMoved = day.entries.some((entry) => entry.kind === "sail" || entry.kind === "move");
  const isUnderWay = last?.kind === "sail" && toDay(last.end) > day.day;
  const place = isUnderWay
    ? "under way at midnight"
    : last?.position && `${hasMoved ? "last" : "stayed"} ${describePlace(last.position)}`;
  return joinParts(describeDays([day]), place || day.entries[0].describe().title);
}

/** @param {string} title @param {string} subtitle */
function createSummary(title, subtitle) {
  return [createElement("strong", {}, title), createElement("span", {}, subtitle)];
}

/** @param {string} vesselId @param {Day[]} days */
export function createDayGroups(vesselId, days) {
  const createDayGroup = (/** @type {Day} */ day, /** @type {number} */ index) => {
    const href = formatHref("vessels", vesselId, formatDay(day.day));
    const createContent = () => [
      createElement("a", { className: "action", href }, "Show this day on the map"),
      createDayEntries(day),
    ];
    return createGroup(
      createSummary(formatTime(day.day * DAY_S, "%a %Y-%m-%d"), describeDay(day)),
      createContent,
      index === 0 && days.length <= MAX_UNGROUPED_DAYS,
    );
  };
  if (days.length <= MAX_UNGROUPED_DAYS) return days.map(createDayGroup);
  return [...group(days, ({ day }) => formatTime(day * DAY_S, "%B %Y"))].map(([month, monthDays]) => {
    const summary = createSummary(
      month,
      joinParts(`${formatCount(monthDays.length, "day")} with reports`, describeDays(monthDays)),
    );
    return createGroup(summary, () => monthDays.map(createDayGroup));
  });
}

/** Draws a column for each day. A blank is a time without reports. @param {Day[]} days */
export function createTimelineChart(days) {
  const cells = days.flatMap(({ day, entries }) =>
    entries.map(({ kind, start, end, colour }) => {
      const [startHour, endHour] = [start, end].map((time) => Math.min(Math.max((time - day * DAY_S) / 3600, 0), 24));
      return {
        kind,
        colour,
        day,
        startHour,
        endHour: Math.max(endHour, startHour + 0.15),
        isFirstDay: toDay(start) === day,
      };
    }),
  );
  const [firstDay, lastDay] = [days[0].day, days[days.length - 1].day];
  const createColumns = (/** @type {string} */ kind, /** @type {string} */ fill) =>
    rect(
      cells.filter((cell) => cell.kind === kind),
      {
        x1: (cell) => toDate(cell.day),
        x2: (cell) => getBarEnd(cell.day, lastDay - firstDay),
        y1: "startHour",
        y2: "endHour",
        fill,
      },
    );
  const events = cells.filter((cell) => cell.kind === "event" && cell.isFirstDay);
  const chart = createChart("Timeline", {
    height: 170,
    x: buildDayScale(firstDay, lastDay),
    y: { domain: [24, 0], ticks: [0, 6, 12, 18, 24], label: "Hour, UTC", labelArrow: "none", grid: true },
    marks: [
      createColumns("stay", COLOURS.still),
      createColumns("move", MOVE_COLOUR),
      createColumns("call", COLOURS.label),
      createColumns("sail", COLOURS.corridor),
      dot(events, {
        x: (cell) => toDate(cell.day + 0.45),
        y: "startHour",
        r: 4,
        fill: COLOURS.outlier,
        stroke: "#fff",
      }),
    ],
  });
  /** @type {[string, LegendEntry][]} */
  const entries = [
    ["sail", { label: "sailing", colour: COLOURS.corridor, shape: "area" }],
    ["call", { label: "in harbour", colour: COLOURS.label, shape: "area" }],
    ["stay", { label: "stationary", colour: COLOURS.still, shape: "area" }],
    ["move", { label: "other movement", colour: MOVE_COLOUR, shape: "area" }],
    ["event", { label: "event", colour: COLOURS.outlier, shape: "dot" }],
  ];
  return [
    chart,
    createChartLegend(entries.filter(([kind]) => cells.some((cell) => cell.kind === kind)).map(([, entry]) => entry)),
  ];
}
