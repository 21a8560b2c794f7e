"""Listing the inputs, and scanning them on Spark."""
