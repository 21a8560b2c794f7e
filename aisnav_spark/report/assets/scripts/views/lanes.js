import { createDailyChart, createLateralChart } from "../charts.js";
import { COLOURS, withOpacity } from "../colours.js";
import { data } from "../data.js";
import { createFacts, createSection, createTable, createTitle } from "../elements.js";
import { listDailyCounts, selectFeatures, sumCounts } from "../filter.js";
import { formatDistance, formatNumber, formatQuantity } from "../format.js";
import { createSortedList } from "../lists.js";
import { createArea, createDirectionArrows, createLine } from "../map/features.js";
import { createOmissionNotice, createUnfilteredNotice } from "../omissions.js";
import { createLaneItem, createListTitle, describeLane } from "./items.js";

/** @param {Lane} lane */
function createLaneFacts({ width_90_m, offset_mean_m, offset_std_m, speed_p10_kn, speed_p50_kn, speed_p90_kn }) {
  const [slow, median, fast] = [speed_p10_kn, speed_p50_kn, speed_p90_kn].map((speed) => speed?.toFixed(1));
  return createFacts({
    "Width that holds 90%": formatDistance(width_90_m),
    "Mean offset":
      offset_mean_m !== null &&
      `${formatDistance(Math.abs(offset_mean_m))} to ${offset_mean_m < 0 ? "port" : "starboard"}`,
    "Standard deviation": offset_std_m !== null && formatDistance(offset_std_m),
    "Median speed": median && `${median} kn`,
    "Speed of four in five": slow && `${slow} to ${fast} kn`,
  });
}

/** @type {PageView} */
export const LANES_VIEW = {
  tabLabel: "Lanes",
  itemNoun: "lane",
  showList() {
    const lanes = selectFeatures(data.lanes);
    const description = "A lane is one direction of one stream of traffic, between two junctions.";
    const content = [
      createListTitle("Lanes", "lane", lanes.length, description, {
        table: "lanes",
        command: "lanes",
        reason: "The lake has no lanes. Each needs several vessels that go the same way.",
      }),
      createOmissionNotice("lanes"),
      createSortedList("lanes", lanes, createLaneItem, {
        "Most ships": (lane) => -sumCounts(lane),
        Longest: (lane) => -lane.length_m,
        Widest: (lane) => -lane.width_90_m,
        Name: (lane) => lane.name,
      }),
    ];
    return { content, layers: ["density", "lanes"] };
  },
  showItem(id) {
    const lane = data.lanes.find(({ lane_id }) => lane_id === id);
    if (!lane) return undefined;
    const previousLanes = data.lanes.filter((other) => other.to_node_id === lane.from_node_id);
    const nextLanes = data.lanes.filter((other) => other.from_node_id === lane.to_node_id);
    const content = [
      createTitle(lane.name, describeLane(lane)),
      createSection(
        `Ships a day, of ${formatQuantity(sumCounts(lane))} in all`,
        createDailyChart("Ships through a cross-section", listDailyCounts(lane)),
      ),
      createSection(
        "Lateral distribution",
        createUnfilteredNotice("The figures below are"),
        createLateralChart(lane),
        createLaneFacts(lane),
      ),
      createSection(
        "Ships by length",
        createTable((lane.length_mix ?? []).map(([label, count]) => [label, formatNumber(count)])),
      ),
      createSection("Ships come from", previousLanes.map(createLaneItem)),
      createSection("Ships continue on", nextLanes.map(createLaneItem)),
    ];
    return {
      content,
      layers: ["density", "lanes"],
      selection: [
        createArea(lane.corridor_90, { colour: COLOURS.corridor, opacity: 0.5 }),
        createLine(lane.centreline, { colour: COLOURS.selection, width: 4 }),
        ...createDirectionArrows(lane.centreline, COLOURS.selection, 10),
      ],
      legend: [
        { label: "this lane", colour: COLOURS.selection, shape: "line" },
        { label: "90% of this lane's ships", colour: withOpacity(COLOURS.corridor, 0.5), shape: "area" },
      ],
    };
  },
};
