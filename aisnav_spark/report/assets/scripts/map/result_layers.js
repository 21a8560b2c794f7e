// The layers of lanes, routes, patterns, zones, ports and events, with the features that match the filter.
import { COLOURS, getEventColour, PORT_COLOURS, SPEED_RAMP, withOpacity } from "../colours.js";
import { data, getRouteName, getVesselName } from "../data.js";
import { createLegendEntries, createNote, formatHref } from "../elements.js";
import { hasFilter, matchesEvent, matchesKind, selectFeatures, sumCounts, toDailyMean } from "../filter.js";
import { formatCount, formatIdentifier, formatQuantity, formatTime } from "../format.js";
import { max, quantile, range, VectorLayer, VectorSource } from "../vendor/libraries.js";
import { createArea, createArrow, createDirectionArrows, createDot, createLabel, createLine } from "./features.js";

const OVERVIEW_ARROW_COUNT = 4000; // of all patterns together
const SPEED_CLASS_COUNT = 5;

const arrowSpeedsKn = Float64Array.from(
  data.patterns.flatMap((pattern) => pattern.arrow_motions.map(([, speed]) => speed)),
);
const SPEED_CLASS_KN = Math.max(Math.ceil((quantile(arrowSpeedsKn, 0.98) ?? 1) / SPEED_CLASS_COUNT), 1);

/** @type {LegendEntry[]} */
export const SPEED_LEGEND = range(SPEED_CLASS_COUNT).map((index) => {
  const upperBound = index < SPEED_CLASS_COUNT - 1 ? `–${(index + 1) * SPEED_CLASS_KN}` : "+";
  return {
    label: `${index * SPEED_CLASS_KN}${upperBound} kn`,
    colour: SPEED_RAMP(index / (SPEED_CLASS_COUNT - 1)),
    shape: "dot",
  };
});

/**
 * @template Item
 * @param {{label: string, items: Item[], select: (items: Item[]) => Item[], createFeatures: (items: Item[]) => MapFeature[],
 *   createLegend: (items: Item[]) => Content}} definition
 * @returns {MapLayer}
 */
function defineLayer({ label, items, select, createFeatures, createLegend }) {
  const layer = new VectorLayer({ declutter: "labels" });
  let shownItems = items;
  return {
    label,
    layer,
    isEmpty: items.length === 0,
    update() {
      shownItems = select(items);
      layer.setSource(new VectorSource({ features: createFeatures(shownItems), wrapX: false }));
    },
    createLegend: () => shownItems.length > 0 && createLegend(shownItems),
  };
}

/** Returns a function from a feature to the square root of its share of the busiest one's count. @param {DailyCounts[]} features */
function buildWeightScale(features) {
  const maxCount = max(features, (feature) => sumCounts(feature)) || 1;
  return (/** @type {DailyCounts} */ feature) => Math.sqrt(sumCounts(feature) / maxCount);
}

export const LANE_LAYER = defineLayer({
  label: "Lanes",
  items: data.lanes,
  select: selectFeatures,
  createFeatures(lanes) {
    const getWeight = buildWeightScale(lanes);
    const corridors = lanes.map((lane) => createArea(lane.corridor_90, { colour: COLOURS.lane, opacity: 0.13 }));
    const centrelines = lanes.flatMap((lane) => [
      createLine(lane.centreline, {
        colour: COLOURS.lane,
        width: 0.8 + 3.5 * getWeight(lane),
        href: formatHref("lanes", lane.lane_id),
        tooltip: `${lane.name}: ${formatQuantity(toDailyMean(sumCounts(lane)))} ships a day`,
      }),
      ...createDirectionArrows(lane.centreline, COLOURS.lane, 4 + 3 * getWeight(lane)),
    ]);
    return [...corridors, ...centrelines];
  },
  createLegend: () =>
    createLegendEntries([
      { label: "lane, wider with more ships", colour: COLOURS.lane, shape: "line" },
      { label: "90% of its ships", colour: withOpacity(COLOURS.lane, 0.2), shape: "area" },
    ]),
});

/** @param {Route[]} routes */
export function createRouteFeatures(routes) {
  const getWeight = buildWeightScale(routes);
  return routes.map((route) =>
    createLine(route.centreline, {
      colour: withOpacity(COLOURS.selection, 0.8),
      width: 1 + 3.5 * getWeight(route),
      href: formatHref("routes", route.route_id),
      tooltip: `${getRouteName(route)}: ${formatCount(sumCounts(route), "leg")}`,
    }),
  );
}

