// The data of queries/page/page_data.py. Times are seconds from 1970, and days are day numbers, both in UTC.

/** Metres of Web Mercator. */
type Position = number[];
type Path = Position[];
type Band = number[][];
type TimeRange = { start_time: number; end_time: number };

/** Parallel lists, with an entry for each day and vessel type. A feature may have further sums. */
interface DailyCounts {
  daily_day: number[];
  daily_type: number[];
  daily_count: number[];
  [sum: `daily_${string}`]: number[];
}

interface Vessel {
  vessel_id: string;
  name: string | null;
  type: number;
  length_m: number | null;
  call_sign: string | null;
  imo: string | null;
  sail_count: number;
}

interface Sail extends TimeRange {
  sail_id: string;
  vessel_id: string;
  distance_m: number;
  first_vertex: number;
  last_vertex: number;
  topics: number[];
  topic_percents: number[];
  codes: number[];
  code_counts: number[];
}

interface Port extends DailyCounts {
  port_id: string;
  name: string;
  kind: "berth" | "anchorage" | "gate";
  position: Position;
  harbour_id: string | null;
  harbour_name: string | null;
  locode: string | null;
}

interface Connection extends DailyCounts {
  origin_id: string;
  destination_id: string;
}

interface Route extends Connection {
  route_id: string;
  origin_name: string;
  destination_name: string;
  length_m: number;
  transit_p10_s: number;
  transit_p50_s: number;
  transit_p90_s: number;
  transit_range_s: number[];
  transit_counts: number[];
  centreline: Path[];
  corridor: Path[];
  corridor_50: Path[];
  fence_m: Band;
  envelope_m: Band;
  interquartile_m: Band;
  speeds_kn: number[];
}

interface Leg extends TimeRange {
  vessel_id: string;
  route_id: string;
}

interface Outlier extends Leg {
  leg_id: string;
  geometry: Path[];
  deviation_m: number;
  deviation_position: Position;
  deviation_kind: string | null;
  backtrack_m: number | null;
  along_shares: number[];
  offsets_m: number[];
}

interface Lane extends DailyCounts {
  lane_id: string;
  name: string;
  from_node_id: string;
  to_node_id: string;
  centreline: Path[];
  corridor_90: Path[];
  width_90_m: number;
  length_m: number;
  speed_p10_kn: number | null;
  speed_p50_kn: number | null;
  speed_p90_kn: number | null;
  length_mix: [string, number][] | null;
  offset_quantiles_m: number[];
  offset_mean_m: number | null;
  offset_std_m: number | null;
}

interface Harbour extends DailyCounts {
  harbour_id: string;
  harbour_name: string;
  berth_median_h: number | null;
  anchored_median_h: number | null;
  anchored_p90_h: number | null;
}

interface Call {
  vessel_id: string;
  harbour_id: string;
  arrival_time: number;
  departure_time: number;
  berth_s: number;
  anchor_s: number | null;
  is_arrival_truncated: boolean;
  is_departure_truncated: boolean;
  is_wait_truncated: boolean;
}

interface Zone extends DailyCounts {
  zone_id: string;
  name: string;
  kind: "line" | "area";
  alert: boolean;
  max_speed_kn: number | null;
  geometry: Path[];
}

interface ZoneEvent {
  vessel_id: string;
  zone_id: string;
  entry_time: number;
  exit_time: number;
  direction: string | null;
  speed_kn: number | null;
}

interface Pattern {
  topic: number;
  description: string;
  share: number;
  speed_kn: number;
  example_sail_ids: string[];
  hourly_shares: number[];
  arrow_positions: Path;
  /** Pairs of course in degrees and speed in knots. */
  arrow_motions: number[][];
}

interface WatchEvent extends TimeRange {
  anomaly_id: string;
  vessel_id: string;
  other_vessel_id: string | null;
  route_id: string | null;
  kind: string;
  score: number;
  explanation: string;
  place: string;
  position: Position;
  fix_positions: Path;
  fix_times: number[];
  fix_speeds_kn: (number | null)[];
  untimed_positions: Path;
}

interface Place {
  name: string;
  region: string;
  position: Position;
  isolation: number;
}

/** `x`, `y` and `row_counts` have an entry for each cell. The other arrays hold the rows of each cell in turn. */
interface DensityCells {
  level: number;
  x: Float64Array;
  y: Float64Array;
  row_counts: Float64Array;
  types: Float64Array;
  days: Float64Array;
  codes: Float64Array;
  codes_per_doubling: number;
}

interface Density {
  cell_m: number;
  column_count: number;
  pole_y: number;
  daily: DensityCells;
  total: DensityCells | null;
}

type LimitedTable =
  | "vessels"
  | "sails"
  | "routes"
  | "lanes"
  | "ports"
  | "connections"
  | "harbours"
  | "zones"
  | "zone_events"
  | "calls"
  | "events"
  | "outliers";

interface PageData {
  bounds: number[];
  type_labels: string[];
  data_days: Float64Array;
  patches: { box: number[]; rings: { path: Path }[] }[];
  places: Place[];
  density: Density | null;
  tracks: {
    x: Float64Array;
    y: Float64Array;
    unit_m: number;
    times: Float64Array;
    line_starts: Float64Array;
    vessel_ids: string[];
    vessel_starts: Float64Array;
    tolerance_m: number;
    first_day: number | null;
    has_all_vessels: boolean;
  };
  vessels: Vessel[];
  sails: Sail[];
  daily_sails: { day: number; type: number; value: number }[];
  ports: Port[];
  connections: Connection[];
  routes: Route[];
  legs: Leg[];
  outliers: Outlier[];
  lanes: Lane[];
  harbours: Harbour[];
  calls: Call[];
  zones: Zone[];
  zone_events: ZoneEvent[];
  patterns: Pattern[];
  events: WatchEvent[];
  summary: {
    input_row_counts: Record<string, number>;
    reject_reason_counts: Record<string, number>;
    drop_reason_counts: Record<string, number>;
    table_sizes: Record<string, number>;
    position_counts: number[][];
    loaded_days: Float64Array;
    is_stale: boolean;
    status_lines: Record<string, string>;
    empty_table_notes: string[];
    totals: Record<LimitedTable, number>;
    filter_description: string;
  };
}

// The page's own types.

type Content = Node | string | false | null | undefined | Content[];
type MapFeature = import("ol/Feature.js").default;
type LayerName =
  "density" | "tracks" | "lanes" | "routes" | "patterns" | "zones" | "ports" | "events" | "names" | "grid" | "online";

interface LegendEntry {
  label: string;
  colour: string;
  shape: "line" | "area" | "dot";
}

/** What a path in the URL shows. */
interface Scene {
  content: Content;
  /** Those that are on, unless the reader has chosen otherwise. */
  layers: LayerName[];
  /** Drawn above the layers. Their extent is shown, unless there is a `focus`. */
  selection?: MapFeature[];
  focus?: Path;
  legend?: LegendEntry[];
}

interface PageView {
  /** The tab that is current, if the view has none of its own. */
  parentName?: string;
  tabLabel?: string;
  /** Names an item in a message. */
  itemNoun?: string;
  showList?: () => Scene;
  /** Returns undefined if no item has the ID. */
  showItem?: (id: string, detail?: string) => Scene | undefined;
}

interface MapLayer {
  label: string;
  layer: import("ol/layer/Base.js").default;
  isEmpty?: boolean;
  /** Applies the filter. It is called before the layer is shown. */
  update?: () => void;
  createLegend?: () => Content;
}
