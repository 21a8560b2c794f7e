"""Stages joined to tables. The CLI and the spark-submit jobs are thin callers of this package."""
