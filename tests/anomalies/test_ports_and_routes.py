import numpy as np
import shapely

from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.config import Sails
from aisnav_spark.geo import sphere
from aisnav_spark.ports.port import Port


def test_points_within_500_m_of_a_port_area_are_near_it():
    centre = sphere.to_xyz(0.1, 0.01)
    area_wkb = shapely.box(0, 0, 0.2, 0.02).wkb
    ports_and_routes = PortsAndRoutes([Port("berth", centre, centre[None], 11_200, area_wkb)], [], Sails())
    xyz = sphere.to_xyz(np.full(3, 0.1), np.array([0.01, 0.023, 0.03]))  # inside, 330 m outside, 1.1 km outside
    assert ports_and_routes.is_near_port(xyz).tolist() == [True, True, False]
    assert not ports_and_routes.is_near_port(xyz, "anchorage").any()
