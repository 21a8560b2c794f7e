"""Kernels that convert a lake's rows to the data of the interactive page."""
