import json

import pytest

from tests.ingest.reader import load_content
from tests.ingest.samples import AISSTREAM_MESSAGE, PIRAEUS_CSV_TEXT, make_utc_time

# The same position report in each source's layout.
SAMPLES_BY_SOURCE = {
    "NOAA from 2025": "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,imo,call_sign,vessel_type,"
    "status,length,width,draft,cargo,transceiver\n"
    "219000001,2023-02-01 01:04:54,10.25,55.5,7.5,80.5,81,A,IMO9383663,B,70,0,100,20,5.5,70,A",
    "Denmark with decimal commas": "# Timestamp;Type of mobile;MMSI;Latitude;Longitude;SOG;COG;Heading\n"
    "01/02/2023 01:04:54;Class A;219000001;55,5;10,25;7,5;80,5;81",
    "Piraeus": PIRAEUS_CSV_TEXT,
    "satellite": '"MMSI","Message_ID","Time","Longitude","Latitude","SOG","COG","Heading"'
    + ',"Spare"' * 120
    + '\n"219000001","1","20230201_010454","10.25","55.5","7.5","80.5","81"'
    + ',"None"' * 120
    + '\n"219000001","5","20230201_010455","None","None","None","None","None"'
    + ',"None"' * 120,
    "Australia": "CRAFT_ID,LON,LAT,COURSE,SPEED,TYPE,TIMESTAMP\n"
    "219000001,10.25,55.5,80.5,7.5,Cargo,1/02/2023 1:04:54 AM",
    "AISHub": "MMSI,TSTAMP,LATITUDE,LONGITUDE,COG,SOG,HEADING\n"
    "219000001,2023-02-01 01:04:54 GMT,55.5,10.25,80.5,7.5,81",
    "aisstream": json.dumps(AISSTREAM_MESSAGE),
}


@pytest.mark.parametrize("text", SAMPLES_BY_SOURCE.values(), ids=SAMPLES_BY_SOURCE)
def test_known_sources_load_without_settings(text):
    result = load_content(text)
    assert result.get_rows("vessel_id", "lon", "lat", "sog_kn", "cog_deg") == [("219000001", 10.25, 55.5, 7.5, 80.5)]
    assert result["time"][0].replace(microsecond=0) == make_utc_time(2023, 2, 1, 1, 4, 54)
    assert not result.rejects


def test_vessel_column_has_priority_over_id_column():
    rows = "".join(f"{i},ALPHA,2024-03-01 10:0{i},5,50\n" for i in range(8))
    assert set(load_content("id,vessel,time,lon,lat\n" + rows)["vessel_id"]) == {"ALPHA"}


@pytest.mark.parametrize(
    "header",
    [
        "MMSI号;时间;经度(°);纬度(°);对地航速(节);对地航向(度)",
        "MMSI;時間;經度;緯度;航速;航向",
        "ＭＭＳＩ;受信日時;経度;緯度;速力;針路",  # noqa: RUF001
        "MMSI;일시;경도;위도;속력;침로",
        "MMSI;时间(time);经度(lon);纬度(lat);航速(SOG);航向(COG)",
        "MMSI;Zeitstempel;Längengrad;Breitengrad;Geschwindigkeit (kn);Kurs",
        "MMSI;Zeit;Länge;Breite;Fahrt über Grund;Kurs über Grund",
        "MMSI;Date et heure;Longitude;Latitude;Vitesse (nœuds);Route fond",
        "MMSI;Fecha y hora;Longitud;Latitud;Velocidad;Rumbo",
        "MMSI;Data/Ora;Longitudine;Latitudine;VELOCITA;Rotta",
        "MMSI;Время;Долгота;Широта;Скорость;Курс",  # noqa: RUF001
        "ssvid;timestamp;lon;lat;speed;course",
    ],
)
def test_column_names_are_recognised_in_other_languages(header):
    result = load_content(f"{header}\n21900001;2023-02-01 01:04:54;10.25;55.5;7.5;80.5")
    assert result.get_rows("vessel_id", "lon", "lat", "sog_kn", "cog_deg") == [("021900001", 10.25, 55.5, 7.5, 80.5)]
