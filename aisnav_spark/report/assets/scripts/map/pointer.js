// What the pointer does on the map: it shows coordinates and tooltips, and opens features.
import { getElement } from "../elements.js";
import { joinParts } from "../format.js";
import { formatCoordinates } from "../geography.js";
import { describeDensity } from "./density_layer.js";
import { map } from "./map.js";
import { findPlaybackVessel } from "./playback_layer.js";
import { findTrack } from "./track_layer.js";

const HIT_TOLERANCE_PX = 6;

/** @typedef {import("ol/MapBrowserEvent.js").default} PointerEvent */

/** @param {PointerEvent} event */
function getHitDistance({ frameState }) {
  return HIT_TOLERANCE_PX * (frameState?.viewState.resolution ?? 0);
}

/** An event has priority over any other feature, even a nearer one. @param {PointerEvent} event @returns {import("./features.js").Link | undefined} */
function findLink(event) {
  const features = map.getFeaturesAtPixel(event.pixel, { hitTolerance: HIT_TOLERANCE_PX, checkWrapped: false });
  const links = features.map((feature) => feature.getProperties()).filter((link) => link.tooltip);
  const eventLink = links.find((link) => link.href?.startsWith("#watch"));
  return eventLink ?? findPlaybackVessel(event.coordinate, getHitDistance(event)) ?? links[0];
}

/** @param {PointerEvent} event @param {string} [text] */
function showReadouts({ coordinate, pixel: [x, y] }, text = "") {
  getElement("coordinates").textContent = joinParts(formatCoordinates(coordinate), describeDensity(coordinate));
  const tooltip = getElement("tooltip");
  Object.assign(tooltip, { textContent: text, hidden: !text });
  const left = Math.min(x + 12, getElement("map").clientWidth - tooltip.offsetWidth - 4);
  tooltip.style.translate = `${Math.max(left, 4)}px ${Math.max(y - tooltip.offsetHeight - 8, 4)}px`;
}

/** @param {(href: string) => void} openLink */
export function handlePointer(openLink) {
  map.on("pointermove", (event) => {
    const link = event.dragging ? undefined : findLink(event);
    getElement("map").style.cursor = link?.href ? "pointer" : "";
    showReadouts(event, link?.tooltip);
  });
  map.on("singleclick", (event) => {
    const link = findLink(event) ?? findTrack(event.coordinate, getHitDistance(event));
    showReadouts(event, link?.href ? "" : link?.tooltip);
    if (link?.href) openLink(link.href);
  });
  getElement("map").onpointerleave = () => {
    getElement("tooltip").hidden = true;
    getElement("coordinates").textContent = "";
  };
}
