"""Errors, IDs, timestamps and Arrow helpers, which know nothing of the other packages."""
