// The page's data, with indexes by ID.
import { getElement } from "./elements.js";
import { unpackData } from "./unpacking.js";
import { group, index, sum } from "./vendor/libraries.js";

const dataElement = getElement("page-data");

/** @type {PageData} */
export const data = await unpackData(dataElement.textContent, JSON.parse(dataElement.dataset.streamSizes ?? ""));
dataElement.remove();

export const DAY_S = 86_400;
export const UNKNOWN_TYPE = data.type_labels.indexOf("unknown");
const MAX_GAP_DAYS = 366;
const MIN_RUN_SHARE = 0.001; // of the positions
export const dataDays = dropStrayDays(Array.from(data.data_days));

export const vesselsById = index(data.vessels, (vessel) => vessel.vessel_id);
export const portsById = index(data.ports, (port) => port.port_id);
export const harboursById = index(data.harbours, (harbour) => harbour.harbour_id);
export const routesById = index(data.routes, (route) => route.route_id);
export const zonesById = index(data.zones, (zone) => zone.zone_id);
export const sailsByVessel = group(data.sails, (sail) => sail.vessel_id);
export const portsByHarbour = group(data.ports, (port) => port.harbour_id);

/** @param {number} time */
export function toDay(time) {
  return Math.floor(time / DAY_S);
}

/** @param {string} vesselId */
export function getVesselName(vesselId) {
  return vesselsById.get(vesselId)?.name ?? vesselId;
}

/** @param {string} vesselId */
export function getVesselType(vesselId) {
  return vesselsById.get(vesselId)?.type ?? UNKNOWN_TYPE;
}

/** @param {string} portId */
export function getPortName(portId) {
  return portsById.get(portId)?.name ?? "Unlisted port";
}

/** @param {string | null} harbourId */
export function getHarbourName(harbourId) {
  return (
    harboursById.get(harbourId ?? "")?.harbour_name ??
    portsByHarbour.get(harbourId)?.[0].harbour_name ??
    "Unlisted harbour"
  );
}

/** @param {Route} route */
export function getRouteName({ origin_name, destination_name }) {
  return `${origin_name} → ${destination_name}`;
}

/** Returns the gaps in ascending `days`, as pairs of first and last day. @param {number[]} days */
export function findMissingDays(days) {
  return days.slice(1).flatMap((day, index) => (day - days[index] > 1 ? [[days[index] + 1, day - 1]] : []));
}

/** Drops the days that a wrong date put far from the rest, which would flatten each time axis. @param {number[]} days */
export function dropStrayDays(days) {
  const counts = new Map(data.summary.position_counts.map(([day, count]) => [day, count]));
  const countPositions = (/** @type {number[]} */ run) => sum(run, (day) => counts.get(day));
  /** @type {number[][]} */
  const runs = [];
  for (const [index, day] of days.entries()) {
    if (index === 0 || day - days[index - 1] > MAX_GAP_DAYS) runs.push([]);
    runs.at(-1)?.push(day);
  }
  return runs.filter((run) => countPositions(run) >= MIN_RUN_SHARE * countPositions(days)).flat();
}
