import { createHourChart } from "../charts.js";
import { COLOURS } from "../colours.js";
import { data } from "../data.js";
import { createItem, createNote, createSection, createTitle, formatHref } from "../elements.js";
import { formatCount, joinParts } from "../format.js";
import { createSortedList } from "../lists.js";
import { createLine } from "../map/features.js";
import { createPatternArrows, SPEED_LEGEND } from "../map/result_layers.js";
import { createUnfilteredNotice } from "../omissions.js";
import { getSailPaths } from "../tracks.js";
import { sort } from "../vendor/libraries.js";
import { createSailItem } from "./items.js";

const EXAMPLE_COUNT = 5;

/** @param {Pattern} pattern @param {string} [remark] */
export function createPatternItem({ topic, description }, remark) {
  return createItem({
    href: formatHref("patterns", topic),
    title: joinParts(`Pattern ${topic}`, remark),
    subtitle: description,
  });
}

/** The lake's examples come first, if the page has them. @param {Pattern} pattern */
function findExampleSails({ topic, example_sail_ids }) {
  const sails = data.sails.filter((sail) => sail.topics.includes(topic));
  const getPercent = (/** @type {Sail} */ sail) => sail.topic_percents[sail.topics.indexOf(topic)];
  return sort(
    sails,
    (sail) => !example_sail_ids.includes(sail.sail_id),
    (sail) => -getPercent(sail),
  ).slice(0, EXAMPLE_COUNT);
}

/** @type {PageView} */
export const PATTERNS_VIEW = {
  tabLabel: "Patterns",
  itemNoun: "pattern",
  showList() {
    const content = [
      createTitle("Patterns", formatCount(data.patterns.length, "pattern")),
      createNote("A pattern is a set of positions, courses and speeds that occur in the same sails."),
      createUnfilteredNotice("Patterns are"),
      createSortedList("patterns", data.patterns, (pattern) => createPatternItem(pattern), {
        Busiest: (pattern) => -pattern.share,
        Fastest: (pattern) => -pattern.speed_kn,
      }),
    ];
    return { content, layers: ["density", "patterns"] };
  },
  showItem(id) {
    const pattern = data.patterns.find(({ topic }) => `${topic}` === id);
    if (!pattern) return undefined;
    const sails = findExampleSails(pattern);
    const content = [
      createTitle(`Pattern ${pattern.topic}`, pattern.description),
      createUnfilteredNotice("Patterns are"),
      createSection("Hours of the day", pattern.hourly_shares.length > 0 && createHourChart(pattern.hourly_shares)),
      createSection(
        "Example sails",
        sails.map((sail) => createSailItem(sail)),
      ),
    ];
    /** @type {LegendEntry[]} */
    const sailEntries = sails.length > 0 ? [{ label: "example sail", colour: COLOURS.outlier, shape: "line" }] : [];
    return {
      content,
      layers: ["density"],
      selection: [
        createLine(sails.flatMap(getSailPaths), { colour: COLOURS.outlier, width: 1 }),
        ...createPatternArrows(pattern, 8),
      ],
      focus: pattern.arrow_positions,
      legend: [...SPEED_LEGEND, ...sailEntries],
    };
  },
};
