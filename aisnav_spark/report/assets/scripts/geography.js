// Positions as coordinates, and relative to the nearest named place.
import { data } from "./data.js";
import { formatDistance } from "./format.js";
import { getDistance, least, toLonLat } from "./vendor/libraries.js";

export const MERCATOR_RADIUS_M = 6_378_137;
export const WORLD_WIDTH_M = 2 * Math.PI * MERCATOR_RADIUS_M;
const MAX_PORT_DISTANCES_M = { berth: 700, anchorage: 2000, gate: 0 };
const COMPASS_POINTS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

/** @param {Position} first @param {Position} second */
export function measureDistance(first, second) {
  return getDistance(toLonLat(first), toLonLat(second));
}

/** @param {Position} position */
export function formatCoordinates(position) {
  const [lon, lat] = toLonLat(position);
  return `${Math.abs(lat).toFixed(4)}°${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(4)}°${lon < 0 ? "W" : "E"}`;
}

/** Returns two corners of a square around `position`. @param {Position} position @param {number} radius */
export function buildSquare(position, radius) {
  return [-radius, radius].map((offset) => position.map((value) => value + offset));
}

/** @template {{position: Position}} Item @param {Item[]} items @param {Position} position */
function findNearest(items, [x, y]) {
  return least(items, ({ position }) => (position[0] - x) ** 2 + (position[1] - y) ** 2);
}

/** Returns "at <port>" or "<distance> <direction> of <place>". @param {Position} position */
export function describePlace(position) {
  const port = findNearest(data.ports, position);
  if (port && measureDistance(port.position, position) < MAX_PORT_DISTANCES_M[port.kind])
    return `at ${port.name}`.replace(/^at Off /, "off ");
  const place = findNearest(data.places, position);
  if (!place) return `at ${formatCoordinates(position)}`;
  const bearing = Math.atan2(position[0] - place.position[0], position[1] - place.position[1]);
  const direction = COMPASS_POINTS.at(Math.round((4 * bearing) / Math.PI));
  return `${formatDistance(measureDistance(place.position, position))} ${direction} of ${place.name}`;
}
