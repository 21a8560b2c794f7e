import { COLOURS } from "../colours.js";
import { DAY_S, data, getVesselName, sailsByVessel, vesselsById } from "../data.js";
import {
  createElement,
  createFacts,
  createNote,
  createNotice,
  createSection,
  createTitle,
  formatHref,
} from "../elements.js";
import { getTimeRange, hasPeriodFilter, matchesDay, matchesRow, matchesType, overlapsPeriod } from "../filter.js";
import { formatClock, formatDay, parseDay } from "../format.js";
import { createPagedList, createSortedList } from "../lists.js";
import { createDirectionArrows, createDot, createLabel, createLine } from "../map/features.js";
import { createOmissionNotice, createTrackNotice, describeTrackOmission } from "../omissions.js";
import { getVesselPaths, interpolatePosition, linesByVessel, overlapsTime } from "../tracks.js";
import { range } from "../vendor/libraries.js";
import { createEventItem, createListTitle, createVesselItem, describeVessel } from "./items.js";
import * as timeline from "./timeline.js";

const LAST_SORT_KEY = "\uffff"; // sorts after every name
const FIRST_EVENT_COUNT = 3;

/** With a period, a vessel needs a track in it. */
export function selectVessels() {
  const { start, end } = getTimeRange();
  const hasTrack = (/** @type {Vessel} */ { vessel_id }) =>
    linesByVessel.get(vessel_id)?.some((line) => overlapsTime(line, start, end));
  return data.vessels.filter((vessel) => matchesType(vessel.type) && (!hasPeriodFilter() || hasTrack(vessel)));
}

/** @param {string} vesselId @param {number} start @param {number} end @returns {Omit<Scene, "content">} */
function drawTrack(vesselId, start, end) {
  const paths = getVesselPaths(vesselId, start, end);
  const stays = timeline
    .findStays(vesselId)
    .filter((stay) => stay.kind === "stay" && stay.end >= start && stay.start < end);
  /** @type {LegendEntry[]} */
  const legend = paths.length > 0 ? [{ label: "this vessel", colour: COLOURS.selection, shape: "line" }] : [];
  if (stays.length > 0) legend.push({ label: "stationary", colour: COLOURS.corridor, shape: "dot" });
  const dots = stays.map((stay) => createDot(stay.position ?? [], { colour: COLOURS.corridor, radius: 4.5 }));
  return {
    layers: ["density"],
    selection: [createLine(paths, { colour: COLOURS.selection, width: 2 }), ...dots],
    legend,
  };
}

/** Labels the position at each whole hour. @param {string} vesselId @param {number} start @param {number} end */
export function createHourLabels(vesselId, start, end) {
  const hours = range(Math.ceil(start / 3600) * 3600, end, 3600);
  return (linesByVessel.get(vesselId) ?? []).flatMap((line) =>
    hours
      .filter((time) => overlapsTime(line, time, time))
      .map((time) => createLabel(interpolatePosition(line, time), formatClock(time))),
  );
}

/** @param {Vessel} vessel @returns {Scene} */
function showVessel(vessel) {
  const { vessel_id, call_sign, imo } = vessel;
  const days = timeline.groupByDay(timeline.buildTimeline(vessel_id), (day) => !hasPeriodFilter() || matchesDay(day));
  const events = data.events.filter(
    (event) =>
      [event.vessel_id, event.other_vessel_id].includes(vessel_id) && overlapsPeriod(event.start_time, event.end_time),
  );
  const content = [
    createTitle(getVesselName(vessel_id), describeVessel(vessel)),
    createFacts({ "Call sign": call_sign, IMO: imo }),
    createNotice(!matchesType(vessel.type) && "The filter by type does not apply to one vessel."),
    createTrackNotice(vessel_id),
    /** @type {const} */ (["sails", "calls", "zone_events", "events"]).map(createOmissionNotice),
    createSection("On the watch list", createPagedList(events, createEventItem, FIRST_EVENT_COUNT)),
    createSection(
      "Timeline",
      days.length > 0
        ? [timeline.createTimelineChart(days), timeline.createDayGroups(vessel_id, days)]
        : createNote("The page has no position of this vessel in the period."),
    ),
  ];
  const { start, end } = getTimeRange();
  return { content, ...drawTrack(vessel_id, start, end) };
}

/** @param {Vessel} vessel @param {number} day @returns {Scene} */
function showVesselDay({ vessel_id }, day) {
  const [dayEntries] = timeline.groupByDay(timeline.buildTimeline(vessel_id), (otherDay) => otherDay === day);
  const createDayLink = (/** @type {number} */ linkedDay, /** @type {string} */ label) =>
    createElement("a", { className: "action", href: formatHref("vessels", vessel_id, formatDay(linkedDay)) }, label);
  const content = [
    createTitle(
      `${getVesselName(vessel_id)}, ${formatDay(day)}`,
      dayEntries ? timeline.describeDay(dayEntries) : "The page has no position on this day",
    ),
    createElement(
      "p",
      { className: "steps" },
      createDayLink(day - 1, "← Day before"),
      createDayLink(day + 1, "Day after →"),
    ),
    createTrackNotice(vessel_id),
    createSection("Timeline, UTC", dayEntries && timeline.createDayEntries(dayEntries)),
    createSection("All days", createVesselItem(vessel_id)),
  ];
  const [start, end] = [day * DAY_S, (day + 1) * DAY_S];
  const scene = drawTrack(vessel_id, start, end);
  const arrows = createDirectionArrows(getVesselPaths(vessel_id, start, end), COLOURS.selection, 9);
  return {
    ...scene,
    content,
    selection: [...(scene.selection ?? []), ...arrows, ...createHourLabels(vessel_id, start, end)],
  };
}

/** @type {PageView} */
export const VESSELS_VIEW = {
  tabLabel: "Vessels",
  itemNoun: "vessel",
  showList() {
    const vessels = selectVessels();
    const countSails = (/** @type {Vessel} */ vessel) =>
      hasPeriodFilter() ? (sailsByVessel.get(vessel.vessel_id) ?? []).filter(matchesRow).length : vessel.sail_count;
    const content = [
      createListTitle(
        "Vessels",
        "vessel",
        vessels.length,
        "Search by name, MMSI, IMO number or call sign, or choose a track on the map.",
      ),
      createOmissionNotice("vessels"),
      createTrackNotice(),
      createNotice(
        hasPeriodFilter() && describeTrackOmission() && "With a period, only vessels with a track in it are listed.",
      ),
      createSortedList("vessels", vessels, (vessel) => createVesselItem(vessel.vessel_id), {
        "Most sails": (vessel) => -countSails(vessel),
        Longest: (vessel) => -(vessel.length_m ?? 0),
        Name: (vessel) => vessel.name ?? LAST_SORT_KEY,
      }),
    ];
    return { content, layers: ["tracks"] };
  },
  showItem(id, dayText) {
    const vessel = vesselsById.get(id);
    if (!vessel || !dayText) return vessel && showVessel(vessel);
    return Number.isNaN(parseDay(dayText)) ? undefined : showVesselDay(vessel, parseDay(dayText));
  },
};
