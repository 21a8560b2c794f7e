// Shapes to draw on the map. A feature with an `href` opens it on a click, and shows its `tooltip` under the pointer.
import { COLOURS, withOpacity } from "../colours.js";
import * as libraries from "../vendor/libraries.js";

const { Circle, Feature, Fill, MultiLineString, MultiPolygon, Point, RegularShape, Stroke, Style, Text } = libraries;

/** @typedef {{href?: string, tooltip?: string}} Link */

export const FONT_FAMILY = "system-ui, sans-serif";
const WHITE_OUTLINE = new Stroke({ color: "#fff", width: 1.5 });
const MIN_ARROW_LINE_PX = 45;

/** @param {import("ol/geom.js").Geometry} geometry @param {import("ol/style/Style.js").StyleLike} style @param {Link} link */
function createFeature(geometry, style, { href, tooltip }) {
  const feature = new Feature({ geometry, href, tooltip });
  feature.setStyle(style);
  return feature;
}

/** @param {Path[]} paths @param {{colour: string, width: number, dash?: number[]} & Link} options */
export function createLine(paths, { colour, width, dash, ...link }) {
  const style = new Style({ stroke: new Stroke({ color: colour, width, lineDash: dash }) });
  return createFeature(new MultiLineString(paths), style, link);
}

/** @param {Path[]} rings @param {{colour: string, opacity: number} & Link} options */
export function createArea(rings, { colour, opacity, ...link }) {
  const style = new Style({ fill: new Fill({ color: withOpacity(colour, opacity) }) });
  /** @type {Path[][]} */
  const polygons = [];
  for (const ring of rings) {
    const previous = polygons.at(-1);
    const isHole =
      previous && ring.every((position) => new MultiPolygon([[previous[0]]]).intersectsCoordinate(position));
    if (isHole) previous.push(ring);
    else polygons.push([ring]);
  }
  return createFeature(new MultiPolygon(polygons), style, link);
}

/** @param {Position} position @param {{colour: string, radius: number} & Link} options */
export function createDot(position, { colour, radius, ...link }) {
  const image = new Circle({ radius, fill: new Fill({ color: colour }), stroke: WHITE_OUTLINE, declutterMode: "none" });
  return createFeature(new Point(position), new Style({ image, zIndex: 2 }), link);
}

/** @param {string} colour @param {number} radius @param {number} rotation Clockwise from north, in radians. */
function createArrowStyle(colour, radius, rotation) {
  const fill = new Fill({ color: colour });
  const image = new RegularShape({ points: 3, radius, fill, rotation, scale: [0.75, 1.2], declutterMode: "none" });
  return new Style({ image, zIndex: 1 });
}

/** @param {Position} position @param {{colour: string, radius: number, courseDeg: number} & Link} options */
export function createArrow(position, { colour, radius, courseDeg, ...link }) {
  return createFeature(new Point(position), createArrowStyle(colour, radius, (courseDeg * Math.PI) / 180), link);
}

/** Returns an arrow at the middle of the longest path, drawn when the path is long enough. @param {Path[]} paths @param {string} colour */
export function createDirectionArrows(paths, colour, radius = 7) {
  const line = libraries.least(new MultiLineString(paths).getLineStrings(), (part) => -part.getLength());
  if (!line) return [];
  const [[x1, y1], position, [x2, y2]] = [0.49, 0.5, 0.51].map((share) => line.getCoordinateAt(share));
  const style = createArrowStyle(colour, radius, Math.atan2(x2 - x1, y2 - y1));
  const maxResolution = line.getLength() / MIN_ARROW_LINE_PX;
  return [createFeature(new Point(position), (_, resolution) => (resolution < maxResolution ? style : []), {})];
}

/** @param {string} label @param {{font?: string, colour?: string, offsetY?: number, priority?: number}} options */
export function createLabelStyle(label, { font = "600 12px", colour = COLOURS.text, offsetY = -14, priority = 3 }) {
  const text = new Text({
    text: label,
    font: `${font} ${FONT_FAMILY}`,
    fill: new Fill({ color: colour }),
    stroke: new Stroke({ color: withOpacity("#fff", 0.85), width: 3 }),
    offsetY,
    padding: [2, 6, 2, 6],
  });
  return new Style({ text, zIndex: priority });
}

/** Of two labels that overlap, one is not drawn. @param {Position} position @param {string} label */
export function createLabel(position, label) {
  return createFeature(new Point(position), createLabelStyle(label, {}), {});
}
