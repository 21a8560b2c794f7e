// One search of everything that has a name or an ID, whatever the filter.
import { COLOURS } from "../colours.js";
import { data, getRouteName } from "../data.js";
import { createItem, createNote, createSection, createTitle } from "../elements.js";
import { formatNumber } from "../format.js";
import { buildSquare, describePlace, formatCoordinates, WORLD_WIDTH_M } from "../geography.js";
import { createPagedList } from "../lists.js";
import { createDot } from "../map/features.js";
import { createOmissionNotice } from "../omissions.js";
import { fromLonLat, sort, toLonLat } from "../vendor/libraries.js";
import * as items from "./items.js";

const FIRST_RESULT_COUNT = 6;
const PLACE_RADIUS_M = 8000;
const COORDINATES_PATTERN = /^(-?\d+(?:\.\d+)?)°?\s*([ns])?[\s,;]+(-?\d+(?:\.\d+)?)°?\s*([ew])?$/i;

/** Ignores case, accents and punctuation. @param {string} text */
function toSearchText(text) {
  return text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim();
}

/**
 * @template Item
 * @param {string} heading @param {Item[]} rows @param {(item: Item) => (string | null)[]} getTexts The first is the name.
 * @param {(item: Item) => HTMLElement} createRow
 */
function defineCategory(heading, rows, getTexts, createRow) {
  /** @type {{row: Item, fields: string[], text: string}[] | undefined} */
  let entries;
  return (/** @type {string} */ query) => {
    entries ??= rows.map((row) => {
      const fields = getTexts(row).map((field) => toSearchText(field ?? ""));
      return { row, fields, text: fields.join(" ") };
    });
    const words = query.split(" ");
    const getRank = (/** @type {{fields: string[]}} */ { fields }) =>
      fields.includes(query) ? 0 : fields[0].startsWith(query) ? 1 : 2;
    const matches = sort(
      entries.filter(({ text }) => words.every((word) => text.includes(word))),
      getRank,
    );
    const list = createPagedList(matches, ({ row }) => createRow(row), FIRST_RESULT_COUNT);
    return {
      rank: matches.length > 0 ? getRank(matches[0]) : 3,
      section: createSection(`${heading} (${formatNumber(matches.length)})`, list),
    };
  };
}

/** @param {Position} position @param {string} title @param {string} subtitle */
function createPlaceItem(position, title, subtitle) {
  const [lon, lat] = toLonLat(position);
  return createItem({ href: `#places/${lat.toFixed(4)},${lon.toFixed(4)}`, title, subtitle });
}

const CATEGORIES = [
  defineCategory("Harbours", data.harbours, (harbour) => [harbour.harbour_name], items.createHarbourItem),
  defineCategory(
    "Vessels",
    data.vessels,
    ({ name, vessel_id, imo, call_sign }) => [name, vessel_id, imo, call_sign],
    (vessel) => items.createVesselItem(vessel.vessel_id),
  ),
  defineCategory("Zones", data.zones, (zone) => [zone.name], items.createZoneItem),
  defineCategory(
    "Places",
    data.places,
    (place) => [place.name],
    (place) => createPlaceItem(place.position, place.name, place.region),
  ),
  defineCategory("Ports", data.ports, (port) => [port.name, port.locode], items.createPortItem),
  defineCategory("Routes", data.routes, (route) => [getRouteName(route)], items.createRouteItem),
  defineCategory("Lanes", data.lanes, (lane) => [lane.name], items.createLaneItem),
];

/** Reads a latitude and then a longitude, in decimal degrees. @param {string} text */
function parseCoordinates(text) {
  const [, latText, latSide, lonText, lonSide] = COORDINATES_PATTERN.exec(text.trim().toLowerCase()) ?? [];
  const lat = Number(latText) * (latSide === "s" ? -1 : 1);
  const lon = Number(lonText) * (lonSide === "w" ? -1 : 1);
  if (!(Math.abs(lat) <= 85 && Math.abs(lon) <= 180)) return undefined;
  const [x, y] = fromLonLat([lon, lat]);
  const [west] = data.patches[0].box;
  return [x - WORLD_WIDTH_M * Math.floor((x - west) / WORLD_WIDTH_M), y];
}

/** @type {PageView} */
export const SEARCH_VIEW = {
  parentName: "traffic",
  showItem(text) {
    const query = toSearchText(text);
    const position = parseCoordinates(text);
    const sails = data.sails.filter(({ sail_id }) => sail_id === query);
    const sections = [
      position &&
        createSection("Coordinates", createPlaceItem(position, formatCoordinates(position), describePlace(position))),
      createSection(
        "Sails",
        sails.map((sail) => items.createSailItem(sail)),
      ),
      ...sort(query ? CATEGORIES.map((findMatches) => findMatches(query)) : [], ({ rank }) => rank).map(
        ({ section }) => section,
      ),
    ].filter(Boolean);
    const hint =
      "Type a vessel's name, MMSI, IMO number or call sign; a place, port, route or lane; or a latitude and longitude.";
    const content = [
      createTitle("Search", sections.length === 0 && query && `Nothing matches "${text}"`),
      sections.length > 0 ? sections : createNote(hint),
      createOmissionNotice("vessels"),
    ];
    return { content, layers: ["density"] };
  },
};

/** @type {PageView} */
export const PLACES_VIEW = {
  parentName: "traffic",
  itemNoun: "place",
  showItem(text) {
    const position = parseCoordinates(text);
    if (!position) return undefined;
    const measurePort = (/** @type {Port} */ port) =>
      Math.hypot(port.position[0] - position[0], port.position[1] - position[1]);
    const ports = sort(
      data.ports.filter((port) => measurePort(port) < 2 * PLACE_RADIUS_M),
      measurePort,
    );
    const place = data.places.find(
      (place) => Math.hypot(place.position[0] - position[0], place.position[1] - position[1]) < 50,
    );
    return {
      content: [
        createTitle(
          place?.name ?? formatCoordinates(position),
          place ? formatCoordinates(position) : describePlace(position),
        ),
        createSection("Ports nearby", createPagedList(ports, items.createPortItem, FIRST_RESULT_COUNT)),
      ],
      layers: ["density", "ports"],
      selection: [createDot(position, { colour: COLOURS.outlier, radius: 7 })],
      focus: buildSquare(position, PLACE_RADIUS_M),
      legend: [{ label: "this place", colour: COLOURS.outlier, shape: "dot" }],
    };
  },
};
