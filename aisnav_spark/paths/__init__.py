"""The way between two points, by the traffic and open water."""
