import { createDailyChart, createWaitChart } from "../charts.js";
import { data, getVesselType, harboursById, portsByHarbour, toDay } from "../data.js";
import { createFacts, createFigures, createNote, createSection, createTitle } from "../elements.js";
import { listDailyCounts, matchesDay, matchesType, selectFeatures, sumCounts, toDailyMean } from "../filter.js";
import { formatDuration, formatNumber, formatQuantity } from "../format.js";
import { createPagedList, createSortedList } from "../lists.js";
import { createLabel } from "../map/features.js";
import { createOmissionNotice, createUnfilteredNotice } from "../omissions.js";
import { rollups, sum } from "../vendor/libraries.js";
import { createHarbourItem, createListTitle, createPortItem, createVesselTimeItem, describeCall } from "./items.js";

const FIRST_ROW_COUNT = 8;

/** @param {Harbour} harbour */
function getPorts({ harbour_id }) {
  return portsByHarbour.get(harbour_id) ?? [];
}

/** @param {Harbour} harbour */
function computeDailyMeanWaits(harbour) {
  const hours = listDailyCounts(harbour, "wait_h");
  const rows = listDailyCounts(harbour, "waits").map(({ day, value }, index) => ({
    day,
    count: value,
    hours: hours[index].value,
  }));
  const means = rollups(
    rows,
    (dayRows) => sum(dayRows, (row) => row.hours) / sum(dayRows, (row) => row.count),
    (row) => row.day,
  );
  return means.filter(([, value]) => value > 0).map(([day, value]) => ({ day, value }));
}

/** @param {Call} call */
function createCallItem(call) {
  return createVesselTimeItem(call.vessel_id, call.arrival_time, describeCall(call));
}

/** @param {Harbour} harbour @returns {Scene} */
function showHarbour(harbour) {
  const ports = getPorts(harbour);
  const calls = data.calls.filter(
    (call) =>
      call.harbour_id === harbour.harbour_id &&
      !call.is_arrival_truncated &&
      matchesDay(toDay(call.arrival_time)) &&
      matchesType(getVesselType(call.vessel_id)),
  );
  const waitCount = sumCounts(harbour, "waits");
  const waitingCalls = calls.filter((call) => call.anchor_s && !call.is_wait_truncated);
  const formatHours = (/** @type {number | null} */ hours) => hours !== null && formatDuration(3600 * hours);
  const medians = createFacts({
    "Median time at berth": formatHours(harbour.berth_median_h),
    "Median wait, of those that anchored": formatHours(harbour.anchored_median_h),
    "One wait in ten exceeds": formatHours(harbour.anchored_p90_h),
  });
  const content = [
    createTitle(harbour.harbour_name, ports[0]?.locode),
    createFigures({
      calls: formatNumber(sumCounts(harbour)),
      "calls a day": formatQuantity(toDailyMean(sumCounts(harbour))),
      "anchored first": formatNumber(sumCounts(harbour, "anchored")),
    }),
    createSection("Calls", createDailyChart("Arrivals each day", listDailyCounts(harbour))),
    createOmissionNotice("calls"),
    createSection(
      "Waiting times",
      waitCount > 0
        ? createWaitChart(waitingCalls, computeDailyMeanWaits(harbour))
        : createNote("No whole wait at anchor was observed."),
    ),
    createSection("Typical times", medians && createUnfilteredNotice("These times are", false), medians),
    createSection("Latest calls", createPagedList(calls, createCallItem, FIRST_ROW_COUNT)),
    createSection("Berths and anchorages", createPagedList(ports, createPortItem, FIRST_ROW_COUNT)),
  ];
  const berths = ports.filter((port) => port.kind === "berth");
  return {
    content,
    layers: ["density", "ports"],
    selection: berths.map((port) => createLabel(port.position, port.name)),
    focus: berths.map((port) => port.position),
  };
}

/** @type {PageView} */
export const HARBOURS_VIEW = {
  tabLabel: "Harbours",
  itemNoun: "harbour",
  showList() {
    const harbours = selectFeatures(data.harbours);
    const description =
      "A harbour is the berths and anchorages that go by one name. A call counts if its arrival was observed.";
    const content = [
      createListTitle("Harbours", "harbour", harbours.length, description, {
        table: "port_calls",
        command: "calls",
        reason: "The lake has no port calls. Each needs a berth that vessels were seen to visit.",
      }),
      createOmissionNotice("harbours"),
      createSortedList("harbours", harbours, createHarbourItem, {
        "Most calls": (harbour) => -sumCounts(harbour),
        "Most waiting": (harbour) => -sumCounts(harbour, "wait_h"),
        Name: (harbour) => harbour.harbour_name,
      }),
    ];
    const labels = harbours.flatMap((harbour) =>
      getPorts(harbour)
        .slice(0, 1)
        .map((port) => createLabel(port.position, harbour.harbour_name)),
    );
    return { content, layers: ["density", "ports"], selection: labels };
  },
  showItem(id) {
    const harbour = harboursById.get(id);
    return harbour && showHarbour(harbour);
  },
};
