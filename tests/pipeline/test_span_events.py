import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import shapely

from aisnav_spark.core.progress import Progress
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import ENCOUNTERS_STAGE, ZONE_ENTRIES_STAGE
from aisnav_spark.pipeline.run import run_pipeline
from aisnav_spark.traffic.zone_file import read_zones
from harness.lakes import read_table, sort_rows
from harness.span_events import detect_encounters, detect_zone_entries
from tests.anomalies.test_encounters import DAY_S, HOUR_S, make_meeting
from tests.traffic.zone_builders import write_geojson


def test_daily_updates_equal_a_backfill_and_a_new_zone_redoes_no_other_kind(spark, tmp_path, aisnav):
    lake_path = tmp_path / "lake"
    site = shapely.box(-25.1, -0.1, -24.9, 0.1)
    zones_path = write_geojson(tmp_path / "zones.geojson", (site, {"name": "Site", "alert": "yes"}))
    positions = make_meeting(start_s=DAY_S - HOUR_S)

    def assert_events_equal_a_backfill(expected_count):
        stored_positions = read_table(lake_path, "positions")
        expected = pa.concat_tables(
            [detect_encounters(stored_positions), detect_zone_entries(stored_positions, read_zones(zones_path))]
        )
        assert sort_rows(read_table(lake_path, "anomalies").cast(expected.schema)) == sort_rows(expected)
        assert len(expected) == expected_count

    for day in positions["day"].unique().to_pylist():
        day_file = tmp_path / f"{day}.csv"
        pyarrow.csv.write_csv(positions.filter(pc.field("day") == day).select([0, 1, 2, 3]), day_file)
        stages = [ENCOUNTERS_STAGE, ZONE_ENTRIES_STAGE]
        run_pipeline(Lake(lake_path), "update", [str(day_file)], stages, {"zones.file": str(zones_path)}, Progress())
    assert_events_equal_a_backfill(expected_count=3)

    versions = Lake(lake_path).versions
    write_geojson(zones_path, (site, {"name": "Site", "max_speed_kn": 10}))
    assert aisnav("zones", "--lake", lake_path).status == 0
    assert_events_equal_a_backfill(expected_count=5)
    changed_tables = {name for name, _ in Lake(lake_path).versions.items() - versions.items()}
    assert changed_tables == {"zones", "zone_contacts", "zone_events", "zone_entry_spans", "anomalies"}
