// The charts in the panel.
import { COLOURS, TYPE_COLOURS } from "./colours.js";
import { data, dataDays, findMissingDays, UNKNOWN_TYPE } from "./data.js";
import { createElement, createLegendEntries } from "./elements.js";
import { filter } from "./filter.js";
import { formatDay, formatDistance, formatDuration, formatIdentifier, formatQuantity, toDate } from "./format.js";
import * as libraries from "./vendor/libraries.js";

const { areaY, dot, gridY, line, max, pairs, plot, rect, rectY, rollups, ruleX, ruleY, sort, sum, text } = libraries;
const CHART_WIDTH = 372; // the panel's width less its margins
const MIN_BOXPLOT_OFFSET_M = 10;
const LATERAL_QUANTILE_SHARE = 0.05;

/** @typedef {import("@observablehq/plot").PlotOptions} PlotOptions */

/** @param {string} label @param {PlotOptions} options */
export function createChart(label, options) {
  const defaults = {
    width: CHART_WIDTH,
    height: 140,
    marginTop: 22,
    marginBottom: 36,
    marginLeft: 44,
    marginRight: 16,
  };
  const chart = plot({ ...defaults, ariaLabel: label, style: { fontSize: "11px" }, ...options });
  chart.setAttribute("role", "img");
  return chart;
}

/** @param {number} firstDay @param {number} lastDay @returns {import("@observablehq/plot").ScaleOptions} */
export function buildDayScale(firstDay, lastDay) {
  const ticks = lastDay - firstDay < 5 ? "day" : 5;
  return { type: "utc", domain: [toDate(firstDay), toDate(lastDay + 1)], ticks, label: null };
}

/** Returns the end of a day's bar, which leaves a gap where bars are wide. @param {number} day @param {number} dayCount */
export function getBarEnd(day, dayCount) {
  return toDate(day + (dayCount < 70 ? 0.88 : 1));
}

/** Returns a mark for the gaps in `days`, and its legend. @param {number[]} days @param {number} firstDay @param {number} lastDay */
function markMissingDays(days, firstDay, lastDay) {
  const runs = findMissingDays(days).filter(([first, last]) => last >= firstDay && first <= lastDay);
  /** @type {LegendEntry[]} */
  const entries = runs.length > 0 ? [{ label: "no data", colour: COLOURS.missing, shape: "area" }] : [];
  const mark = rect(runs, {
    x1: ([first]) => toDate(Math.max(first, firstDay)),
    x2: ([, last]) => toDate(Math.min(last, lastDay) + 1),
    fill: COLOURS.missing,
    className: "missing-days",
    title: () => "No data",
  });
  return { mark, entries };
}

/** @param {LegendEntry[]} entries */
export function createChartLegend(entries) {
  return createElement("p", { className: "chart-legend" }, createLegendEntries(entries));
}

/** Stacks the types. @param {string} label @param {{day: number, type?: number, value: number}[]} rows */
export function createDailyChart(
  label,
  rows,
  { firstDay, lastDay, days } = { firstDay: filter.firstDay, lastDay: filter.lastDay, days: dataDays },
) {
  if (!rows.some((row) => row.value > 0)) return null;
  const missingDays = markMissingDays(days, firstDay, lastDay);
  const totalsByType = sort(
    rollups(
      rows,
      (typeRows) => sum(typeRows, (row) => row.value),
      (row) => row.type,
    ),
    ([, total]) => -total,
  );
  const types = totalsByType.map(([type]) => type);
  const bars = rectY(
    sort(rows, (row) => types.indexOf(row.type)),
    {
      x1: (row) => toDate(row.day),
      x2: (row) => getBarEnd(row.day, lastDay - firstDay),
      y: "value",
      fill: (row) => TYPE_COLOURS[row.type] ?? COLOURS.selection,
      title: (row) => `${formatDay(row.day)}: ${formatQuantity(row.value)} ${data.type_labels[row.type] ?? ""}`,
    },
  );
  const chart = createChart(label, {
    x: buildDayScale(firstDay, lastDay),
    y: {
      label,
      labelArrow: "none",
      ticks: 4,
      tickFormat: (value) => (value < 1000 ? `${value}` : libraries.format("~s")(value)),
    },
    color: { type: "identity" },
    marks: [gridY({ ticks: 4 }), missingDays.mark, bars],
  });
  /** @type {LegendEntry[]} */
  const entries = totalsByType.flatMap(([type, total]) => {
    if (type === undefined || total === 0 || (type === UNKNOWN_TYPE && types.length === 1)) return [];
    return {
      label: `${formatIdentifier(data.type_labels[type])} ${formatQuantity(total)}`,
      colour: TYPE_COLOURS[type],
      shape: "area",
    };
  });
  return [chart, createChartLegend([...entries, ...missingDays.entries])];
}

