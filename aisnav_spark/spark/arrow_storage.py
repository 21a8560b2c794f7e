"""The URLs that Arrow and `deltalake` can open exactly as Spark's Hadoop settings would."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import pyarrow.fs

_S3A_PREFIX = "fs.s3a."
_STATIC_KEY_PROVIDERS = {
    "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider",
}
_TRANSLATED_SETTINGS = {"endpoint", "endpoint.region", "path.style.access", "access.key", "secret.key", "session.token"}
# Spark or the launcher sets these. They tune Hadoop's client, and do not affect what is stored or who stores it.
_TUNING_SETTINGS = (
    "downgrade.syncable.exceptions",
    "vectored.",
    "committer.",
    "connection.establish.timeout",
    "fast.upload.",
    "multipart.size",
)
_CUSTOM_ENDPOINT_REGION = "us-east-2"  # what Hadoop signs with if no region is set


@dataclass(frozen=True)
class ArrowStorage:
    """It is sent to executors with a task, as Hadoop's settings are. Its `repr` shows no key."""

    file_system: pyarrow.fs.FileSystem = field(repr=False)
    delta_options: dict[str, str] | None = field(default=None, repr=False)  # `storage_options` for `deltalake`

    def to_path(self, url: str) -> str:
        """Convert a Hadoop URL to a path in `file_system`."""
        return url.removeprefix("s3a://").removeprefix("file:")

    def to_delta_uri(self, url: str) -> str:
        return self.to_path(url) if self.delta_options is None else f"s3://{quote(self.to_path(url))}"


LOCAL_STORAGE = ArrowStorage(pyarrow.fs.LocalFileSystem())


def translate_s3a_settings(hadoop_settings: Mapping[str, str]) -> ArrowStorage | None:
    """Return the equivalent of Hadoop's `fs.s3a.*` settings, or None if one of them has no exact equivalent.

    Args:
        hadoop_settings: The settings that differ from Hadoop's defaults.
    """
    settings = {key.removeprefix(_S3A_PREFIX): value.strip() for key, value in hadoop_settings.items()}
    has_keys = bool(settings.get("access.key") and settings.get("secret.key"))
    if has_keys and settings.get("aws.credentials.provider") in _STATIC_KEY_PROVIDERS:
        del settings["aws.credentials.provider"]
    if any(key not in _TRANSLATED_SETTINGS and not key.startswith(_TUNING_SETTINGS) for key in settings):
        return None

    endpoint = settings.get("endpoint")
    if endpoint and "://" not in endpoint:
        endpoint = f"https://{endpoint}"
    region = settings.get("endpoint.region")
    if not region and endpoint and "amazonaws." not in endpoint:
        region = _CUSTOM_ENDPOINT_REGION
    if not region and not endpoint:
        region = os.environ.get("AWS_REGION")
    if not region:  # Hadoop then discovers each bucket's region
        return None

    is_virtual_hosted = settings.get("path.style.access", "").lower() != "true"
    access_key, secret_key, session_token = (
        (settings.get(key) or None) if has_keys else None for key in ("access.key", "secret.key", "session.token")
    )
    if endpoint and is_virtual_hosted:  # `deltalake` would need the bucket's name in the endpoint
        return None
    file_system = pyarrow.fs.S3FileSystem(
        access_key=access_key,
        secret_key=secret_key,
        session_token=session_token,
        region=region,
        endpoint_override=endpoint,
    )
    delta_options = {
        "aws_access_key_id": access_key,
        "aws_secret_access_key": secret_key,
        "aws_session_token": session_token,
        "aws_region": region,
        "aws_endpoint_url": endpoint,
        "aws_allow_http": "true" if endpoint and endpoint.startswith("http://") else None,
    }
    return ArrowStorage(file_system, {key: value for key, value in delta_options.items() if value})
