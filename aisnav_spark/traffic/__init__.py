"""Traffic figures: density, port calls, and crossings of zones."""
