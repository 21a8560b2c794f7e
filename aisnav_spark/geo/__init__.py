"""Geometry on the sphere, the antimeridian, coastlines and place names."""
