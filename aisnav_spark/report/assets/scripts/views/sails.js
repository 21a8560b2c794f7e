import { COLOURS } from "../colours.js";
import { data, getVesselName } from "../data.js";
import { createFacts, createNote, createNotice, createSection, createTitle, formatHref } from "../elements.js";
import { formatTime, formatTimeRange } from "../format.js";
import { describePlace, MERCATOR_RADIUS_M } from "../geography.js";
import { createDirectionArrows, createLine } from "../map/features.js";
import { createOmissionNotice } from "../omissions.js";
import { getPosition, getSailPaths, times } from "../tracks.js";
import { MultiLineString, sort, sum } from "../vendor/libraries.js";
import { createPlaybackButton, createSailItem, createVesselItem, describeSail } from "./items.js";
import { createPatternItem } from "./patterns.js";
import { createHourLabels } from "./vessels.js";

const SIMILAR_SAIL_COUNT = 5;
const MAX_CANDIDATE_COUNT = 50;
const MAX_MEETING_DISTANCE_M = 5000;

/** @param {Sail} sail @param {import("ol/geom.js").MultiLineString} line */
function passesNear(sail, line) {
  return getSailPaths(sail)
    .flat()
    .some(([x, y]) => {
      const [nearestX, nearestY] = line.getClosestPoint([x, y]);
      return Math.hypot(x - nearestX, y - nearestY) < MAX_MEETING_DISTANCE_M * Math.cosh(y / MERCATOR_RADIUS_M);
    });
}

/** Ranks by the similarity of `aisnav similar`, the weighted Jaccard index of the codes, among the sails that pass near. @param {Sail} query */
function findSimilarSails(query) {
  const countsByCode = new Map(query.codes.map((code, index) => [code, query.code_counts[index]]));
  const queryCount = sum(query.code_counts);
  const matches = data.sails.flatMap((sail) => {
    const sharedCount = sum(sail.codes, (code, index) =>
      Math.min(sail.code_counts[index], countsByCode.get(code) ?? 0),
    );
    if (sail === query || sharedCount === 0) return [];
    return { sail, similarity: sharedCount / (queryCount + sum(sail.code_counts) - sharedCount) };
  });
  const line = new MultiLineString(getSailPaths(query));
  const candidates = sort(matches, (match) => -match.similarity).slice(0, MAX_CANDIDATE_COUNT);
  return candidates.filter(({ sail }) => passesNear(sail, line)).slice(0, SIMILAR_SAIL_COUNT);
}

/** @type {PageView} */
export const SAILS_VIEW = {
  parentName: "vessels",
  itemNoun: "sail",
  showItem(id) {
    const sail = data.sails.find(({ sail_id }) => sail_id === id);
    if (!sail) return undefined;
    const paths = getSailPaths(sail);
    const matches = findSimilarSails(sail);
    const mix = sort(
      sail.topics.map((topic, index) => [topic, sail.topic_percents[index]]),
      ([, percent]) => -percent,
    );
    const hasStart = times[sail.first_vertex] <= sail.start_time;
    const hasEnd = times[sail.last_vertex] >= sail.end_time;
    const content = [
      createTitle(`${getVesselName(sail.vessel_id)}, ${formatTime(sail.start_time)}`, describeSail(sail)),
      createFacts({
        "Time, UTC": formatTimeRange(sail.start_time, sail.end_time),
        Begins: hasStart && describePlace(getPosition(sail.first_vertex)),
        Ends: hasEnd && describePlace(getPosition(sail.last_vertex)),
        ID: sail.sail_id,
      }),
      createNotice(
        !(hasStart && hasEnd) && "The map draws only the part of this sail on the days that the page has tracks for.",
      ),
      createPlaybackButton(times[sail.first_vertex]),
      createSection("Vessel", createVesselItem(sail.vessel_id)),
      createSection(
        "Mix of patterns",
        mix.map(([topic, percent]) => createPatternItem(data.patterns[topic], `${percent}% of this sail`)),
      ),
      createSection(
        "Most similar sails",
        createOmissionNotice("sails"),
        matches.map(({ sail, similarity }) => createSailItem(sail, `similarity ${similarity.toFixed(2)}`)),
        matches.length === 0 &&
          createNote(`The page has none. To search the lake, run: aisnav similar ${sail.sail_id}`),
      ),
    ];
    const similarLines = matches.map(({ sail }) => {
      const link = { href: formatHref("sails", sail.sail_id), tooltip: getVesselName(sail.vessel_id) };
      return createLine(getSailPaths(sail), { colour: COLOURS.outlier, width: 1.2, ...link });
    });
    /** @type {LegendEntry[]} */
    const legend = [{ label: "this sail", colour: COLOURS.selection, shape: "line" }];
    if (matches.length > 0) legend.push({ label: "similar sail", colour: COLOURS.outlier, shape: "line" });
    const selection = [
      ...similarLines,
      createLine(paths, { colour: COLOURS.selection, width: 3.5 }),
      ...createDirectionArrows(paths, COLOURS.selection, 10),
      ...createHourLabels(sail.vessel_id, sail.start_time, sail.end_time),
    ];
    return { content, layers: ["density"], selection, focus: paths.flat(), legend };
  },
};
