"""Speed and quality, compared with the best peers.

`scripts/bench` runs the benchmarks and rewrites their tables in docs/benchmarks.md. Each is a module named after its
marker on that page. Its `generate_rows(directory)` works in a temporary directory, and yields the table's header and
then its rows. The other modules hold what benchmarks share.
"""
