"""Forecasts of destinations and arrival times, from the earlier legs that passed where a vessel is."""
