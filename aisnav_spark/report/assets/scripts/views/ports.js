import { createDailyChart } from "../charts.js";
import { data, getPortName, portsById } from "../data.js";
import { createItem, createNote, createSection, createTitle, formatHref } from "../elements.js";
import { listDailyCounts, selectFeatures, sumCounts } from "../filter.js";
import { formatCount } from "../format.js";
import { buildSquare, formatCoordinates } from "../geography.js";
import { createPagedList, createSortedList } from "../lists.js";
import { createLabel } from "../map/features.js";
import { createRouteFeatures, ROUTE_LEGEND_ENTRY } from "../map/result_layers.js";
import { createOmissionNotice } from "../omissions.js";
import { sort } from "../vendor/libraries.js";
import { createHarbourItem, createListTitle, createPortItem, createRouteItem, describePort } from "./items.js";

const MIN_FOCUS_RADIUS_M = 3000;

/** @typedef {"origin_id" | "destination_id"} End */

/** Lists the port at `otherEnd` of each connection that has `port` at `end`. @param {string} heading @param {Port} port @param {End} end @param {End} otherEnd */
function createConnectionSection(heading, port, end, otherEnd) {
  const connections = data.connections.filter(
    (connection) => connection[end] === port.port_id && sumCounts(connection) > 0,
  );
  const createRow = (/** @type {Connection} */ connection) => {
    const portId = connection[otherEnd];
    return createItem({
      href: formatHref("ports", portId),
      title: getPortName(portId),
      subtitle: formatCount(sumCounts(connection), "leg"),
    });
  };
  const list = createPagedList(
    sort(connections, (connection) => -sumCounts(connection)),
    createRow,
  );
  return createSection(`${heading} ${formatCount(connections.length, "port")}`, list);
}

/** @type {PageView} */
export const PORTS_VIEW = {
  tabLabel: "Ports",
  itemNoun: "port",
  showList() {
    const ports = selectFeatures(data.ports);
    const description = "Legs begin and end at a berth, at an anchorage, or at a gate on the edge of the data.";
    const content = [
      createListTitle("Ports", "port", ports.length, description, {
        table: "ports",
        command: "routes",
        reason: "The lake has no ports.",
      }),
      createOmissionNotice("ports"),
      createSortedList("ports", ports, createPortItem, {
        "Most visits": (port) => -sumCounts(port),
        Name: (port) => port.name,
      }),
    ];
    return { content, layers: ["density", "ports"] };
  },
  showItem(id) {
    const port = portsById.get(id);
    if (!port) return undefined;
    const routes = selectFeatures(data.routes).filter((route) => route.origin_id === id || route.destination_id === id);
    const content = [
      createTitle(port.name, describePort(port)),
      createNote(formatCoordinates(port.position)),
      createDailyChart("Visits each day", listDailyCounts(port)),
      createSection(
        "Harbour",
        data.harbours.filter(({ harbour_id }) => harbour_id === port.harbour_id).map(createHarbourItem),
      ),
      createSection("Routes", createPagedList(routes, createRouteItem)),
      createOmissionNotice("connections"),
      createConnectionSection("Leaving for", port, "origin_id", "destination_id"),
      createConnectionSection("Arriving from", port, "destination_id", "origin_id"),
    ];
    const focus = [
      ...buildSquare(port.position, MIN_FOCUS_RADIUS_M),
      ...routes.flatMap((route) => route.centreline.flat()),
    ];
    const selection = [...createRouteFeatures(routes), createLabel(port.position, port.name)];
    return {
      content,
      layers: ["density", "ports"],
      selection,
      focus,
      legend: routes.length > 0 ? [ROUTE_LEGEND_ENTRY] : [],
    };
  },
};
