// The map, with its layer switches and a legend of what is drawn.
import { data } from "../data.js";
import { createElement, createLegendEntries, flattenContent, getElement } from "../elements.js";
import { onFilterChange } from "../filter.js";
import * as libraries from "../vendor/libraries.js";
import { GRID_LAYER, landLayer, NAME_LAYER, ONLINE_LAYER } from "./base_layers.js";
import { DENSITY_LAYER, isDensityCoarse, setDensityMuted } from "./density_layer.js";
import { createPlaybackLegend, playbackLayer } from "./playback_layer.js";
import { EVENT_LAYER, LANE_LAYER, PATTERN_LAYER, PORT_LAYER, ROUTE_LAYER, ZONE_LAYER } from "./result_layers.js";
import { setTracksMuted, TRACK_LAYER } from "./track_layer.js";

const MIN_FIT_RESOLUTION_M = 4;
const MAX_ZOOM = 18;

/** @type {Record<LayerName, MapLayer>} In the order of their switches. */
const LAYERS = {
  density: DENSITY_LAYER,
  tracks: TRACK_LAYER,
  lanes: LANE_LAYER,
  routes: ROUTE_LAYER,
  patterns: PATTERN_LAYER,
  zones: ZONE_LAYER,
  ports: PORT_LAYER,
  events: EVENT_LAYER,
  names: NAME_LAYER,
  grid: GRID_LAYER,
  online: ONLINE_LAYER,
};
const LAYER_NAMES = /** @type {LayerName[]} */ (Object.keys(LAYERS));
/** @type {LayerName[]} Traffic is in colour unless it is behind one of these, or a selection. */
const FOREGROUND_NAMES = ["lanes", "routes", "patterns", "zones", "events"];
/** @type {Map<LayerName, boolean>} The reader's choices, which hold in every view. */
const chosenVisibility = new Map();
const updatedNames = new Set();
/** @type {Omit<Scene, "content">} */
let scene = { layers: [] };

const selectionSource = new libraries.VectorSource({ wrapX: false });
const view = new libraries.View({
  extent: data.patches[0].box,
  showFullExtent: true,
  maxZoom: MAX_ZOOM,
  enableRotation: false,
});
export const map = new libraries.OpenLayersMap({
  target: "map",
  view,
  controls: [new libraries.Zoom(), new libraries.ScaleLine({ units: "metric" })],
  interactions: libraries.createDefaultInteractions({ onFocusOnly: false }),
  layers: [
    landLayer,
    ...[ONLINE_LAYER, GRID_LAYER, DENSITY_LAYER, TRACK_LAYER, NAME_LAYER].map(({ layer }) => layer),
    ...[ZONE_LAYER, LANE_LAYER, ROUTE_LAYER, PATTERN_LAYER, PORT_LAYER].map(({ layer }) => layer),
    new libraries.VectorLayer({ source: selectionSource, declutter: "labels" }),
    playbackLayer,
    EVENT_LAYER.layer,
  ],
});

const switches = new Map(
  LAYER_NAMES.filter((name) => !LAYERS[name].isEmpty).map((name) => {
    const checkbox = createElement("input", { type: "checkbox" });
    checkbox.onchange = () => {
      chosenVisibility.set(name, checkbox.checked);
      updateLayers();
    };
    getElement("layer-switches").append(createElement("label", {}, checkbox, LAYERS[name].label));
    return [name, checkbox];
  }),
);

function hasForeground() {
  return !!scene.selection?.length || playbackLayer.getVisible() || FOREGROUND_NAMES.some(isLayerShown);
}

/** Behind other layers, tracks stand in for density where its cells would be large, if the page has them all. */
function areTracksBackground() {
  if (!scene.layers.includes("density") || chosenVisibility.has("density") || chosenVisibility.get("tracks") === false)
    return false;
  const hasAllTracks = data.tracks.first_day === null;
  return DENSITY_LAYER.isEmpty || (hasAllTracks && hasForeground() && isDensityCoarse(view.getResolution() ?? 0));
}

/** @param {LayerName} name @returns {boolean} */
function isLayerShown(name) {
  let isDefault = name === "names" || name === "grid" || scene.layers.includes(name);
  if (name === "density") isDefault &&= !areTracksBackground();
  if (name === "tracks") isDefault ||= areTracksBackground();
  return !LAYERS[name].isEmpty && (chosenVisibility.get(name) ?? isDefault);
}

function updateLegend() {
  const content = flattenContent([
    createLegendEntries(scene.legend ?? []),
    playbackLayer.getVisible() && createPlaybackLegend(),
    LAYER_NAMES.filter(isLayerShown)
      .toReversed()
      .map((name) => LAYERS[name].createLegend?.()),
  ]);
  getElement("legend-entries").replaceChildren(...content);
  getElement("legend").hidden = content.length === 0;
}

function updateLayers() {
  setDensityMuted(hasForeground() || isLayerShown("tracks"));
  setTracksMuted(playbackLayer.getVisible() || (hasForeground() && !chosenVisibility.get("tracks")));
  for (const name of LAYER_NAMES) {
    const isShown = isLayerShown(name);
    if (isShown && !updatedNames.has(name)) {
      LAYERS[name].update?.();
      updatedNames.add(name);
    }
    LAYERS[name].layer.setVisible(isShown);
    Object.assign(switches.get(name) ?? {}, { checked: isShown });
  }
  updateLegend();
}

/** @param {Omit<Scene, "content">} newScene */
export function showScene(newScene) {
  scene = newScene;
  selectionSource.clear(true);
  selectionSource.addFeatures(scene.selection ?? []);
  updateLayers();
}

/** @param {number[]} extent */
function fitExtent(extent) {
  const margin = 0.1 * Math.min(...(map.getSize() ?? [0]));
  view.fit(extent, { padding: Array(4).fill(margin), minResolution: MIN_FIT_RESOLUTION_M });
}

/** Leaves the map as it is if the scene has no focus and no selection. */
export function fitScene() {
  const extent = scene.focus ? libraries.boundingExtent(scene.focus) : selectionSource.getExtent();
  if (extent?.every(Number.isFinite)) fitExtent(extent);
}

export function getViewport() {
  return { center: view.getCenter(), resolution: view.getResolution() };
}

/** @param {ReturnType<typeof getViewport>} viewport */
export function setViewport({ center, resolution }) {
  view.setResolution(resolution);
  view.setCenter(center);
}

onFilterChange(() => updatedNames.clear()); // the panel then shows its scene again
view.on("change:resolution", () => {
  if (isLayerShown("tracks") !== TRACK_LAYER.layer.getVisible()) updateLayers();
});
playbackLayer.on("change:visible", updateLayers);
DENSITY_LAYER.layer.addEventListener("legendchange", updateLegend);
getElement("fit-all").onclick = () => fitExtent(data.bounds);
const wideWindow = matchMedia("(min-width: 761px)");
const toggleLegend = () => getElement("legend").toggleAttribute("open", wideWindow.matches);
wideWindow.onchange = toggleLegend;
toggleLegend();
map.on("rendercomplete", () => getElement("map").setAttribute("aria-busy", "false"));
fitExtent(data.bounds);