/** @param {Call[]} calls @param {{day: number, value: number}[]} dailyMeansH */
export function createWaitChart(calls, dailyMeansH) {
  const { firstDay, lastDay } = filter;
  const missingDays = markMissingDays(dataDays, firstDay, lastDay);
  const chart = createChart("Waits at anchor", {
    height: 160,
    x: buildDayScale(firstDay, lastDay),
    y: { label: "Hours at anchor", labelArrow: "none", type: "sqrt", zero: true, ticks: 4, grid: true },
    marks: [
      missingDays.mark,
      dot(calls, {
        x: (call) => new Date(1000 * call.arrival_time),
        y: (call) => call.anchor_s / 3600,
        r: 2,
        fill: COLOURS.selection,
        fillOpacity: 0.45,
      }),
      ruleY(dailyMeansH, {
        x1: (row) => toDate(row.day),
        x2: (row) => toDate(row.day + 1),
        y: "value",
        stroke: COLOURS.outlier,
        strokeWidth: 2,
      }),
    ],
  });
  const legend = createChartLegend([
    { label: "one call", colour: COLOURS.selection, shape: "dot" },
    { label: "daily mean", colour: COLOURS.outlier, shape: "line" },
    ...missingDays.entries,
  ]);
  return [chart, legend];
}

/** @param {Route} route */
function buildDistanceScale({ length_m }) {
  return { domain: [0, length_m / 1000], label: "km from the start", ticks: 5 };
}

/** @param {Route} route @param {number[]} values One for each of some evenly spaced stations. */
function spreadAlongRoute({ length_m }, values) {
  return values.map((value, index) => [(index / (values.length - 1)) * (length_m / 1000), value]);
}

/** The y axis is logarithmic far from the centreline, so both the bands and the outliers show. @param {Route} route @param {Outlier[]} outliers */
export function createBoxplot(route, outliers) {
  const fenceM = Math.max(MIN_BOXPLOT_OFFSET_M, ...route.fence_m.flat().map(Math.abs));
  const limitM = Math.max(
    fenceM,
    ...route.envelope_m.flat().map(Math.abs),
    max(outliers.flatMap((leg) => leg.offsets_m.map(Math.abs))) ?? 0,
  );
  const createBand = (/** @type {Band} */ [port, starboard], /** @type {number} */ fillOpacity) =>
    areaY(spreadAlongRoute(route, port), { x: "0", y1: "1", y2: starboard, fill: COLOURS.corridor, fillOpacity });
  const createOutlierLine = (/** @type {Outlier} */ { along_shares, offsets_m }) => {
    const points = offsets_m.map((offset, index) => [(along_shares[index] * route.length_m) / 1000, offset]);
    return line(points, { stroke: COLOURS.outlier, strokeWidth: 1, strokeOpacity: 0.8 });
  };
  const ticks = limitM > 2 * fenceM ? [-limitM, -fenceM, 0, fenceM, limitM] : [-limitM, 0, limitM];
  const chart = createChart("Functional boxplot", {
    height: 190,
    marginLeft: 54,
    x: buildDistanceScale(route),
    y: {
      type: "symlog",
      constant: fenceM,
      domain: [limitM, -limitM],
      ticks,
      tickFormat: (offset) => formatDistance(Math.abs(offset)),
      label: "From the centreline, port side up",
      labelArrow: "none",
    },
    marks: [
      createBand(route.envelope_m, 0.3),
      createBand(route.interquartile_m, 0.8),
      route.fence_m.map((offsets) =>
        line(spreadAlongRoute(route, offsets), { stroke: COLOURS.label, strokeWidth: 1, strokeDasharray: "3 3" }),
      ),
      outliers.map(createOutlierLine),
      ruleY([0], { stroke: COLOURS.selection, strokeWidth: 2 }),
    ],
  });
  /** @type {LegendEntry[]} */
  const entries = [
    { label: "middle half", colour: COLOURS.corridor, shape: "area" },
    { label: "all normal legs", colour: "#cce8f8", shape: "area" },
    { label: "fence", colour: COLOURS.label, shape: "line" },
  ];
  if (outliers.length > 0) entries.push({ label: "outlier", colour: COLOURS.outlier, shape: "line" });
  return [chart, createChartLegend(entries)];
}

