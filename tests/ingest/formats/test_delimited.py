import pytest

from tests.ingest.reader import load_content
from tests.ingest.samples import CSV_HEADER, CSV_ROWS, CSV_TEXT, make_utc_time

CSV_VARIANTS = {
    "byte-order mark and CRLF": "\ufeff" + CSV_TEXT.replace("\n", "\r\n"),
    "semicolons and decimal commas": CSV_TEXT.replace(",", ";").replace(".", ","),
    "tabs": CSV_TEXT.replace(",", "\t"),
    "pipes": CSV_TEXT.replace(",", "|"),
    "title rows": "AIS export, New York\nMade on 14 January\n\n" + CSV_TEXT,
    "a separator hint": "sep=;\n" + CSV_TEXT.replace(",", ";"),
    "blank rows": CSV_TEXT.replace("\n", "\n\n,,,,,,\n"),
    "lower case": CSV_TEXT.lower(),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CSV_TEXT.splitlines()),
    "spaces after commas": CSV_TEXT.replace(",", ", "),
    "trailing commas": CSV_TEXT.replace("\n", ",\n") + ",",
    "an index column": "\n".join([f",{CSV_HEADER}", *(f"{i},{row}" for i, row in enumerate(CSV_ROWS))]),
    "other names": CSV_TEXT.replace("LAT", "Latitude (deg)").replace("LON", "lng").replace("SOG", "Speed [kn]"),
    "a row saved as one cell": CSV_TEXT.replace(CSV_ROWS[1], f'"{CSV_ROWS[1]}"'),
    "concatenated files": "\n".join([CSV_HEADER, CSV_ROWS[0], CSV_HEADER, *CSV_ROWS[1:]]),
    "Excel's dates": CSV_TEXT.replace("2023-01-13T00", "1/13/2023 0"),
    "IDs as floats": CSV_TEXT.replace("367000001", "367000001.0"),
}


def test_plain_csv_is_parsed():
    rows = load_content(CSV_TEXT).get_rows("vessel_id", "time", "lon", "lat", "sog_kn", "cog_deg", "heading_deg")
    assert rows[0] == ("367000001", make_utc_time(2023, 1, 13), -74.25, 40.15, 10.5, 90.1, 90)


@pytest.mark.parametrize("text", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_each_variant_gives_the_same_table(text):
    result = load_content(text)
    assert result.positions == load_content(CSV_TEXT).positions
    assert result.row_status_counts == {"position": 3}
