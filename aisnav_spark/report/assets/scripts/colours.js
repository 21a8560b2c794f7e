// Each kind of quantity has a scale of its own: density is purple to yellow, and speed green to blue.
import { data } from "./data.js";
import { interpolateRgbBasis, rgb } from "./vendor/libraries.js";

export const COLOURS = {
  sea: "#dcebf3",
  land: "#f6f3ea",
  text: "#1b2733",
  label: "#5d6670",
  selection: "#0b5cad",
  corridor: "#56b4e9",
  outlier: "#d55e00",
  lane: "#00796b",
  zone: "#8e24aa",
  missing: "#f3c6c0",
  mutedTrack: "#94a2ae",
  still: "#b9c2ca",
};

export const PORT_COLOURS = { berth: "#1b2733", anchorage: "#009e73", gate: "#8d99a4" };

/** @type {Record<string, string>} */
const COLOURS_BY_TYPE = {
  cargo: "#2e8b3d",
  tanker: "#d62728",
  passenger: "#1f5fd0",
  high_speed: "#c9a400",
  tug: "#00a3b8",
  fishing: "#f07f13",
  pleasure: "#d94fb6",
  sailing: "#7e4fc4",
  service: "#8c564b",
  military: "#5d6b1e",
  other: "#8a929a",
  unknown: "#35516b",
};
export const TYPE_COLOURS = data.type_labels.map((label) => COLOURS_BY_TYPE[label]);

/** @type {Record<string, string>} */
const COLOURS_BY_EVENT_KIND = {
  off_route: "#d55e00",
  unusual_movement: "#e6a700",
  stopped_at_sea: "#c2185b",
  silence: "#37474f",
  shared_id: "#6d4c41",
  course_reversal: "#7e4fc4",
  loitering: "#00897b",
  status_alert: "#e53935",
  encounter: "#1f5fd0",
  zone_entry: "#689f38",
};

/** @param {string} kind */
export function getEventColour(kind) {
  return COLOURS_BY_EVENT_KIND[kind] ?? COLOURS.outlier;
}

export const DENSITY_RAMP = interpolateRgbBasis(["#b7a6dd", "#6a3fb0", "#b5267d", "#f0592c", "#ffc21a"]);
export const MUTED_DENSITY_RAMP = interpolateRgbBasis(["#cfd9e0", "#b3bfc9", "#8593a0"]);
export const SPEED_RAMP = interpolateRgbBasis(["#a6c800", "#1fa35c", "#0081a7", "#10286e"]);

/** @param {string} colour @param {number} opacity */
export function withOpacity(colour, opacity) {
  return rgb(colour).copy({ opacity }).formatRgb();
}
