import { COLOURS, getEventColour, withOpacity } from "../colours.js";
import { DAY_S, data, getVesselName, routesById } from "../data.js";
import {
  createElement,
  createFacts,
  createNote,
  createSection,
  createSwatch,
  createTable,
  createTitle,
} from "../elements.js";
import { filter, matchesEvent, matchesKind, setFilter } from "../filter.js";
import { formatDuration, formatIdentifier, formatNumber, formatTime } from "../format.js";
import { buildSquare, formatCoordinates } from "../geography.js";
import { createSortedList } from "../lists.js";
import { createDot, createLabel, createLine } from "../map/features.js";
import { createOmissionNotice, createTrackNotice } from "../omissions.js";
import { getVesselPaths } from "../tracks.js";
import {
  createEventItem,
  createListTitle,
  createPlaybackButton,
  createRouteItem,
  createVesselItem,
  getEventTitle,
} from "./items.js";
import { createCorridorFeatures } from "./routes.js";

const MIN_CONTEXT_S = 3600; // of track before and after an event
const MIN_FOCUS_RADIUS_M = 1500;
const KINDS = [...new Set(data.events.map((event) => event.kind))].sort();

/** @param {WatchEvent[]} events Of every kind. */
function createKindSwitches(events) {
  const switches = KINDS.map((kind) => {
    const checked = filter.kinds.includes(kind);
    const kinds = KINDS.filter((other) => (other === kind ? !checked : filter.kinds.includes(other)));
    const checkbox = createElement("input", {
      type: "checkbox",
      id: `kind-${kind}`,
      checked,
      onchange: () => setFilter({ kinds }),
    });
    const count = events.filter((event) => event.kind === kind).length;
    const swatch = createSwatch({ colour: getEventColour(kind), shape: "dot" });
    return createElement("label", {}, checkbox, swatch, `${formatIdentifier(kind)} (${formatNumber(count)})`);
  });
  return (
    KINDS.length > 0 &&
    createElement("fieldset", { className: "kinds" }, createElement("legend", {}, "Only these kinds"), switches)
  );
}

/** @param {WatchEvent} event */
function createFixTable({ fix_times, fix_positions, fix_speeds_kn }) {
  const rows = fix_times.map((time, index) => [
    formatTime(time, "%m-%d %H:%M:%S"),
    formatCoordinates(fix_positions[index]),
    fix_speeds_kn[index]?.toFixed(1) ?? "",
  ]);
  return createTable(rows, ["Time, UTC", "Position", "kn"]);
}

/** @param {WatchEvent} event */
function createEventFeatures(event) {
  const colour = getEventColour(event.kind);
  const contextS = Math.max(MIN_CONTEXT_S, (event.end_time - event.start_time) / 2);
  const getContext = (/** @type {string | null} */ vesselId) =>
    getVesselPaths(vesselId ?? "", event.start_time - contextS, event.end_time + contextS);
  const [paths, otherPaths] = [event.vessel_id, event.other_vessel_id].map(getContext);
  const isLong = event.end_time - event.start_time > DAY_S;
  const fixes = event.fix_positions.flatMap((position, index) => {
    const time = event.fix_times[index];
    const tooltip = `${formatTime(time, "%Y-%m-%d %H:%M:%S")} UTC`;
    return [
      createDot(position, { colour: COLOURS.selection, radius: 3.5, tooltip }),
      createLabel(position, formatTime(time, isLong ? "%-d %b %H:%M" : "%H:%M")),
    ];
  });
  const selection = [
    createLine(otherPaths, { colour: COLOURS.lane, width: 2 }),
    createLine(paths, { colour: withOpacity(COLOURS.selection, 0.6), width: 2 }),
    ...event.untimed_positions.map((position) => createDot(position, { colour: COLOURS.selection, radius: 3.5 })),
    ...fixes,
    createDot(event.position, { colour, radius: 9 }),
  ];
  /** @type {LegendEntry[]} */
  const legend = [
    { label: formatIdentifier(event.kind), colour, shape: "dot" },
    { label: "fix", colour: COLOURS.selection, shape: "dot" },
  ];
  if (paths.length > 0) legend.push({ label: "track before and after", colour: COLOURS.selection, shape: "line" });
  if (otherPaths.length > 0)
    legend.push({ label: getVesselName(event.other_vessel_id ?? ""), colour: COLOURS.lane, shape: "line" });
  return { selection, legend };
}

/** @param {WatchEvent} event @returns {Scene} */
function showEvent(event) {
  const route = routesById.get(event.route_id ?? "");
  const vesselIds = [event.vessel_id, event.other_vessel_id].flatMap((vesselId) => vesselId ?? []);
  const hasFixes = event.fix_times.length > 0;
  const content = [
    createTitle(getEventTitle(event), event.explanation),
    createFacts({
      "Start, UTC": formatTime(event.start_time),
      "End, UTC": formatTime(event.end_time),
      Duration: formatDuration(event.end_time - event.start_time),
      Place: event.place,
      Position: formatCoordinates(event.position),
      Score: event.score.toFixed(1),
    }),
    createNote("Scores start at 1, and compare across kinds."),
    hasFixes ? createPlaybackButton(event.start_time) : createTrackNotice(event.vessel_id),
    createSection(
      route ? "Vessel and route" : "Vessel",
      vesselIds.map(createVesselItem),
      route && createRouteItem(route),
    ),
    createSection(
      "Fixes",
      hasFixes && createNote("Up to 40, from ten minutes before to ten after."),
      createFixTable(event),
    ),
  ];
  const { selection, legend } = createEventFeatures(event);
  if (route) legend.push({ label: "route", colour: COLOURS.corridor, shape: "area" });
  const corners = buildSquare(event.position, MIN_FOCUS_RADIUS_M);
  return {
    content,
    layers: ["density", "zones"],
    selection: [...(route ? createCorridorFeatures(route) : []), ...selection],
    focus: [...corners, ...event.fix_positions, ...event.untimed_positions],
    legend,
  };
}

/** @type {PageView} */
export const WATCH_VIEW = {
  tabLabel: "Watch list",
  itemNoun: "event",
  showList() {
    const eventsOfAllKinds = data.events.filter(matchesEvent);
    const events = eventsOfAllKinds.filter(matchesKind);
    const content = [
      createListTitle(
        "Watch list",
        "event",
        events.length,
        "What is unusual for its place, to be checked by a person.",
      ),
      createOmissionNotice("events"),
      createKindSwitches(eventsOfAllKinds),
      createSortedList("watch", events, createEventItem, {
        "Highest score": (event) => -event.score,
        Latest: (event) => -event.start_time,
      }),
    ];
    return { content, layers: ["density", "events"] };
  },
  showItem(id) {
    const event = data.events.find(({ anomaly_id }) => anomaly_id === id);
    return event && showEvent(event);
  },
};