/** @type {LegendEntry} */
export const ROUTE_LEGEND_ENTRY = { label: "route, wider with more legs", colour: COLOURS.selection, shape: "line" };

export const ROUTE_LAYER = defineLayer({
  label: "Routes",
  items: data.routes,
  select: selectFeatures,
  createFeatures: createRouteFeatures,
  createLegend: () => createLegendEntries([ROUTE_LEGEND_ENTRY]),
});

/** @param {Pattern} pattern @param {number} radius */
export function createPatternArrows(
  { topic, description, arrow_positions, arrow_motions },
  radius,
  maxCount = Infinity,
) {
  return arrow_motions.slice(0, maxCount).map(([courseDeg, speedKn], index) => {
    const { colour } = SPEED_LEGEND[Math.min(Math.floor(speedKn / SPEED_CLASS_KN), SPEED_CLASS_COUNT - 1)];
    const link = {
      href: formatHref("patterns", topic),
      tooltip: `Pattern ${topic}, here at ${speedKn} kn: ${description}`,
    };
    return createArrow(arrow_positions[index], { colour, radius, courseDeg, ...link });
  });
}

export const PATTERN_LAYER = defineLayer({
  label: "Patterns",
  items: data.patterns,
  select: (patterns) => patterns,
  createFeatures(patterns) {
    const arrowCount = Math.min(Math.ceil(OVERVIEW_ARROW_COUNT / patterns.length), 20);
    return patterns.flatMap((pattern) => createPatternArrows(pattern, 5, arrowCount));
  },
  createLegend: () => [createLegendEntries(SPEED_LEGEND), hasFilter() && createNote("Patterns are not filtered.")],
});

/** @param {Zone} zone */
export function createZoneFeatures({ zone_id, name, kind, geometry }, width = 2) {
  const link = { href: formatHref("zones", zone_id), tooltip: name };
  const areas = kind === "area" ? [createArea(geometry, { colour: COLOURS.zone, opacity: 0.12, ...link })] : [];
  const labels = geometry.slice(0, 1).map((path) => createLabel(path[0], name));
  return [...areas, createLine(geometry, { colour: COLOURS.zone, width, ...link }), ...labels];
}

/** @type {LegendEntry} */
export const ZONE_LEGEND_ENTRY = { label: "zone", colour: COLOURS.zone, shape: "line" };

export const ZONE_LAYER = defineLayer({
  label: "Zones",
  items: data.zones,
  select: (zones) => zones,
  createFeatures: (zones) => zones.flatMap((zone) => createZoneFeatures(zone)),
  createLegend: () => createLegendEntries([ZONE_LEGEND_ENTRY]),
});

export const PORT_LAYER = defineLayer({
  label: "Ports",
  items: data.ports,
  select: selectFeatures,
  createFeatures(ports) {
    const getWeight = buildWeightScale(ports);
    return ports.map((port) =>
      createDot(port.position, {
        colour: PORT_COLOURS[port.kind],
        radius: 3 + 4 * getWeight(port),
        href: formatHref("ports", port.port_id),
        tooltip: `${port.name}: ${formatCount(sumCounts(port), "visit")}`,
      }),
    );
  },
  createLegend(ports) {
    const entries = Object.entries(PORT_COLOURS).filter(([kind]) => ports.some((port) => port.kind === kind));
    return createLegendEntries(entries.map(([label, colour]) => ({ label, colour, shape: "dot" })));
  },
});

export const EVENT_LAYER = defineLayer({
  label: "Events",
  items: data.events,
  select: (events) => events.filter((event) => matchesEvent(event) && matchesKind(event)),
  createFeatures: (events) =>
    events.toReversed().map((event) =>
      createDot(event.position, {
        colour: getEventColour(event.kind),
        radius: Math.min(4 + event.score / 2, 9),
        href: formatHref("watch", event.anomaly_id),
        tooltip: `${getVesselName(event.vessel_id)}: ${formatIdentifier(event.kind)}, ${formatTime(event.start_time)}`,
      }),
    ),
  createLegend(events) {
    const kinds = [...new Set(events.map((event) => event.kind))].sort();
    return createLegendEntries(
      kinds.map((kind) => ({ label: formatIdentifier(kind), colour: getEventColour(kind), shape: "dot" })),
    );
  },
});
