"""Anomaly detection, from the fitted patterns and routes.

Positions are thinned to fixes (`fixes`). The rules mark stretches of them (`rules`, `surprise`), and adjacent marks
merge into episodes (`episodes`). A baseline scores the episodes (`baseline`, fitted by `calibration`), and those above
their threshold become rows of `anomalies` (`events`).
"""
