"""Zones and zone files from shapely geometries."""

import json

import shapely

from aisnav_spark.traffic.zone import Zone, normalise_area, normalise_lines


def make_zone(geometry, name="zone", **properties):
    parts = list(shapely.get_parts(geometry))
    if shapely.get_dimensions(geometry) == 1:
        return Zone(zone_id=name, name=name, kind="line", geometry=normalise_lines(parts), **properties)
    return Zone(zone_id=name, name=name, kind="area", geometry=normalise_area(parts), **properties)


def write_geojson(path, *features):
    """Write pairs of a geometry and its properties."""
    rows = [
        {"type": "Feature", "properties": properties, "geometry": geometry and geometry.__geo_interface__}
        for geometry, properties in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": rows}))
    return path
