import { createBoxplot, createDailyChart, createSpeedChart, createTransitHistogram } from "../charts.js";
import { COLOURS, withOpacity } from "../colours.js";
import { data, getRouteName, getVesselName, portsById, routesById } from "../data.js";
import {
  createFacts,
  createItem,
  createNote,
  createNotice,
  createSection,
  createTitle,
  formatHref,
} from "../elements.js";
import { listDailyCounts, matchesRow, selectFeatures, sumCounts } from "../filter.js";
import { formatCount, formatDistance, formatDuration, formatNumber, formatTime, formatTimeRange } from "../format.js";
import { describePlace, formatCoordinates } from "../geography.js";
import { createPagedList, createSortedList } from "../lists.js";
import { createArea, createDirectionArrows, createDot, createLine } from "../map/features.js";
import { createOmissionNotice, createUnfilteredNotice } from "../omissions.js";
import { getVesselPaths } from "../tracks.js";
import { sort, sum } from "../vendor/libraries.js";
import { createListTitle, createPortItem, createRouteItem, createVesselItem, describeRoute } from "./items.js";

const MAX_DRAWN_LEGS = 500;
const FIRST_OUTLIER_COUNT = 5;

/** @type {LegendEntry[]} */
const ROUTE_LEGEND = [
  { label: "centreline", colour: COLOURS.selection, shape: "line" },
  { label: "corridor of normal legs", colour: withOpacity(COLOURS.corridor, 0.5), shape: "area" },
];
/** @type {LegendEntry} */
const OUTLIER_LEGEND_ENTRY = { label: "outlier", colour: COLOURS.outlier, shape: "line" };

/** A lake that release 0.1.0 fitted has no `deviation_kind`. @param {Outlier} leg */
function describeDeviation({ deviation_kind, deviation_m, backtrack_m }) {
  if (deviation_kind === "doubled_back") return `doubled back ${formatDistance(backtrack_m ?? 0)}`;
  const relation = { off_side: "off to one side", overshot: "past an end" }[deviation_kind ?? ""] ?? "off the route";
  return `${formatDistance(deviation_m)} ${relation}`;
}

/** @param {Outlier} leg */
function describeOutlier(leg) {
  const title = `${getVesselName(leg.vessel_id)}, ${formatTime(leg.start_time)}`;
  return { href: formatHref("outliers", leg.leg_id), title, subtitle: describeDeviation(leg) };
}

/** @param {Outlier} leg @param {number} width */
function createOutlierFeatures(leg, width) {
  const { href, title, subtitle } = describeOutlier(leg);
  const options = { colour: COLOURS.outlier, href, tooltip: `${title}: ${subtitle}` };
  return [
    createLine(leg.geometry, { ...options, width }),
    createDot(leg.deviation_position, { ...options, radius: 2 + width }),
  ];
}

/** @param {Route} route */
export function createCorridorFeatures({ corridor, corridor_50, centreline }) {
  return [
    createArea(corridor, { colour: COLOURS.corridor, opacity: 0.3 }),
    createArea(corridor_50, { colour: COLOURS.corridor, opacity: 0.55 }),
    createLine(centreline, { colour: COLOURS.selection, width: 3 }),
    ...createDirectionArrows(centreline, COLOURS.selection, 10),
  ];
}

/** @param {Route} route */
function createTransitSection(route) {
  const legCount = sum(route.transit_counts);
  if (legCount === 0) return null;
  const range = `${formatDuration(route.transit_p10_s)} to ${formatDuration(route.transit_p90_s)}`;
  return createSection(
    `Transit time of all ${formatCount(legCount, "leg")}`,
    createTransitHistogram(route),
    createNote(`Four legs in five take ${range}.`),
  );
}

