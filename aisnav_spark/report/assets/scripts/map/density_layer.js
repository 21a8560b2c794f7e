// Density in vessel-hours per km². Cells that would be smaller than a pixel are merged, so the unit holds at any zoom.
import { DENSITY_RAMP, MUTED_DENSITY_RAMP } from "../colours.js";
import { data } from "../data.js";
import { createElement, createNote } from "../elements.js";
import { filter, hasPeriodFilter, matchesType } from "../filter.js";
import { formatDistance, formatQuantity } from "../format.js";
import { MERCATOR_RADIUS_M, WORLD_WIDTH_M } from "../geography.js";
import { quantile, range, rgb } from "../vendor/libraries.js";
import { createCanvasLayer } from "./canvas_layer.js";

const ECCENTRICITY = 0.0818191908426215; // of WGS84
const MIN_CELL_PX = 1;
const COLOUR_COUNT = 64;
const COLOUR_QUANTILES = [0.05, 0.995]; // of the cells with traffic
const MAX_QUANTILE_SAMPLE = 20_000;
const MAX_LABELLED_DECADES = 3; // a longer scale has an even number, and labels at its ends and its middle
const MAX_FINE_CELL_PX = 4;
const MIN_OPACITY = 0.4;
const MAX_MUTED_OPACITY = 0.7;

const { density } = data;
let isMuted = false;
/** The hours that match the filter, for each of `cells`, and the exponents of ten at the ends of the colour scale. */
let sums = { cells: density?.daily, hours: new Float32Array(), exponents: [0, 1] };
/** The merged cells of the latest image, with the index into `values` of each of its columns and rows. */
let grid = { sideM: 0, values: new Float32Array(), columns: [0], rows: [0], extent: [0, 0, 0, 0], resolution: 1 };

/** The equal-area grid's y, as a share of the pole's. @param {number} mercatorY */
function toEqualAreaShare(mercatorY) {
  const computeZoneArea = (/** @type {number} */ sine) => sine / (1 - sine ** 2) + Math.atanh(sine);
  return computeZoneArea(ECCENTRICITY * Math.tanh(mercatorY / MERCATOR_RADIUS_M)) / computeZoneArea(ECCENTRICITY);
}

/** Calls `addHours` for each row that matches the filter. @param {DensityCells} cells @param {(hours: number, cell: number, row: number) => void} addHours */
function visitRows({ row_counts, types, days, codes, codes_per_doubling }, addHours) {
  const isTypeSelected = data.type_labels.map((_, type) => matchesType(type));
  const [firstDay, lastDay] = hasPeriodFilter() ? [filter.firstDay, filter.lastDay] : [-Infinity, Infinity];
  const codeScale = Math.LN2 / codes_per_doubling;
  for (let cell = 0, row = 0; cell < row_counts.length; cell++) {
    for (const end = row + row_counts[cell]; row < end; row++) {
      const isMatch = isTypeSelected[types[row]] && days[row] >= firstDay && days[row] <= lastDay;
      if (isMatch) addHours(Math.exp(codes[row] * codeScale), cell, row);
    }
  }
}

function sumCells() {
  if (!density) return;
  const cells = (!hasPeriodFilter() && density.total) || density.daily;
  const hours = new Float32Array(cells.x.length);
  visitRows(cells, (rowHours, cell) => {
    hours[cell] += rowHours;
  });
  const cellKm2 = ((density.cell_m * 2 ** cells.level) / 1000) ** 2;
  const positiveHours = hours.filter((value) => value > 0);
  const stride = Math.ceil(positiveHours.length / MAX_QUANTILE_SAMPLE);
  const sample = positiveHours.filter((_, index) => index % stride === 0);
  const [low, high] = COLOUR_QUANTILES.map((level) => Math.log10((quantile(sample, level) ?? 1) / cellKm2));
  const decadeCount = Math.max(Math.round(high) - Math.round(low), 1);
  const paddedCount = decadeCount > MAX_LABELLED_DECADES ? decadeCount + (decadeCount % 2) : decadeCount;
  sums = { cells, hours, exponents: [Math.round(high) - paddedCount, Math.round(high)] };
  redrawLayer();
}

