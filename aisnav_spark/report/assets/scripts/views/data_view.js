// What was loaded, what is missing, and how much of the lake the page holds.
import { createDailyChart } from "../charts.js";
import { data, dropStrayDays, findMissingDays } from "../data.js";
import { createElement, createNote, createSection, createTable, createTitle } from "../elements.js";
import { formatCount, formatDays, formatDistance, formatIdentifier, formatNumber } from "../format.js";
import { createPagedList } from "../lists.js";
import { createTrackNotice, createUnfilteredNotice, SELECTION_RULES } from "../omissions.js";
import { sum } from "../vendor/libraries.js";

const { summary } = data;

/** A count is undefined until its stage has run. @param {Record<string, number | undefined>} counts */
function createCountTable(counts) {
  const rows = Object.entries(counts).flatMap(([name, count]) =>
    count === undefined ? [] : [[formatIdentifier(name), formatNumber(count)]],
  );
  return createTable(rows);
}

function createCoverageSection() {
  const loadedDays = Array.from(summary.loaded_days);
  const days = dropStrayDays(loadedDays);
  if (days.length === 0) return null;
  const [firstDay, lastDay] = [days[0], days[days.length - 1]];
  const rows = summary.position_counts
    .filter(([day]) => day >= firstDay && day <= lastDay)
    .map(([day, value]) => ({ day, value }));
  const runs = findMissingDays(loadedDays);
  const missingCount = sum(runs, ([first, last]) => last - first + 1);
  const createRun = (/** @type {number[]} */ [first, last]) =>
    createElement("div", { className: "item" }, formatDays(first, last));
  return [
    createSection(
      "Coverage",
      createDailyChart("Positions each day", rows, { firstDay, lastDay, days }),
      runs.length === 0 && createNote("No day is missing."),
    ),
    createSection(`${formatCount(missingCount, "missing day")}`, createPagedList(runs, createRun, 12)),
  ];
}

function createContentSection() {
  const names = /** @type {LimitedTable[]} */ (Object.keys(SELECTION_RULES)).filter((name) => summary.totals[name] > 0);
  const rows = names.map((name) => {
    const total = formatNumber(summary.totals[name]);
    return [
      formatIdentifier(name),
      data[name].length < summary.totals[name] ? `${formatNumber(data[name].length)} of ${total}` : `all ${total}`,
    ];
  });
  const { density, tracks } = data;
  const [totalCell, dailyCell] = [density?.total, density?.daily].map(
    (cells) => density && formatDistance(density.cell_m * 2 ** (cells ?? density.daily).level),
  );
  return createSection(
    "What this page holds",
    createTable(rows),
    createTrackNotice(),
    createNote(`Tracks under way are simplified to ${formatDistance(tracks.tolerance_m)}.`),
    density &&
      createNote(
        `Density is of all the traffic, in cells of ${totalCell}${dailyCell === totalCell ? "" : `, or of ${dailyCell} for a period`}.`,
      ),
  );
}

/** @type {PageView} */
export const DATA_VIEW = {
  tabLabel: "Data",
  showList() {
    const { read, rejected, other, outside, duplicate, kept } = summary.input_row_counts;
    const rowCounts = createCountTable({
      Read: read,
      "− rejected": rejected,
      "− no vessel position": other,
      "− outside the region": outside,
      "− duplicate": duplicate,
      Positions: kept,
      "− dropped by cleaning": summary.table_sizes.dropped,
    });
    const statusLines = Object.entries(summary.status_lines).map(([label, line]) => `${label}: ${line}`);
    const content = [
      createTitle("Data", "The whole lake"),
      createUnfilteredNotice("These counts are"),
      createCoverageSection(),
      createSection("Rows in and out", rowCounts),
      createSection("Reasons for rejection", createCountTable(summary.reject_reason_counts)),
      createSection("Reasons for dropping", createCountTable(summary.drop_reason_counts)),
      createContentSection(),
      createSection("Status", [...statusLines, ...summary.empty_table_notes].map(createNote)),
    ];
    return { content, layers: ["density"] };
  },
};
