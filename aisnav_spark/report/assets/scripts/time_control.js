// The control under the map: the period, the vessel types, and playback.
import { COLOURS, TYPE_COLOURS } from "./colours.js";
import { DAY_S, data, toDay, UNKNOWN_TYPE } from "./data.js";
import { createElement, createNote, createSwatch, getElement, getInput } from "./elements.js";
import {
  FIRST_DAY,
  filter,
  hasFilter,
  hasPeriodFilter,
  LAST_DAY,
  matchesType,
  onFilterChange,
  setFilter,
} from "./filter.js";
import { formatDay, formatIdentifier, formatNumber, formatTime, parseDay } from "./format.js";
import { setPlaybackTime } from "./map/playback_layer.js";
import { describeTrackOmission } from "./omissions.js";
import { lines, times } from "./tracks.js";
import { brushX, max, rollups, scaleLinear, select, sort } from "./vendor/libraries.js";

const HISTOGRAM_HEIGHT = 26;
const firstDayInput = getInput("first-day");
const lastDayInput = getInput("last-day");
const slider = getInput("playback-time");
const playButton = getInput("play");
const brush = brushX();
const brushGroup = select(getElement("histogram")).append("svg").attr("height", HISTOGRAM_HEIGHT).append("g");
const dayScale = scaleLinear().domain([FIRST_DAY, LAST_DAY + 1]);
/** @type {number | undefined} */
let animationId;

function drawHistogram() {
  const width = getElement("histogram").clientWidth;
  const rows = data.summary.position_counts.filter(([day]) => day >= FIRST_DAY && day <= LAST_DAY);
  const getHeight = scaleLinear([0, max(rows, ([, count]) => count) ?? 1], [1, HISTOGRAM_HEIGHT]);
  const dayWidth = dayScale.range([0, width])(FIRST_DAY + 1);
  const barWidth = dayWidth > 4 ? dayWidth - 1 : dayWidth;
  const bars = rows.map(
    ([day, count]) => `M${dayScale(day)} ${HISTOGRAM_HEIGHT}v${-getHeight(count)}h${barWidth}V${HISTOGRAM_HEIGHT}Z`,
  );
  brushGroup
    .selectAll("path")
    .data([bars.join("")])
    .join("path")
    .attr("d", String)
    .attr("fill", COLOURS.still)
    .lower();
  brushGroup.call(
    brush.extent([
      [0, 0],
      [width, HISTOGRAM_HEIGHT],
    ]),
  );
  moveBrush();
}

function moveBrush() {
  brushGroup.call(brush.move, hasPeriodFilter() ? [dayScale(filter.firstDay), dayScale(filter.lastDay + 1)] : null);
}

/** A click selects one day. @param {import("d3").D3BrushEvent<unknown>} event */
function applyBrush({ selection, sourceEvent }) {
  if (!sourceEvent) return;
  const clickX =
    (sourceEvent.changedTouches?.[0] ?? sourceEvent).clientX - getElement("histogram").getBoundingClientRect().x;
  const [start, end] = /** @type {number[]} */ (selection ?? [clickX, clickX]).map(dayScale.invert);
  const firstDay = end - start < 1 ? Math.floor((start + end) / 2) : Math.round(start);
  setFilter({ firstDay, lastDay: Math.max(Math.round(end) - 1, firstDay) });
  moveBrush();
}

const typeCounts = sort(
  rollups(
    data.vessels,
    (vessels) => vessels.length,
    (vessel) => vessel.type,
  ),
  ([, count]) => -count,
);
const hasTypes = typeCounts.some(([type]) => type !== UNKNOWN_TYPE);
const typeCheckboxes = (hasTypes ? typeCounts : []).map(([type, count]) => {
  const checkbox = createElement("input", { type: "checkbox", value: `${type}` });
  const swatch = createSwatch({ colour: TYPE_COLOURS[type], shape: "dot" });
  const label = `${formatIdentifier(data.type_labels[type])} (${formatNumber(count)})`;
  getElement("type-switches").append(createElement("label", {}, checkbox, swatch, label));
  return checkbox;
});

function applyTypes() {
  setFilter({ types: typeCheckboxes.filter((checkbox) => checkbox.checked).map((checkbox) => Number(checkbox.value)) });
}

/** A half-typed date can be invalid, or on the wrong side of the other. It moves the other only on blur. @param {Event} event */
function applyDays({ target, type }) {
  if (!firstDayInput.validity.valid || !lastDayInput.validity.valid) return;
  const [firstDay, lastDay] = [firstDayInput, lastDayInput].map((input) => parseDay(input.value));
  const editedDay = target === firstDayInput ? firstDay : lastDay;
  if (firstDay <= lastDay) setFilter({ firstDay, lastDay });
  else if (type === "blur") setFilter({ firstDay: editedDay, lastDay: editedDay });
}

