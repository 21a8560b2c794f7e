"""Streams of byte chunks: decompressing, unpacking and decoding them, in bounded memory."""

import codecs
import io
import lzma
import tarfile
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import pyarrow as pa
import webencodings
from stream_unzip import PasswordError, UnsupportedFeatureError, UnzipError, stream_unzip

from aisnav_spark.ingest.formats.lines import BLOCK_BYTES
from aisnav_spark.ingest.formats.signatures import Container
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.sources.source import report_damage

_TAR_BUFFER_BYTES = 2**16  # `tarfile` copies its buffer for every header that it reads


class Member(NamedTuple):
    name: str
    chunks: Iterable[bytes]  # must be consumed before the next member
    is_expanded: bool  # whether `chunks` may be larger than their stored form


def read_chunks(file: pa.NativeFile | IO[bytes]) -> Iterator[bytes]:
    with report_damage():
        while chunk := file.read(BLOCK_BYTES):
            yield chunk


def read_first_bytes(chunks: Iterable[bytes], min_bytes: int) -> tuple[bytes, Iterator[bytes]]:
    """Return the first `min_bytes` of `chunks`, and an iterator over all the bytes."""
    remaining_chunks = iter(chunks)
    data = b""
    while len(data) < min_bytes and (chunk := next(remaining_chunks, None)) is not None:
        data += chunk
    return data[:min_bytes], chain(iter([data]), remaining_chunks)  # an exhausted iterator frees its list


def discard_items(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


def decompress_chunks(chunks: Iterable[bytes], container: Container) -> Iterator[bytes]:
    if container is not Container.XZ:
        yield from read_chunks(pa.input_stream(_open_chunks(chunks), container.name.lower()))
        return
    with report_damage(lzma.LZMAError, EOFError), lzma.open(_open_chunks(chunks)) as file:
        yield from read_chunks(file)


def iter_zip_members(chunks: Iterable[bytes]) -> Iterator[Member]:
    def read_member(member_chunks: Iterable[bytes]) -> Iterator[bytes]:
        with _report_zip_errors():
            yield from member_chunks

    with _report_zip_errors():
        for raw_name, _, member_chunks in stream_unzip(chunks):
            yield Member(name=raw_name.decode(errors="replace"), chunks=read_member(member_chunks), is_expanded=True)


def iter_tar_members(chunks: Iterable[bytes]) -> Iterator[Member]:
    """Yield the regular files. Links are not followed, and nothing is written to disk."""

    def read_member(member_file: Any) -> Iterator[bytes]:
        with report_damage(tarfile.TarError):
            yield from read_chunks(member_file)

    file = _open_chunks(chunks)
    options: dict[str, Any] = {"bufsize": _TAR_BUFFER_BYTES, "tarinfo": _StrictTarInfo, "stream": True}
    with report_damage(tarfile.TarError), tarfile.open(fileobj=file, mode="r|", errors="replace", **options) as archive:
        while info := archive.next():
            if info.isfile():
                yield Member(name=info.name, chunks=read_member(archive.extractfile(info)), is_expanded=info.issparse())
    discard_items(read_chunks(file))  # an enclosing compression has its checksum at the end


def is_utf8(first_bytes: bytes, encoding: str) -> bool:
    """Whether text is in UTF-8, by its byte-order mark or else by `encoding`."""
    decoder = webencodings.IncrementalDecoder(_get_encoding(encoding))
    with _report_decoding_errors(encoding):
        decoder.decode(first_bytes[: len(codecs.BOM_UTF8)].ljust(len(codecs.BOM_UTF8)))
    return bool(decoder.encoding.name == "utf-8")


def convert_to_utf8(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Convert text to UTF-8 without a byte-order mark. A mark outranks `encoding`. UTF-8 is passed on unvalidated."""
    first_bytes, chunks = read_first_bytes(chunks, len(codecs.BOM_UTF8))
    if is_utf8(first_bytes, encoding):
        yield next(chunks).removeprefix(codecs.BOM_UTF8)
        yield from chunks
        return
    with _report_decoding_errors(encoding):
        texts, _ = webencodings.iter_decode(chunks, _get_encoding(encoding))
        yield from (text.encode(errors="replace") for text in texts)


@contextmanager
def write_temporary_file(chunks: Iterable[bytes], file_name: str) -> Iterator[Path]:
    """Write `chunks` to a temporary file, for a library that needs random access."""
    with tempfile.TemporaryDirectory(prefix="aisnav-") as directory:
        path = Path(directory, file_name)
        with path.open("wb") as file:
            file.writelines(chunks)
        yield path


def _get_encoding(encoding: str) -> webencodings.Encoding:
    """Python knows more encodings than the web's standard does, such as the DOS code pages."""
    codec = codecs.lookup(encoding)
    return webencodings.Encoding(codec.name, codec)


@contextmanager
def _report_decoding_errors(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InvalidFileError(f"it cannot be decoded as {encoding} ({error}). Check input.encoding") from error


@contextmanager
def _report_zip_errors() -> Iterator[None]:
    try:
        yield
    except (PasswordError, UnsupportedFeatureError) as error:
        reason = "it is encrypted, or compressed in a way that cannot be streamed. Unpack it first"
        raise InvalidFileError(reason) from error
    except UnzipError as error:
        reason = f"it is a damaged or truncated archive ({type(error).__name__}). Fetch it again"
        raise InvalidFileError(reason) from error


class _StrictTarInfo(tarfile.TarInfo):
    """Fails on a damaged or missing header, which `tarfile` takes for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from error


def _open_chunks(chunks: Iterable[bytes]) -> IO[bytes]:
    return io.BufferedReader(_ChunkStream(chunks))


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._unread_bytes = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread_bytes or memoryview(next(self._chunks, b""))
        size_bytes = min(len(buffer), len(data))
        buffer[:size_bytes] = data[:size_bytes]
        self._unread_bytes = data[size_bytes:]
        return size_bytes
