// A layer that is drawn as one image for each view of the map.
import { createElement } from "../elements.js";
import { ImageCanvasSource, ImageLayer } from "../vendor/libraries.js";

/** @typedef {{extent: number[], resolution: number, pixelRatio: number}} CanvasView `resolution` is for a canvas pixel. */

const MARGIN_RATIO = 1.2; // of the image's size over the map's, so that a short drag shows no edge

/** @param {(context: CanvasRenderingContext2D, view: CanvasView) => void} drawImage */
export function createCanvasLayer(drawImage) {
  const source = new ImageCanvasSource({
    ratio: MARGIN_RATIO,
    canvasFunction(extent, resolution, pixelRatio, [width, height]) {
      const canvas = createElement("canvas", { width: Math.round(width), height: Math.round(height) });
      const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      drawImage(context, { extent, resolution: resolution / pixelRatio, pixelRatio });
      return canvas;
    },
  });
  return { layer: new ImageLayer({ source }), redrawLayer: () => source.changed() };
}
