// Vessels' tracks. A line is a range of vertices with no hole in reception.
import { data, getVesselType } from "./data.js";
import { bisectLeft, bisectRight, group, range } from "./vendor/libraries.js";

/** @typedef {{vesselId: string, type: number, first: number, last: number}} Line */

const { unit_m, line_starts, vessel_ids, vessel_starts } = data.tracks;
export const { times } = data.tracks;
export const xs = data.tracks.x.map((x) => x * unit_m);
export const ys = data.tracks.y.map((y) => y * unit_m);

/** @type {Line[]} */
export const lines = Array.from(line_starts, (first, index) => {
  const vesselId = vessel_ids[bisectRight(vessel_starts, first) - 1];
  return { vesselId, type: getVesselType(vesselId), first, last: (line_starts[index + 1] ?? times.length) - 1 };
});
export const linesByVessel = group(lines, (line) => line.vesselId);

/** @param {number} vertex @returns {Position} */
export function getPosition(vertex) {
  return [xs[vertex], ys[vertex]];
}

/** Returns the last vertex at or before `time`, or the line's first. @param {Line} line @param {number} time */
export function findVertex({ first, last }, time) {
  return Math.max(bisectRight(times, time, first, last + 1) - 1, first);
}

/** @param {Line} line @param {number} time @returns {Position} */
export function interpolatePosition(line, time) {
  const vertex = findVertex(line, time);
  if (vertex === line.last || time <= times[vertex]) return getPosition(vertex);
  const share = (time - times[vertex]) / (times[vertex + 1] - times[vertex]);
  return [xs[vertex] + share * (xs[vertex + 1] - xs[vertex]), ys[vertex] + share * (ys[vertex + 1] - ys[vertex])];
}

/** @param {Line} line @param {number} start @param {number} end */
export function overlapsTime({ first, last }, start, end) {
  return times[last] >= start && times[first] <= end;
}

/** @param {Line} line @param {number} start @param {number} end @returns {Path} */
export function clipLine(line, start, end) {
  const innerVertices = range(findVertex(line, start) + 1, bisectLeft(times, end, line.first, line.last + 1));
  return [interpolatePosition(line, start), ...innerVertices.map(getPosition), interpolatePosition(line, end)];
}

/** @param {string} vesselId @param {number} start @param {number} end */
export function getVesselPaths(vesselId, start, end) {
  const vesselLines = linesByVessel.get(vesselId) ?? [];
  return vesselLines.filter((line) => overlapsTime(line, start, end)).map((line) => clipLine(line, start, end));
}

/** @param {Sail} sail */
export function getSailPaths({ vessel_id, first_vertex, last_vertex }) {
  return (linesByVessel.get(vessel_id) ?? [])
    .map(({ first, last }) => range(Math.max(first, first_vertex), Math.min(last, last_vertex) + 1).map(getPosition))
    .filter((path) => path.length > 0);
}
