// Each vessel at one time, with the track behind it.
import { COLOURS, TYPE_COLOURS } from "../colours.js";
import { getVesselName } from "../data.js";
import { createElement, formatHref } from "../elements.js";
import { matchesType } from "../filter.js";
import { clipLine, interpolatePosition, lines, overlapsTime } from "../tracks.js";
import { Layer, least } from "../vendor/libraries.js";
import { createTypeLegend } from "./track_layer.js";

const TRAIL_S = 1800;
const HEADING_STEP_S = 60;
const MIN_MOVING_SPEED_M_S = 0.5;
const ARROW = new Path2D("M0 -8L4.5 5L0 2.5L-4.5 5Z");
const DOT = new Path2D("M2.5 0A2.5 2.5 0 1 1 -2.5 0A2.5 2.5 0 1 1 2.5 0");

/** @type {number | null} */
let playbackTime = null;
/** @type {{vesselId: string, position: Position}[]} */
let markers = [];
const canvas = createElement("canvas", { className: "playback" });

/** @param {import("ol/Map.js").FrameState} frame @param {number} time */
function drawVessels({ size: [width, height], pixelRatio, viewState: { center, resolution } }, time) {
  Object.assign(canvas, { width: width * pixelRatio, height: height * pixelRatio });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(pixelRatio, pixelRatio);
  const toPixel = (/** @type {Position} */ [x, y]) => [
    width / 2 + (x - center[0]) / resolution,
    height / 2 - (y - center[1]) / resolution,
  ];
  markers = [];
  for (const line of lines) {
    if (!overlapsTime(line, time, time) || !matchesType(line.type)) continue;
    const position = interpolatePosition(line, time);
    const [x, y] = toPixel(position);
    if (x < 0 || y < 0 || x > width || y > height) continue;
    markers.push({ vesselId: line.vesselId, position });
    context.fillStyle = context.strokeStyle = TYPE_COLOURS[line.type];
    context.lineWidth = 1.2;
    context.beginPath();
    for (const [trailX, trailY] of clipLine(line, time - TRAIL_S, time).map(toPixel)) context.lineTo(trailX, trailY);
    context.stroke();

    const [before, after] = [-1, 1].map((sign) => interpolatePosition(line, time + (sign * HEADING_STEP_S) / 2));
    const [dx, dy] = [after[0] - before[0], after[1] - before[1]];
    const shape = Math.hypot(dx, dy) > MIN_MOVING_SPEED_M_S * HEADING_STEP_S ? ARROW : DOT;
    context.save();
    context.translate(x, y);
    context.rotate(Math.atan2(dx, dy));
    context.strokeStyle = COLOURS.land;
    context.stroke(shape);
    context.fill(shape);
    context.restore();
  }
  canvas.dataset.vesselCount = `${markers.length}`;
}

export const playbackLayer = new Layer({
  visible: false,
  render(frame) {
    if (playbackTime !== null) drawVessels(frame, playbackTime);
    return canvas;
  },
});

/** @param {number | null} time Null ends the playback. */
export function setPlaybackTime(time) {
  playbackTime = time;
  playbackLayer.setVisible(time !== null);
  playbackLayer.changed();
}

/** @param {Position} position @param {number} maxDistance */
export function findPlaybackVessel([x, y], maxDistance) {
  const measureMarker = (/** @type {typeof markers[0]} */ { position }) => Math.hypot(position[0] - x, position[1] - y);
  const marker = playbackLayer.getVisible() ? least(markers, measureMarker) : undefined;
  if (!marker || measureMarker(marker) > maxDistance) return undefined;
  return { href: formatHref("vessels", marker.vesselId), tooltip: getVesselName(marker.vesselId) };
}

export function createPlaybackLegend() {
  return createTypeLegend(
    lines.filter((line) => matchesType(line.type)),
    "dot",
  );
}
