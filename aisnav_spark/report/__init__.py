"""Rendering of results: the interactive page, the PDF, and the figures that studies share."""
