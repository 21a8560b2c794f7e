// The first view: all the traffic, and the busiest and most unusual parts of it.
import { createDailyChart } from "../charts.js";
import { data, dataDays } from "../data.js";
import { createFigures, createNotice, createSection, createTitle } from "../elements.js";
import {
  filter,
  hasFilter,
  hasPeriodFilter,
  matchesDay,
  matchesEvent,
  matchesType,
  selectFeatures,
  sumCounts,
} from "../filter.js";
import { formatCount, formatNumber } from "../format.js";
import { createOmissionNotice, createTrackNotice } from "../omissions.js";
import { sort, sum } from "../vendor/libraries.js";
import { createEventItem, createHarbourItem, createLaneItem } from "./items.js";
import { selectVessels } from "./vessels.js";

const TOP_COUNT = 3;

function describeMissingResults() {
  if (!("sails" in data.summary.table_sizes))
    return "The lake has only positions so far. To draw them, run: aisnav run";
  if (data.summary.is_stale)
    return "Some results are out of date. To bring in the latest data and settings, run: aisnav update";
  return !data.density && "The lake has no density, so the map shows tracks. To add it, run: aisnav density";
}

/** @template {DailyCounts} Item @param {Item[]} features */
function selectBusiest(features) {
  return sort(selectFeatures(features), (feature) => -sumCounts(feature)).slice(0, TOP_COUNT);
}

/** @type {PageView} */
export const TRAFFIC_VIEW = {
  tabLabel: "Traffic",
  showList() {
    const events = data.events.filter(matchesEvent);
    const dailySails = data.daily_sails.filter(({ day, type }) => matchesDay(day) && matchesType(type));
    const { first_day, has_all_vessels } = data.tracks;
    const areVesselsKnown =
      !hasPeriodFilter() || (has_all_vessels && filter.firstDay >= (first_day ?? filter.firstDay));
    const figures = createFigures({
      ...(areVesselsKnown && { vessels: formatNumber(selectVessels().length) }),
      sails: formatNumber(hasFilter() ? sum(dailySails, (row) => row.value) : data.summary.totals.sails),
      ...("port_calls" in data.summary.table_sizes && {
        "port calls": formatNumber(sum(data.harbours, (harbour) => sumCounts(harbour))),
      }),
      events: formatNumber(hasFilter() ? events.length : Math.max(data.summary.totals.events, events.length)),
    });
    const content = [
      createTitle("Traffic", `${formatCount(dataDays.filter(matchesDay).length, "day")} with data`),
      figures,
      createNotice(describeMissingResults()),
      /** @type {const} */ (["vessels", "harbours", "events"]).map(createOmissionNotice),
      createTrackNotice(),
      createDailyChart("Sails that begin each day", dailySails),
      createSection("Busiest harbours", selectBusiest(data.harbours).map(createHarbourItem)),
      createSection("Busiest lanes", selectBusiest(data.lanes).map(createLaneItem)),
      createSection("Most unusual", events.slice(0, TOP_COUNT).map(createEventItem)),
    ];
    return { content, layers: ["density"] };
  },
};
