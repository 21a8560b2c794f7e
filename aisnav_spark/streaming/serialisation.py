"""The form in which the live job stores state: an npz archive of named Arrow tables."""

import io
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from aisnav_spark.core.blocks import serialise_table

_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def serialise_state(tables: Mapping[str, pa.Table]) -> bytes:
    arrays = {name: np.frombuffer(serialise_table(table, _COMPRESSED), np.uint8) for name, table in tables.items()}
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def deserialise_state(payload: bytes) -> dict[str, pa.Table]:
    return {name: read_table(array) for name, array in np.load(io.BytesIO(payload)).items()}


def read_table(data: np.ndarray) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(data)).read_all()
