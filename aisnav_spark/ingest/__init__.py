"""Input files to valid, distinct positions, with a status for every row.

`sources` lists the files and scans them on Spark. Each task parses its splits (`tasks`, `formats`, `inference`) into
rows of `task_output`. `file_validation` then accepts, retries or fails each file, and `duplicates` merges the accepted
positions with the stored ones.
"""
