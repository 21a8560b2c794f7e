"""The text of `aisnav status`."""

from datetime import date

from aisnav_spark.queries.status import format_status


def test_each_line_of_a_full_status():
    status = {
        "lake": "harbour",
        "rows": {"read": 2000, "kept": 1900, "duplicate": 0, "rejected": 1, "outside": 90, "other": 9},
        "reject_reasons": {"bad_time": 1},
        "drop_reasons": {"spike": 1, "placeholder_id": 1},
        "days": [date(2025, 6, 1), date(2025, 6, 2)],
        "tables": {
            "files": 1,
            "positions": 1900,
            "vessels": 3,
            "sails": 20,
            "dropped": 2,
            "codebook": 1478,
            "topics": 4,
            "ports": 2,
            "routes": 1,
            "legs": 15,
            "lanes": 4,
            "lane_passages": 30,
            "anomalies": 1,
        },
        "outlier_legs": 2,
        "legs_without_route": 3,
        "routed_distance_share": 0.6249,
        "lane_distance_shares": {"all": 0.7, "cargo": 0.9, "fishing": 0.1},
        "stages": {"patterns": {"error_m": 282.4, "error_deg": 24.81, "error_kn": 4.3}},
        "drift": {"routes": {"at_fit": 0.2, "now": 0.5}},
        "refit": True,
        "last_run": {"failure": "Out of memory."},
        "stale": ["patterns", "anomalies"],
        "live": {"tables": {"live_positions": 1200, "live_rejects": 1}, "reject_reasons": {"bad_json": 1}},
        "damaged": {},
        "notes": ["A note."],
    }
    assert format_status(status).splitlines() == [
        "Lake      harbour",
        "Input     1 file, 2,000 rows: 1,900 kept, 1 rejected, 90 outside the region, 9 with no vessel position",
        "Rejected  1 bad_time",
        "Traffic   1,900 positions, 3 vessels, 2025-06-01 to 2025-06-02",
        "Sails     20; 2 positions dropped: 1 spike, 1 placeholder_id",
        "Codebook  1,478 codes; quantisation error 282 m, 24.8°, 4.3 kn",
        "Patterns  4",
        "Routes    1 between 2 ports; they explain 62% of the distance sailed",
        "Legs      15, including 2 outliers and 3 on no route (too few similar legs)",
        "Lanes     4, with 30 passages; they carry 70% of the distance sailed (cargo 90%, fishing 10%)",
        "Anomalies 1 event on the watch list",
        "Live      1,200 positions, 0 events, 1 reject: 1 bad_json",
        "Drift     50% of new legs follow no route (20% when fitted). Refit with `aisnav run`",
        "Failed    The last job did not finish, and left these results unchanged. Out of memory.",
        "Stale     patterns, anomalies: `aisnav run` brings these stages up to date",
        "A note.",
    ]