/** @param {Route} route @returns {Scene} */
function showRoute(route) {
  const isShown = (/** @type {Leg} */ leg) => leg.route_id === route.route_id && matchesRow(leg);
  const outliers = sort(
    data.outliers.filter(isShown),
    (leg) => -(leg.deviation_kind === "doubled_back" ? (leg.backtrack_m ?? 0) : leg.deviation_m),
  );
  const outlierCount = sumCounts(route, "outliers");
  const normalCount = sumCounts(route) - outlierCount;
  const legs = data.legs.filter(isShown).slice(0, MAX_DRAWN_LEGS);
  const legPaths = legs
    .map((leg) => getVesselPaths(leg.vessel_id, leg.start_time, leg.end_time))
    .filter((paths) => paths.length > 0);
  const ports = [route.origin_id, route.destination_id].flatMap((portId) => portsById.get(portId) ?? []);
  const content = [
    createTitle(getRouteName(route), describeRoute(route)),
    createNotice(
      legPaths.length < normalCount &&
        `The map draws the latest ${formatNumber(legPaths.length)} of ${formatNumber(normalCount)} normal legs.`,
    ),
    createSection(
      "Functional boxplot",
      createUnfilteredNotice("The bands, speeds and transit times are"),
      createBoxplot(route, outliers),
    ),
    createSection(
      "Outliers",
      createNotice(
        outliers.length < outlierCount &&
          `This page holds the ${formatNumber(outliers.length)} of ${formatNumber(outlierCount)} that deviate most.`,
      ),
      createPagedList(outliers, (leg) => createItem(describeOutlier(leg)), FIRST_OUTLIER_COUNT),
    ),
    createSection("Speed", createSpeedChart(route)),
    createTransitSection(route),
    createSection("Legs a day", createDailyChart("Legs that begin each day", listDailyCounts(route))),
    createSection("Ends", ports.map(createPortItem)),
  ];
  const [corridor, innerCorridor, ...centreline] = createCorridorFeatures(route);
  const legColour = withOpacity(COLOURS.selection, 0.3);
  /** @type {LegendEntry} */
  const legEntry = { label: "normal leg", colour: legColour, shape: "line" };
  return {
    content,
    layers: ["density", "ports"],
    selection: [
      corridor,
      innerCorridor,
      createLine(legPaths.flat(), { colour: legColour, width: 0.7 }),
      ...outliers.flatMap((leg) => createOutlierFeatures(leg, 1.5)),
      ...centreline,
    ],
    focus: [...route.centreline.flat(), ...route.corridor.flat()],
    legend: [
      ...ROUTE_LEGEND,
      ...(legPaths.length > 0 ? [legEntry] : []),
      ...(outliers.length > 0 ? [OUTLIER_LEGEND_ENTRY] : []),
    ],
  };
}

/** @type {PageView} */
export const ROUTES_VIEW = {
  tabLabel: "Routes",
  itemNoun: "route",
  showList() {
    const routes = selectFeatures(data.routes);
    const description = "A route is the usual way from one port or harbour to another.";
    const content = [
      createListTitle("Routes", "route", routes.length, description, {
        table: "routes",
        command: "routes",
        reason:
          "The lake has no routes. Each needs several legs between the same two ports; Lanes shows where vessels pass.",
      }),
      createOmissionNotice("routes"),
      createSortedList("routes", routes, createRouteItem, {
        "Most legs": (route) => -sumCounts(route),
        "Most outliers": (route) => -sumCounts(route, "outliers"),
        Longest: (route) => -route.length_m,
        Name: getRouteName,
      }),
    ];
    return { content, layers: ["density", "routes", "ports"] };
  },
  showItem(id) {
    const route = routesById.get(id);
    return route && showRoute(route);
  },
};

/** @type {PageView} */
export const OUTLIERS_VIEW = {
  parentName: "routes",
  itemNoun: "outlier",
  showItem(id) {
    const leg = data.outliers.find(({ leg_id }) => leg_id === id);
    const route = leg && routesById.get(leg.route_id);
    if (!route) return undefined;
    const content = [
      createTitle(`${getVesselName(leg.vessel_id)}: outlier`, describeDeviation(leg)),
      createFacts({
        "Time, UTC": formatTimeRange(leg.start_time, leg.end_time),
        Transit: `${formatDuration(leg.end_time - leg.start_time)}; the median is ${formatDuration(route.transit_p50_s)}`,
        "Furthest off": describePlace(leg.deviation_position),
        Position: formatCoordinates(leg.deviation_position),
      }),
      createSection("Functional boxplot", createBoxplot(route, [leg])),
      createSection("Vessel and route", createVesselItem(leg.vessel_id), createRouteItem(route)),
    ];
    const selection = [
      ...createCorridorFeatures(route),
      ...createOutlierFeatures(leg, 3),
      ...createDirectionArrows(leg.geometry, COLOURS.outlier, 10),
    ];
    return { content, layers: ["density", "ports"], selection, legend: [OUTLIER_LEGEND_ENTRY, ...ROUTE_LEGEND] };
  },
};
