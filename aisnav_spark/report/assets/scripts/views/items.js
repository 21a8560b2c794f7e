// The row that stands for each kind of item in any list.
import { getEventColour, PORT_COLOURS, TYPE_COLOURS } from "../colours.js";
import { data, getHarbourName, getRouteName, getVesselName, toDay, UNKNOWN_TYPE, vesselsById } from "../data.js";
import { createElement, createItem, createNote, createTitle, formatHref } from "../elements.js";
import { hasFilter, isFiltered, sumCounts, toDailyMean } from "../filter.js";
import * as text from "../format.js";
import { seekPlayback } from "../time_control.js";

const { formatCount, formatDistance, formatDuration, formatIdentifier, formatQuantity, formatTime, joinParts } = text;

/**
 * @param {string} title @param {string} noun @param {number} count @param {string} description
 * @param {{table: string, command: string, reason: string}} [source] Explains a list that is empty without a filter.
 */
export function createListTitle(title, noun, count, description, source) {
  const countText = `${formatCount(count, noun)}${isFiltered() ? " within the filter" : ""}`;
  let note = description;
  if (source && !(source.table in data.summary.table_sizes))
    note = `The lake has none yet. To find them, run: aisnav ${source.command}`;
  else if (source && count === 0 && !isFiltered()) note = source.reason;
  return [createTitle(title, countText), createNote(note)];
}

/** @param {number} time */
export function createPlaybackButton(time) {
  const onclick = () => seekPlayback(time);
  return createElement("button", { type: "button", onclick }, `Show all vessels at ${text.formatClock(time)}`);
}

/** @param {Vessel} vessel */
export function describeVessel({ vessel_id, name, type, length_m, sail_count }) {
  const typeLabel = type !== UNKNOWN_TYPE && formatIdentifier(data.type_labels[type]);
  const sailCount = `${formatCount(sail_count, "sail")}${hasFilter() ? " in all" : ""}`;
  return joinParts(name && vessel_id, typeLabel, !!length_m && formatDistance(length_m), sailCount);
}

/** @param {string} vesselId */
export function createVesselItem(vesselId) {
  const vessel = vesselsById.get(vesselId);
  if (!vessel) return createItem({ title: vesselId, subtitle: "This vessel is not in the page" });
  const href = formatHref("vessels", vesselId);
  return createItem({
    href,
    title: getVesselName(vesselId),
    subtitle: describeVessel(vessel),
    colour: TYPE_COLOURS[vessel.type],
  });
}

/** @param {Sail} sail */
export function describeSail({ start_time, end_time, distance_m }) {
  return `${formatDistance(distance_m)} in ${formatDuration(end_time - start_time)}`;
}

/** @param {Sail} sail @param {string} [remark] */
export function createSailItem(sail, remark) {
  const title = `${getVesselName(sail.vessel_id)}, ${formatTime(sail.start_time)}`;
  return createItem({
    href: formatHref("sails", sail.sail_id),
    title,
    subtitle: joinParts(remark, describeSail(sail)),
  });
}

/** @param {Lane} lane */
export function describeLane(lane) {
  const rate = `${formatQuantity(toDailyMean(sumCounts(lane)))} ships a day`;
  return joinParts(rate, `${formatDistance(lane.width_90_m)} wide`, `${formatDistance(lane.length_m)} long`);
}

/** @param {Lane} lane */
export function createLaneItem(lane) {
  return createItem({ href: formatHref("lanes", lane.lane_id), title: lane.name, subtitle: describeLane(lane) });
}

/** @param {Route} route */
export function describeRoute(route) {
  const counts = `${formatCount(sumCounts(route), "leg")}, ${formatCount(sumCounts(route, "outliers"), "outlier")}`;
  return joinParts(
    counts,
    formatDistance(route.length_m),
    route.transit_p50_s !== null && `median ${formatDuration(route.transit_p50_s)}`,
  );
}

/** @param {Route} route */
export function createRouteItem(route) {
  return createItem({
    href: formatHref("routes", route.route_id),
    title: getRouteName(route),
    subtitle: describeRoute(route),
  });
}

/** @param {Harbour} harbour */
export function describeHarbour(harbour) {
  const [anchoredCount, waitCount, waitHours] = ["anchored", "waits", "wait_h"].map((name) => sumCounts(harbour, name));
  return joinParts(
    formatCount(sumCounts(harbour), "call"),
    anchoredCount > 0 && `${text.formatNumber(anchoredCount)} anchored first`,
    waitCount > 0 && `mean wait ${formatDuration((3600 * waitHours) / waitCount)}`,
  );
}

/** @param {Harbour} harbour */
export function createHarbourItem(harbour) {
  return createItem({
    href: formatHref("harbours", harbour.harbour_id),
    title: harbour.harbour_name,
    subtitle: describeHarbour(harbour),
  });
}

/** @param {Port} port */
export function describePort(port) {
  return joinParts(
    port.kind,
    formatCount(sumCounts(port), "visit"),
    port.harbour_id && getHarbourName(port.harbour_id),
  );
}

/** @param {Port} port */
export function createPortItem(port) {
  const href = formatHref("ports", port.port_id);
  return createItem({ href, title: port.name, subtitle: describePort(port), colour: PORT_COLOURS[port.kind] });
}

/** @param {Zone} zone */
export function describeZone(zone) {
  const count = formatCount(sumCounts(zone), zone.kind === "line" ? "crossing" : "stay");
  return joinParts(
    zone.kind,
    count,
    zone.alert && "alerts on entry",
    zone.max_speed_kn !== null && `limit ${zone.max_speed_kn} kn`,
  );
}

/** @param {Zone} zone */
export function createZoneItem(zone) {
  return createItem({ href: formatHref("zones", zone.zone_id), title: zone.name, subtitle: describeZone(zone) });
}

/** @param {Call} call */
export function describeCall({ berth_s, anchor_s, is_arrival_truncated, is_departure_truncated }) {
  const berthTime = `${is_arrival_truncated || is_departure_truncated ? "at least " : ""}${formatDuration(berth_s)} at berth`;
  return joinParts(berthTime, !!anchor_s && `waited ${formatDuration(anchor_s)} at anchor`);
}

/** @param {WatchEvent} event */
export function getEventTitle({ vessel_id, kind }) {
  return `${getVesselName(vessel_id)}: ${formatIdentifier(kind)}`;
}

/** @param {WatchEvent} event */
export function createEventItem(event) {
  const subtitle = joinParts(
    formatTime(event.start_time),
    !event.explanation.includes(event.place) && event.place,
    `score ${event.score.toFixed(1)}`,
  );
  const href = formatHref("watch", event.anomaly_id);
  const item = createItem({ href, title: getEventTitle(event), subtitle, colour: getEventColour(event.kind) });
  item.append(createElement("span", {}, event.explanation));
  return item;
}

/**
 * Links to that day in the vessel's timeline.
 * @param {string} vesselId @param {number} time @param {string} subtitle
 */
export function createVesselTimeItem(vesselId, time, subtitle) {
  const href = formatHref("vessels", vesselId, text.formatDay(toDay(time)));
  return createItem({ href, title: `${getVesselName(vesselId)}, ${formatTime(time)}`, subtitle });
}
