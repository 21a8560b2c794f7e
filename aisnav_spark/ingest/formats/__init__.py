"""Parsers for CSV, JSON Lines, NMEA, zip archives and typed tables."""
