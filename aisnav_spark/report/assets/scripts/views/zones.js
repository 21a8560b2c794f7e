import { createDailyChart } from "../charts.js";
import { data, zonesById } from "../data.js";
import { createSection, createTable, createTitle } from "../elements.js";
import { listDailyCounts, matchesRow, sumCounts } from "../filter.js";
import { formatDuration, formatNumber, joinParts } from "../format.js";
import { createPagedList, createSortedList } from "../lists.js";
import { createZoneFeatures, ZONE_LEGEND_ENTRY } from "../map/result_layers.js";
import { createOmissionNotice } from "../omissions.js";
import { createListTitle, createVesselTimeItem, createZoneItem, describeZone } from "./items.js";

const DIRECTIONS = ["northbound", "southbound", "eastbound", "westbound", "inbound", "outbound"];

/** @param {ZoneEvent} event */
export function describeZoneEvent({ entry_time, exit_time, direction, speed_kn }) {
  return joinParts(
    direction ?? `stayed ${formatDuration(exit_time - entry_time)}`,
    speed_kn !== null && `${speed_kn.toFixed(1)} kn`,
  );
}

/** @param {ZoneEvent} event */
function createZoneEventItem(event) {
  return createVesselTimeItem(event.vessel_id, event.entry_time, describeZoneEvent(event));
}

/** @type {PageView} */
export const ZONES_VIEW = {
  tabLabel: "Zones",
  itemNoun: "zone",
  showList() {
    const description =
      "A zone is a line or an area that you give. To add some, run aisnav zones --set zones.file=FILE, and then aisnav report.";
    const content = [
      data.zones.length > 0
        ? createTitle("Zones", "Crossings of lines, and stays in areas")
        : createListTitle("Zones", "zone", 0, description),
      createOmissionNotice("zones"),
      createSortedList("zones", data.zones, createZoneItem, {
        Busiest: (zone) => -sumCounts(zone),
        Name: (zone) => zone.name,
      }),
    ];
    return { content, layers: ["density", "zones"] };
  },
  showItem(id) {
    const zone = zonesById.get(id);
    if (!zone) return undefined;
    const noun = zone.kind === "line" ? "Crossings" : "Stays";
    const directions = DIRECTIONS.filter((direction) => `daily_${direction}` in zone && sumCounts(zone, direction) > 0);
    const events = data.zone_events.filter(
      ({ zone_id, vessel_id, entry_time }) =>
        zone_id === id && matchesRow({ vessel_id, start_time: entry_time, end_time: entry_time }),
    );
    const content = [
      createTitle(zone.name, describeZone(zone)),
      createDailyChart(`${noun} each day`, listDailyCounts(zone)),
      createSection(
        "By direction",
        createTable(directions.map((direction) => [direction, formatNumber(sumCounts(zone, direction))])),
      ),
      createSection(
        `Latest ${noun.toLowerCase()}`,
        createOmissionNotice("zone_events"),
        createPagedList(events, createZoneEventItem),
      ),
    ];
    return { content, layers: ["density"], selection: createZoneFeatures(zone, 4), legend: [ZONE_LEGEND_ENTRY] };
  },
};
