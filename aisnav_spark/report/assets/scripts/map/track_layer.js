// All tracks, coloured by vessel type. They are summed into pixels here, since a canvas takes seconds for a million steps.
import { COLOURS, TYPE_COLOURS } from "../colours.js";
import { data, getVesselName, sailsByVessel } from "../data.js";
import { createLegendEntries, createNote, formatHref } from "../elements.js";
import { getTimeRange, matchesType } from "../filter.js";
import { formatIdentifier } from "../format.js";
import { describeTrackOmission } from "../omissions.js";
import { findVertex, interpolatePosition, lines, overlapsTime, times, xs, ys } from "../tracks.js";
import { rgb } from "../vendor/libraries.js";
import { createCanvasLayer } from "./canvas_layer.js";

const MIN_OPACITY = 0.2; // of one track where many are drawn
const MAX_OPACITY = 0.75;
const MUTED_RGB = rgb(COLOURS.mutedTrack);
const TYPE_RGBS = TYPE_COLOURS.map((colour) => rgb(colour));

/** @type {typeof lines} */
let shownLines = [];
let isMuted = false;

/** Calls `visitStep` for each step in the period. @param {(x1: number, y1: number, x2: number, y2: number, line: typeof lines[0], vertex: number) => void} visitStep */
function visitSteps(visitStep) {
  const { start, end } = getTimeRange();
  for (const line of shownLines) {
    let [x, y] = interpolatePosition(line, start);
    for (let vertex = findVertex(line, start) + 1; vertex <= line.last; vertex++) {
      if (times[vertex] > end) {
        const [endX, endY] = interpolatePosition(line, end);
        visitStep(x, y, endX, endY, line, vertex);
        break;
      }
      visitStep(x, y, xs[vertex], ys[vertex], line, vertex);
      x = xs[vertex];
      y = ys[vertex];
    }
  }
}

/** Returns red, green and blue times the length of track in each pixel, and that length. @param {import("./canvas_layer.js").CanvasView} view @param {HTMLCanvasElement} canvas */
function sumLengths({ extent, resolution }, { width, height }) {
  const sums = new Float32Array(4 * width * height);
  const scale = 1 / resolution;
  visitSteps((x1, y1, x2, y2, line) => {
    const x = (x1 - extent[0]) * scale - 0.5;
    const y = (extent[3] - y1) * scale - 0.5;
    const dx = (x2 - x1) * scale || 1e-9;
    const dy = (y1 - y2) * scale || 1e-9;
    // The shares of the step at which it enters and leaves the image.
    const entry = Math.max(0, Math.min(-x / dx, (width - 2 - x) / dx), Math.min(-y / dy, (height - 2 - y) / dy));
    const exit = Math.min(1, Math.max(-x / dx, (width - 2 - x) / dx), Math.max(-y / dy, (height - 2 - y) / dy));
    if (entry >= exit) return;
    const isSteep = Math.abs(dy) > Math.abs(dx);
    const sampleCount = Math.ceil((exit - entry) * Math.abs(isSteep ? dy : dx));
    const shareStep = (exit - entry) / sampleCount;
    const length = shareStep * Math.sqrt(dx * dx + dy * dy);
    const { r, g, b } = isMuted ? MUTED_RGB : TYPE_RGBS[line.type];
    for (let sample = 0; sample < sampleCount; sample++) {
      const share = entry + (sample + 0.5) * shareStep;
      const sampleX = x + share * dx;
      const sampleY = y + share * dy;
      // The length is divided between the two pixels across the line.
      const fraction = isSteep ? sampleX - (sampleX | 0) : sampleY - (sampleY | 0);
      let offset =
        4 * (isSteep ? ((sampleY + 0.5) | 0) * width + (sampleX | 0) : (sampleY | 0) * width + ((sampleX + 0.5) | 0));
      let weight = length * (1 - fraction);
      for (let side = 0; side < 2; side++) {
        sums[offset] += weight * r;
        sums[offset + 1] += weight * g;
        sums[offset + 2] += weight * b;
        sums[offset + 3] += weight;
        offset += isSteep ? 4 : 4 * width;
        weight = length * fraction;
      }
    }
  });
  return sums;
}

const { layer, redrawLayer } = createCanvasLayer((context, view) => {
  const sums = sumLengths(view, context.canvas);
  let coveredCount = 0;
  for (let offset = 3; offset < sums.length; offset += 4) if (sums[offset] > 0) coveredCount++;
  const coveredShare = (4 * coveredCount) / sums.length;
  const trackOpacity = Math.max(MAX_OPACITY * (1 - 4 * coveredShare), MIN_OPACITY) * view.pixelRatio;
  const image = new ImageData(context.canvas.width, context.canvas.height);
  for (let offset = 0; offset < sums.length; offset += 4) {
    const length = sums[offset + 3];
    if (length === 0) continue;
    for (let channel = offset; channel < offset + 3; channel++) image.data[channel] = sums[channel] / length;
    image.data[offset + 3] = 255 * (1 - 1 / (1 + trackOpacity * length));
  }
  context.putImageData(image, 0, 0);
});

/** Grey tracks are a background for other layers. @param {boolean} value */
export function setTracksMuted(value) {
  if (value !== isMuted) redrawLayer();
  isMuted = value;
}

function selectLines() {
  const { start, end } = getTimeRange();
  shownLines = lines.filter((line) => matchesType(line.type) && overlapsTime(line, start, end));
  redrawLayer();
}

/** Returns a link to the sail or else the vessel of the nearest drawn track. @param {Position} position @param {number} maxDistance */
export function findTrack([x, y], maxDistance) {
  if (!layer.getVisible()) return undefined;
  const nearest = { square: maxDistance ** 2, vesselId: "", vertex: -1 };
  visitSteps((x1, y1, x2, y2, { vesselId }, vertex) => {
    const [dx, dy] = [x2 - x1, y2 - y1];
    const share = Math.min(Math.max(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy || 1), 0), 1);
    const square = (x1 + share * dx - x) ** 2 + (y1 + share * dy - y) ** 2;
    if (square < nearest.square) Object.assign(nearest, { square, vesselId, vertex });
  });
  const { vesselId, vertex } = nearest;
  if (vertex < 0) return undefined;
  const sail = sailsByVessel.get(vesselId)?.find((sail) => sail.first_vertex < vertex && vertex <= sail.last_vertex);
  const href = sail ? formatHref("sails", sail.sail_id) : formatHref("vessels", vesselId);
  return { href, tooltip: getVesselName(vesselId) };
}

/** @param {typeof lines} drawnLines @param {LegendEntry["shape"]} shape */
export function createTypeLegend(drawnLines, shape) {
  const types = [...new Set(drawnLines.map((line) => line.type))].sort((first, second) => first - second);
  const labels = data.type_labels.map((label) => (label === "unknown" ? "unknown type" : formatIdentifier(label)));
  const omission = describeTrackOmission();
  return [
    createLegendEntries(types.map((type) => ({ label: labels[type], colour: TYPE_COLOURS[type], shape }))),
    omission && createNote(omission),
  ];
}

/** @type {MapLayer} */
export const TRACK_LAYER = {
  label: "Tracks",
  layer,
  isEmpty: lines.length === 0,
  update: selectLines,
  createLegend: () =>
    isMuted
      ? createLegendEntries([{ label: "all tracks", colour: COLOURS.mutedTrack, shape: "line" }])
      : createTypeLegend(shownLines, "line"),
};
