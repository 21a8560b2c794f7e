"""Inference of a file's columns, units and time format."""
