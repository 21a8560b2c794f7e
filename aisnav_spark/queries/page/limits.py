"""The limits on a page's content, which bound its size and the time to make it and to draw it."""

from dataclasses import astuple, dataclass

MAX_PAGE_BYTES = 15_000_000


@dataclass(frozen=True)
class PageLimits:
    track_points: int = 5_000_000  # that are read from `fragments`
    track_vertices: int = 1_000_000  # that remain of them
    sails: int = 80_000
    density_rows: int = 700_000  # of the whole period's cells, and again of the daily ones
    daily_count_rows: int = 200_000  # of each table of counts by feature, day and vessel type
    vessels: int = 60_000
    routes: int = 1000
    lanes: int = 3000
    ports: int = 5000
    outliers: int = 1000
    events: int = 1000
    timed_rows: int = 50_000  # of each of `port_calls`, `zone_events` and `legs`
    shape_vertices: int = 60_000  # of each column of geometries

    def scale_down(self, factor: float) -> PageLimits:
        return PageLimits(*(int(limit * factor) for limit in astuple(self)))
