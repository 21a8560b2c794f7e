from tests.ingest.reader import load_content
from tests.ingest.samples import CSV_HEADER


def test_negative_noaa_courses_are_converted_to_unsigned():
    courses = (-100.1, -49.6)  # the second is 360, "not available"
    rows = [f"367000001,2023-01-13T00:00:0{i},40,-74,1.5,{course},1" for i, course in enumerate(courses)]
    assert load_content("\n".join([CSV_HEADER, *rows]))["cog_deg"] == [309.5, None]
