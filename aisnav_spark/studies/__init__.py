"""The papers' experiments: sweeps of model size, and comparisons of each method with its baselines.

"The patterns paper" and "the routes paper" are the two that docs/papers.md cites.
"""
