"""The S3 server of `scripts/store`, on loopback."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.fs
from deltalake import DeltaTable

from harness.kills import kill_process_tree

BUCKET = "aisnav"  # created by scripts/store
ACCESS_KEY = "test"
SECRET_KEY = "not-to-be-seen"
_REGION = "us-east-1"
_STORE_SCRIPT = Path(__file__).parents[1] / "scripts/store"
_START_TIMEOUT_S = 60
_POLL_INTERVAL_S = 0.2


@dataclass(frozen=True)
class Store:
    endpoint: str

    @property
    def spark_properties(self) -> dict[str, str]:
        """Only settings that Arrow can follow, so they select the Arrow back end."""
        return {
            "spark.hadoop.fs.s3a.endpoint": self.endpoint,
            "spark.hadoop.fs.s3a.endpoint.region": _REGION,
            "spark.hadoop.fs.s3a.path.style.access": "true",
            "spark.hadoop.fs.s3a.access.key": ACCESS_KEY,
            "spark.hadoop.fs.s3a.secret.key": SECRET_KEY,
        }

    def open_file_system(self) -> pyarrow.fs.FileSystem:
        """Return a file system whose paths are keys in `BUCKET`."""
        s3_file_system = pyarrow.fs.S3FileSystem(
            access_key=ACCESS_KEY, secret_key=SECRET_KEY, endpoint_override=self.endpoint, region=_REGION
        )
        return pyarrow.fs.SubTreeFileSystem(BUCKET, s3_file_system)

    def upload_path(self, path: Path, key: str) -> str:
        """Copy a file or a directory, and return its URL."""
        pyarrow.fs.copy_files(str(path), key, destination_filesystem=self.open_file_system())
        return to_s3a_url(key)

    def open_table(self, key: str) -> DeltaTable:
        storage_options = {
            "aws_access_key_id": ACCESS_KEY,
            "aws_secret_access_key": SECRET_KEY,
            "aws_region": _REGION,
            "aws_endpoint_url": self.endpoint,
            "aws_allow_http": "true",
        }
        return DeltaTable(f"s3://{BUCKET}/{key}", storage_options=storage_options)


def to_s3a_url(key: str) -> str:
    return f"s3a://{BUCKET}/{key}"


def build_store_environment() -> dict[str, str]:
    """Return this process's environment, with the store's keys instead of the user's AWS settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return inherited | {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def start_store(data_directory: Path, port: int) -> Iterator[Store]:
    """Run the server until the block ends. It listens on `port` to `port + 3`, and on those ports plus 10,000."""
    if not shutil.which("weed"):
        raise RuntimeError("`weed` is not on PATH. Install SeaweedFS: micromamba install -c conda-forge seaweedfs")
    data_directory.mkdir(parents=True, exist_ok=True)
    log_file = data_directory / "server.log"
    command = [_STORE_SCRIPT, data_directory, str(port)]
    with log_file.open("wb") as log:
        server = psutil.Popen(command, env=build_store_environment(), stdout=log, stderr=subprocess.STDOUT)
    try:
        deadline_s = time.monotonic() + _START_TIMEOUT_S
        while not (data_directory / "ready").exists():
            if server.poll() is not None or time.monotonic() > deadline_s:
                raise RuntimeError(f"The S3 server did not start on port {port}:\n{log_file.read_text()[-3000:]}")
            time.sleep(_POLL_INTERVAL_S)
        yield Store(endpoint=f"http://127.0.0.1:{port}")
    finally:
        if server.poll() is None:
            kill_process_tree(server)
