"""Legs between ports, and the routes that they follow."""
