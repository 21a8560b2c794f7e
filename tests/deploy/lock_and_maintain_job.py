"""A job that test_cluster.py submits with a lake's URL, to test the lock and the maintenance of a table on S3."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aisnav_spark import UserError
from aisnav_spark.lake.cleanup import vacuum_table
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import TABLES
from aisnav_spark.lake.table_log import TableLog

CONTENDER_COUNT = 8


def try_acquire(lease):
    with suppress(UserError):
        lease.acquire()


def check_one_contender_gets_the_lock(lake):
    leases = [lake.backend.create_lock("lock") for _ in range(CONTENDER_COUNT)]
    with ThreadPoolExecutor(CONTENDER_COUNT) as pool:
        list(pool.map(try_acquire, leases))
    held_leases = [lease for lease in leases if lease.is_held]
    assert len(held_leases) == 1
    held_leases[0].release()


def read_sails(lake):
    return sorted(lake.collect_table("sails").to_pylist(), key=repr)


def check_rows_survive_restore_compaction_and_vacuum(lake):
    expected_sails = read_sails(lake)
    assert expected_sails
    with lake.open_transaction("maintain"), lake._track_write("sails"):
        lake.backend.write_table("sails", TABLES["sails"].empty_table(), "overwrite")
        lake.backend.restore_table("sails", lake.versions["sails"])
        lake.backend.compact_table("sails")
    version = lake.versions["sails"]
    vacuum_table(TableLog(lake.backend.store, "sails"), TABLES["sails"], version, version, cutoff_s=time.time())
    lake.reload_state()
    assert read_sails(lake) == expected_sails


if __name__ == "__main__":
    check_one_contender_gets_the_lock(Lake(sys.argv[1]))
    check_rows_survive_restore_compaction_and_vacuum(Lake(sys.argv[1]))
