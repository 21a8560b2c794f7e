"""Seeded traffic with a known ground truth. The output for a seed depends on the order of the random draws."""
