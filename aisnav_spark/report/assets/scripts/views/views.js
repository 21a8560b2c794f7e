import { DATA_VIEW } from "./data_view.js";
import { HARBOURS_VIEW } from "./harbours.js";
import { LANES_VIEW } from "./lanes.js";
import { PATTERNS_VIEW } from "./patterns.js";
import { PORTS_VIEW } from "./ports.js";
import { OUTLIERS_VIEW, ROUTES_VIEW } from "./routes.js";
import { SAILS_VIEW } from "./sails.js";
import { PLACES_VIEW, SEARCH_VIEW } from "./search.js";
import { TRAFFIC_VIEW } from "./traffic.js";
import { VESSELS_VIEW } from "./vessels.js";
import { WATCH_VIEW } from "./watch.js";
import { ZONES_VIEW } from "./zones.js";

/** @type {Record<string, PageView>} By the name in the URL, in the order of the tabs. */
export const VIEWS = {
  traffic: TRAFFIC_VIEW,
  lanes: LANES_VIEW,
  routes: ROUTES_VIEW,
  outliers: OUTLIERS_VIEW,
  patterns: PATTERNS_VIEW,
  harbours: HARBOURS_VIEW,
  ports: PORTS_VIEW,
  zones: ZONES_VIEW,
  watch: WATCH_VIEW,
  vessels: VESSELS_VIEW,
  sails: SAILS_VIEW,
  data: DATA_VIEW,
  search: SEARCH_VIEW,
  places: PLACES_VIEW,
};
