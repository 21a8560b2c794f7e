"""Read what the interactive page shows, within limits that do not grow with the lake."""
