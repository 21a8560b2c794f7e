// The land, the names of places, the grid of coordinates, and the optional online map.
import { COLOURS, withOpacity } from "../colours.js";
import { data, portsByHarbour } from "../data.js";
import { getElement } from "../elements.js";
import * as libraries from "../vendor/libraries.js";
import { createCanvasLayer } from "./canvas_layer.js";
import { createLabelStyle, FONT_FAMILY } from "./features.js";

const { containsExtent, Feature, Fill, Graticule, intersects, MVT, Point, Stroke, Style, Text } = libraries;
const MIN_PATCH_WIDTH_PX = 150; // a smaller patch would add no visible detail
const MIN_LABEL_ISOLATION_PX = 85;
const LABELLED_HARBOUR_COUNT = 5;
const MAX_TOWN_DISTANCE_M = 50_000;
// OpenFreeMap needs no key and no Referer header, which a page that is opened from a file cannot send.
const TILE_JSON_URL = "https://tiles.openfreemap.org/planet";

// Coordinates are relative to each patch's corner, because a canvas has single precision.
const patches = data.patches.map(({ box, rings }) => {
  const outline = new Path2D();
  for (const { path } of rings) {
    outline.moveTo(path[0][0] - box[0], box[3] - path[0][1]);
    for (const [x, y] of path) outline.lineTo(x - box[0], box[3] - y);
  }
  return { box, outline };
});

export const { layer: landLayer } = createCanvasLayer((context, { extent, resolution }) => {
  const visiblePatches = patches.filter(
    ({ box }, index) => index === 0 || (intersects(box, extent) && box[2] - box[0] > MIN_PATCH_WIDTH_PX * resolution),
  );
  const firstIndex = visiblePatches.findLastIndex(({ box }) => containsExtent(box, extent));
  for (const { box, outline } of visiblePatches.slice(Math.max(firstIndex, 0))) {
    const left = (box[0] - extent[0]) / resolution;
    const top = (extent[3] - box[3]) / resolution;
    // Whole pixels inside the patch, so that its edge is not blended with the patch below.
    const clip = new Path2D();
    const [width, height] = [box[2] - box[0], box[3] - box[1]].map((size) => Math.floor(size / resolution) - 1);
    clip.rect(Math.ceil(left), Math.ceil(top), width, height);
    context.save();
    context.clip(clip);
    context.fillStyle = COLOURS.sea;
    context.fillRect(0, 0, context.canvas.width, context.canvas.height);
    context.setTransform(1 / resolution, 0, 0, 1 / resolution, left, top);
    context.fillStyle = COLOURS.land;
    context.fill(outline, "evenodd");
    context.restore();
  }
});

// The towns of the busiest harbours are labelled at every zoom.
const harbourPlaces = data.harbours.slice(0, LABELLED_HARBOUR_COUNT).map(({ harbour_id, harbour_name }) => {
  const [x, y] = portsByHarbour.get(harbour_id)?.[0].position ?? [];
  return data.places.find(
    ({ name, position }) => name === harbour_name && Math.hypot(position[0] - x, position[1] - y) < MAX_TOWN_DISTANCE_M,
  );
});
const placeFeatures = data.places.map((place, index) => {
  const isHarbour = harbourPlaces.includes(place);
  const style = createLabelStyle(place.name, {
    font: "11px",
    colour: COLOURS.label,
    offsetY: 0,
    priority: isHarbour ? 1 : -index,
  });
  return new Feature({ geometry: new Point(place.position), style, isolation: isHarbour ? Infinity : place.isolation });
});

/** @type {MapLayer} */
export const NAME_LAYER = {
  label: "Place names",
  layer: new libraries.VectorLayer({
    source: new libraries.VectorSource({ features: placeFeatures, wrapX: false }),
    style: (place, resolution) =>
      place.get("isolation") > MIN_LABEL_ISOLATION_PX * resolution ? place.get("style") : [],
    declutter: "labels",
  }),
};

/** @param {import("ol/style/Text.js").Options} options */
function createGridLabelStyle(options) {
  return new Text({ font: `10px ${FONT_FAMILY}`, fill: new Fill({ color: COLOURS.label }), ...options });
}

/** @type {MapLayer} */
export const GRID_LAYER = {
  label: "Grid of coordinates",
  layer: new Graticule({
    showLabels: true,
    targetSize: 220,
    strokeStyle: new Stroke({ color: withOpacity(COLOURS.label, 0.14), width: 1 }),
    lonLabelPosition: 1,
    lonLabelStyle: createGridLabelStyle({ textBaseline: "top", offsetY: 3 }),
    latLabelStyle: createGridLabelStyle({ textAlign: "end", textBaseline: "bottom", offsetX: -3 }),
  }),
};

/** @type {Record<string, import("ol/style.js").Style>} By the name of a layer of the OpenMapTiles schema. */
const ONLINE_STYLES = {
  water: new Style({ fill: new Fill({ color: COLOURS.sea }), zIndex: 1 }),
  waterway: new Style({ stroke: new Stroke({ color: COLOURS.sea, width: 1.5 }), zIndex: 1 }),
  transportation: new Style({ stroke: new Stroke({ color: "#ddd6c6", width: 1 }), zIndex: 2 }),
  building: new Style({ fill: new Fill({ color: "#e6e0d2" }), zIndex: 2 }),
};
const onlineLayer = new libraries.VectorTileLayer({
  style: (feature) => (feature.get("class") === "ferry" ? [] : ONLINE_STYLES[feature.get("layer")]),
  visible: false,
});

/** Until its tiles' address is known, the layer is transparent, and the offline land shows. */
async function loadOnlineSource() {
  const credit = getElement("online-credit");
  const failure = getElement("online-failure");
  failure.hidden = true;
  credit.hidden = !onlineLayer.getVisible();
  if (credit.hidden || onlineLayer.getSource()) return;
  try {
    const { tiles, maxzoom } = await (await fetch(TILE_JSON_URL)).json();
    const format = new MVT({ layers: Object.keys(ONLINE_STYLES) });
    onlineLayer.setSource(new libraries.VectorTileSource({ format, urls: tiles, maxZoom: maxzoom }));
    onlineLayer.setBackground(COLOURS.land);
  } catch {
    failure.hidden = !onlineLayer.getVisible();
  }
}
onlineLayer.on("change:visible", loadOnlineSource);

/** @type {MapLayer} */
export const ONLINE_LAYER = { label: "Online base map, with rivers and docks", layer: onlineLayer };