function showFilter() {
  for (const [input, day] of /** @type {const} */ ([
    [firstDayInput, filter.firstDay],
    [lastDayInput, filter.lastDay],
  ])) {
    if (input.value !== formatDay(day)) input.value = formatDay(day); // an assignment would end the typing
  }
  for (const checkbox of typeCheckboxes) checkbox.checked = filter.types.includes(Number(checkbox.value));
  const typeLabel =
    filter.types.length === 1
      ? formatIdentifier(data.type_labels[filter.types[0]])
      : `${filter.types.length || "All"} types`;
  getElement("type-summary").textContent = typeLabel;
  getElement("reset").hidden = !hasFilter();
  moveBrush();

  const start = Math.max(filter.firstDay, data.tracks.first_day ?? -Infinity) * DAY_S;
  const end = (filter.lastDay + 1) * DAY_S - 1;
  const hasTracks = start < end && lines.length > 0;
  Object.assign(slider, { min: start, max: end, disabled: !hasTracks });
  playButton.disabled = !hasTracks;
  if (hasTracks && !getElement("stop").hidden) showTime(slider.valueAsNumber);
  else stopPlayback();
}

/** @param {number} time */
function showTime(time) {
  slider.valueAsNumber = time;
  slider.ariaValueText = getElement("clock").textContent = `${formatTime(time)} UTC`;
  getElement("stop").hidden = false;
  setPlaybackTime(time);
}

function pausePlayback() {
  if (animationId !== undefined) cancelAnimationFrame(animationId);
  animationId = undefined;
  playButton.textContent = "Play";
}

function stopPlayback() {
  pausePlayback();
  slider.value = slider.min;
  getElement("clock").textContent = slider.disabled ? describeTrackOmission() : "";
  getElement("stop").hidden = true;
  setPlaybackTime(null);
}

/** Returns `time`, or the start of the next track if no vessel is reported then. @param {number} time */
function skipEmptyTime(time) {
  let nextTime = Infinity;
  for (const { first, last, type } of lines)
    if (times[last] >= time && matchesType(type)) nextTime = Math.min(nextTime, times[first]);
  return Math.max(time, nextTime);
}

function startPlayback() {
  const end = Number(slider.max);
  let time = slider.valueAsNumber < end ? slider.valueAsNumber : Number(slider.min);
  let previousMs = performance.now();
  const advanceTime = () => {
    const elapsedS = (performance.now() - previousMs) / 1000;
    previousMs = performance.now();
    time = Math.min(
      skipEmptyTime(Math.max(time + elapsedS * Number(getInput("playback-rate").value), Number(slider.min))),
      Number(slider.max),
    );
    showTime(time);
    if (time < Number(slider.max)) animationId = requestAnimationFrame(advanceTime);
    else pausePlayback();
  };
  playButton.textContent = "Pause";
  advanceTime();
}

/** Shows the vessels at `time`, and widens the period if it is outside. @param {number} time */
export function seekPlayback(time) {
  pausePlayback();
  setFilter({ firstDay: Math.min(filter.firstDay, toDay(time)), lastDay: Math.max(filter.lastDay, toDay(time)) });
  showTime(time);
}

export function startTimeControl() {
  if (!hasTypes) getElement("type-switches").append(createNote("No vessel in this lake has a type."));
  for (const input of [firstDayInput, lastDayInput]) {
    Object.assign(input, {
      min: formatDay(FIRST_DAY),
      max: formatDay(LAST_DAY),
      onchange: applyDays,
    });
    input.addEventListener("blur", applyDays);
    input.addEventListener("blur", showFilter);
  }
  getElement("type-switches").onchange = applyTypes;
  getElement("reset").onclick = () => setFilter({ firstDay: FIRST_DAY, lastDay: LAST_DAY, types: [] });
  playButton.onclick = () => (animationId === undefined ? startPlayback() : pausePlayback());
  getElement("stop").onclick = () => {
    stopPlayback();
    playButton.focus();
  };
  slider.oninput = () => {
    pausePlayback();
    showTime(slider.valueAsNumber);
  };
  brush.on("end", applyBrush);
  drawHistogram();
  new ResizeObserver(drawHistogram).observe(getElement("histogram"));
  onFilterChange(showFilter);
  showFilter();
}