/** @param {Route} route */
export function createSpeedChart(route) {
  return createChart("Speed profile", {
    height: 120,
    x: buildDistanceScale(route),
    y: { label: "Median speed, kn", labelArrow: "none", zero: true, ticks: 3, grid: true },
    marks: [line(spreadAlongRoute(route, route.speeds_kn), { stroke: COLOURS.selection, strokeWidth: 2 })],
  });
}

/** @param {Route} route */
export function createTransitHistogram({ transit_range_s: [startS, endS], transit_counts, transit_p50_s }) {
  const [unitS, unit] = endS < 3 * 3600 ? [60, "minutes"] : [3600, "hours"];
  const getEdge = (/** @type {number} */ index) => (startS + (index * (endS - startS)) / transit_counts.length) / unitS;
  const median = [transit_p50_s / unitS];
  return createChart("Transit times", {
    x: { label: `${unit}; the outer bars include all beyond`, ticks: 6 },
    y: {
      label: "Legs",
      labelArrow: "none",
      ticks: 3,
      grid: true,
      tickFormat: (count) => (count % 1 ? "" : `${count}`),
    },
    marks: [
      rectY(transit_counts, {
        x1: (_, index) => getEdge(index),
        x2: (_, index) => getEdge(index + 1),
        y: (count) => count,
        insetRight: 1,
        fill: COLOURS.selection,
      }),
      ruleX(median, { stroke: COLOURS.outlier, strokeWidth: 2 }),
      text(median, { x: (x) => x, text: () => `median ${formatDuration(transit_p50_s)}`, frameAnchor: "top", dy: -13 }),
    ],
  });
}

/** Each bar holds 10% of the passages, so its height is their density. @param {Lane} lane */
export function createLateralChart({ offset_quantiles_m }) {
  const deciles = offset_quantiles_m.filter((_, index) => index % 2 === 0);
  const bars = pairs(deciles).filter(([left, right]) => right > left);
  if (bars.length === 0) return null;
  const unitM = 10 ** Math.floor(Math.log10((Math.max(...deciles) - Math.min(...deciles)) / 4));
  return createChart("Lateral distribution", {
    x: {
      label: "Metres from the centreline, positive to starboard",
      labelArrow: "none",
      labelAnchor: "center",
      ticks: 5,
      tickFormat: "~s",
    },
    y: { label: `% of passages in ${formatDistance(unitM)}`, labelArrow: "none", ticks: 3, grid: true },
    marks: [
      rectY(bars, {
        x1: "0",
        x2: "1",
        y: ([left, right]) => (100 * 2 * LATERAL_QUANTILE_SHARE * unitM) / (right - left),
        insetRight: 0.5,
        fill: COLOURS.lane,
      }),
      ruleX([0], { strokeDasharray: "3 3" }),
    ],
  });
}

/** @param {number[]} shares By UTC hour. */
export function createHourChart(shares) {
  const options = { x1: shares.map((_, hour) => hour), x2: shares.map((_, hour) => hour + 0.9), y: shares };
  return createChart("Hours of the day", {
    height: 120,
    x: { label: "Hour, UTC", ticks: [0, 6, 12, 18, 24], domain: [0, 24] },
    y: { label: "% of the time sailed", labelArrow: "none", percent: true, ticks: 3, grid: true },
    marks: [rectY(shares, { ...options, fill: COLOURS.selection })],
  });
}
