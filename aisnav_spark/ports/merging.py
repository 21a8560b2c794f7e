"""`ports.mode=merge`: the ports of `ports.file` combined with the found ones."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from operator import attrgetter

import numpy as np
import shapely
from scipy.spatial import KDTree

from aisnav_spark.core.ids import hash_content
from aisnav_spark.geo import sphere
from aisnav_spark.ports.names import add_names
from aisnav_spark.ports.port import Port

# By a feature's kind, the kinds of found port that it can cover. A polygon around a harbour has the default, berth.
_COVERED_KINDS = {"berth": ("berth", "anchorage"), "anchorage": ("anchorage",), "gate": ("gate",)}
_MAX_PIER_RADIUS_M = 500  # a point with no larger radius, and no harbour, covers only the nearest port


def merge_ports(found_ports: Sequence[Port], features: Sequence[Port]) -> list[Port]:
    """Add each of `features` that covers the centre of no found port of its kind, and apply the others to those.

    A covered port keeps its ID, and takes the name of the smallest feature that covers it. Its harbour is the one that
    the feature gives, or else the feature itself if that covers several ports. A polygon that covers only one port
    becomes that port's area.
    """
    found_tree = _index_centres(found_ports)
    is_added = [
        all(found_ports[index].kind != feature.kind for index in _find_covered_ports(feature, found_ports, found_tree))
        for feature in features
    ]
    added_ports = list(compress(features, is_added))
    added_ids = {port.port_id for port in added_ports}
    # A found port can have inherited the ID of a feature from the last fit.
    ports = [
        replace(port, port_id=hash_content(port.port_id)) if port.port_id in added_ids else port for port in found_ports
    ]
    ports += added_ports

    tree = _index_centres(ports)
    names = {}
    for feature in sorted(compress(features, np.logical_not(is_added)), key=attrgetter("radius_m"), reverse=True):
        indexes = _find_covered_ports(feature, ports, tree)
        harbour_name = feature.harbour_name or (feature.name if len(indexes) > 1 and feature.kind == "berth" else None)
        for index in indexes:
            port = ports[index]
            is_found = index < len(found_ports)
            if feature.name and is_found:
                names[index] = feature.name if port.kind == feature.kind else f"{feature.name} {port.kind}"
            if (harbour_name or feature.locode) and (is_found or not port.harbour_name):
                ports[index] = replace(port, harbour_name=harbour_name or port.harbour_name, locode=feature.locode)
        if feature.area and len(indexes) == 1:
            ports[indexes[0]] = _set_area(ports[indexes[0]], feature.area)
    return add_names(ports, names)


def _index_centres(ports: Sequence[Port]) -> KDTree:
    return KDTree(np.array([port.centre for port in ports]).reshape(-1, 3))


def _find_covered_ports(feature: Port, ports: Sequence[Port], tree: KDTree) -> list[int]:
    """`tree` indexes the centres of `ports`."""
    indexes = sorted({index for site in feature.sites for index in tree.query_ball_point(site, feature.site_radius_m)})
    indexes = [index for index in indexes if ports[index].kind in _COVERED_KINDS[feature.kind]]
    if not feature.area:
        is_pier = feature.site_radius_m <= _MAX_PIER_RADIUS_M and not feature.harbour_name
        indexes.sort(key=lambda index: float(sphere.compute_norm(ports[index].centre - feature.centre)))
        return [index for index in indexes if ports[index].kind == feature.kind][:1] if is_pier else indexes
    is_inside = shapely.intersects_xy(shapely.from_wkb(feature.area), *sphere.to_lonlat(tree.data[indexes]))
    return [index for index, is_covered in zip(indexes, is_inside, strict=True) if is_covered]


def _set_area(port: Port, area: bytes) -> Port:
    """The centre stays, since a refit matches ports by their centres."""
    vertices = sphere.to_xyz(*shapely.get_coordinates(shapely.from_wkb(area)).T)
    radius_m = float(sphere.compute_norm(vertices - port.centre).max())
    return replace(port, sites=port.centre[None], site_radius_m=radius_m, area=area)
