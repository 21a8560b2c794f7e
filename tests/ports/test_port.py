from aisnav_spark.ports.port import assign_port_ids
from tests.ports.builders import make_port


def test_a_port_that_moves_within_its_radius_keeps_its_id():
    previous_port = make_port(5, 50, port_id="previous")
    moved_port, new_port = assign_port_ids([make_port(5.0005, 50), make_port(6, 50)], [previous_port])
    assert moved_port.port_id == "previous"
    assert new_port.port_id not in ("previous", "")
