import pytest

from tests.ingest.reader import load_content


def test_csv_and_nmea_contain_the_same_reports(tmp_path, aisnav):
    def simulate_first_day(file_format):
        output_directory = tmp_path / file_format
        assert aisnav("simulate", "--out", output_directory, "--format", file_format, "--rows", 20_000).status == 0
        return load_content(min(output_directory.glob("ais-*")).read_bytes())

    csv = simulate_first_day("csv")
    nmea = simulate_first_day("nmea")
    assert csv.get_rows("vessel_id", "time", "sog_kn") == nmea.get_rows("vessel_id", "time", "sog_kn") != []
    assert csv["lon"] == pytest.approx(nmea["lon"], abs=1e-6)
