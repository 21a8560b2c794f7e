"""Ports (berths, anchorages and gates): their discovery from tracks, their names, and vessels' visits to them."""
