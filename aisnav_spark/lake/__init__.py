"""The Delta tables, and the rules for changing them together."""