/** @param {Density} density @param {DensityCells} cells @param {import("./canvas_layer.js").CanvasView} view @param {HTMLCanvasElement} canvas */
function mergeCells({ cell_m, column_count, pole_y }, cells, { extent, resolution, pixelRatio }, { width, height }) {
  const cellWidthPx = WORLD_WIDTH_M / column_count / resolution / pixelRatio;
  const level = Math.max(cells.level, Math.ceil(Math.log2(MIN_CELL_PX / cellWidthPx)));
  const factor = 2 ** (level - cells.level);
  const toColumn = (/** @type {number} */ x) => Math.floor(((x / WORLD_WIDTH_M) * column_count) / 2 ** level);
  const toRow = (/** @type {number} */ y) => Math.floor((toEqualAreaShare(y) * pole_y) / 2 ** level);
  const columns = range(width).map((pixel) => toColumn(extent[0] + (pixel + 0.5) * resolution));
  const rows = range(height).map((pixel) => toRow(extent[3] - (pixel + 0.5) * resolution));
  const [firstColumn, firstRow] = [columns[0], rows[height - 1]];
  const [columnCount, rowCount] = [columns[width - 1] - firstColumn + 1, rows[0] - firstRow + 1];

  const sideM = cell_m * 2 ** level;
  const inverseKm2 = (1000 / sideM) ** 2;
  const values = new Float32Array(columnCount * rowCount);
  const worldColumns = column_count / 2 ** cells.level;
  const westColumn = Math.floor((data.patches[0].box[0] / WORLD_WIDTH_M) * worldColumns);
  for (let cell = 0; cell < sums.hours.length; cell++) {
    const row = Math.floor(cells.y[cell] / factor) - firstRow;
    if (row < 0 || row >= rowCount) continue;
    const offset = cells.x[cell] - westColumn; // the map can run past 180°
    const x = cells.x[cell] - worldColumns * Math.floor(offset / worldColumns);
    const column = Math.floor(x / factor) - firstColumn;
    if (column >= 0 && column < columnCount) values[row * columnCount + column] += sums.hours[cell] * inverseKm2;
  }
  return {
    sideM,
    values,
    extent,
    resolution,
    columns: columns.map((column) => column - firstColumn),
    rows: rows.map((row) => (row - firstRow) * columnCount),
  };
}

/** @param {number} share */
function getColour(share) {
  const opacity = Math.min(MIN_OPACITY + 2 * share, isMuted ? MAX_MUTED_OPACITY : 1);
  return rgb((isMuted ? MUTED_DENSITY_RAMP : DENSITY_RAMP)(share)).copy({ opacity });
}

const { layer, redrawLayer } = createCanvasLayer((context, view) => {
  if (!density || !sums.cells) return;
  const { width, height } = context.canvas;
  const previousSideM = grid.sideM;
  grid = mergeCells(density, sums.cells, view, context.canvas);
  const colours = range(COLOUR_COUNT).map((index) => getColour(index / (COLOUR_COUNT - 1)));
  const palette = new Uint32Array(
    Uint8ClampedArray.from(colours.flatMap(({ r, g, b, opacity }) => [r, g, b, 255 * opacity])).buffer,
  );
  const [low, high] = sums.exponents;
  const { values, rows, columns } = grid;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const value = values[rows[y] + columns[x]];
      if (value === 0) continue;
      const share = Math.min(Math.max((Math.log10(value) - low) / (high - low), 0), 1);
      pixels[y * width + x] = palette[Math.round(share * (COLOUR_COUNT - 1))];
    }
  }
  context.putImageData(image, 0, 0);
  if (grid.sideM !== previousSideM) layer.dispatchEvent("legendchange");
});

/** Whether single cells stand out at this resolution. @param {number} resolution */
export function isDensityCoarse(resolution) {
  if (!density) return true;
  const { level } = density.total ?? density.daily;
  return (WORLD_WIDTH_M / density.column_count) * 2 ** level > MAX_FINE_CELL_PX * resolution;
}

/** Grey density is a background for other layers. @param {boolean} value */
export function setDensityMuted(value) {
  if (value !== isMuted) redrawLayer();
  isMuted = value;
}

/** Returns the drawn value at a position, as text. @param {Position} position */
export function describeDensity([x, y]) {
  const { values, rows, columns, extent, resolution } = grid;
  const value =
    values[rows[Math.floor((extent[3] - y) / resolution)] + columns[Math.floor((x - extent[0]) / resolution)]];
  return layer.getVisible() && value > 0 && `${formatQuantity(value)} h/km²`;
}

function createLegend() {
  if (!sums.hours.some((hours) => hours > 0)) return createNote("No traffic matches the filter.");
  const [low, high] = sums.exponents;
  const ramp = createElement("div", { className: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${range(9).map((step) => getColour(step / 8).formatRgb())})`;
  const step = high - low > MAX_LABELLED_DECADES ? (high - low) / 2 : 1;
  const ticks = range(low, high + 1, step).map((exponent) => createElement("span", {}, formatQuantity(10 ** exponent)));
  const scale = createElement("div", { className: "ticks" }, ticks);
  const cellNote = grid.sideM > 0 && createNote(`In cells of ${formatDistance(grid.sideM)}`);
  return createElement("div", { className: "scale" }, "Vessel-hours per km²", ramp, scale, cellNote);
}

/** @type {MapLayer} */
export const DENSITY_LAYER = { label: "Traffic density", layer, isEmpty: !density, update: sumCells, createLegend };
