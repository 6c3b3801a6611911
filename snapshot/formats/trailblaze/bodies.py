"""The bodies of captured requests and responses, which a proxy stores as they were on the wire."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import NamedTuple

import msgspec
from zlib_ng import zlib_ng

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.exchanges import Body
from trailsift.snapshot.formats.lines import GZIP_MAGIC, CaptureFile
from trailsift.snapshot.inputs.files import SessionFiles, inside
from trailsift.snapshot.jsonio import Json
from trailsift.snapshot.text import cut, size


class BodyRef(msgspec.Struct, rename="camel", gc=False):
    inline_text: Json = None
    blob_path: Json = None
    truncated: Json = None


class Message(NamedTuple):
    """A request or response that has a body, and the row that tells of it."""

    ref: BodyRef
    # As compact JSON.
    headers: str | None
    file: CaptureFile
    line: int

    def unread(self, message: str) -> None:
        self.file.problems.lost("body_unread", self.file.name, self.line, message, "bodies")

    @property
    def encodings(self) -> list[str]:
        """In the order that they were applied."""
        if "content-encoding" not in (self.headers or "").lower():
            return []
        headers = jsonio.loads(self.headers or "").items()
        named = ",".join(str(value) for name, value in headers if name.lower() == "content-encoding")
        return [each for each in named.lower().replace(",", " ").split() if each != "identity"]


# Gives the body, and the name of the file that holds it.
BlobReader = Callable[[Message], tuple[Body | None, str | None]]


def body_of(message: Message, read_blob: BlobReader) -> tuple[Body | None, str | None]:
    ref = message.ref
    if type(ref.inline_text) is not str:
        return read_blob(message) if type(ref.blob_path) is str else (None, None)
    if ref.truncated is True:
        message.unread("the capture kept only the start of its body")
    elif "\ufffd" in ref.inline_text and message.encodings:
        message.unread("its body is compressed, and was spoilt by being saved as text")
    return ref.inline_text, None


def blob_in(files: SessionFiles, message: Message) -> tuple[Body | None, str | None]:
    name = inside(message.ref.blob_path)
    if name is None or name not in files.sizes:
        message.unread("its body's file is missing or outside the session")
        return None, None
    if files.sizes[name] > limits.BODY_BYTES:
        message.unread(f"{name} is over {size(limits.BODY_BYTES)}")
        return None, name
    if message.ref.truncated is True:
        message.unread(f"the capture kept only the start of {name}")
    encodings = message.encodings
    # Only its length in characters tells whether a request body is heavy.
    if not encodings and files.sizes[name] > 4 * limits.REQUEST_BODY_CHARACTERS:
        return partial(_later, files, name), name
    try:
        return _text(files.read(name), encodings), name
    except UnreadableError as error:
        message.file.problems.lost("body_unread", name, None, str(error), "bodies")
        return None, name


def _later(files: SessionFiles, name: str) -> str:
    return files.read(name).decode("utf-8", "replace")


def _text(data: bytes, encodings: list[str]) -> str:
    for encoding in reversed(encodings or ["gzip"] * data.startswith(GZIP_MAGIC)):
        if (unpacked := _unpacked(data, encoding)) is None:
            try:
                # A browser hands over a body that it has already unpacked, with the headers that it came with.
                return data.decode()
            except UnicodeDecodeError:
                raise UnreadableError(f"its Content-Encoding, {cut(encoding, 40)}, cannot be undone") from None
        if len(data := unpacked) > limits.BODY_BYTES:
            raise UnreadableError(f"it unpacks to over {size(limits.BODY_BYTES)}")
    return data.decode("utf-8", "replace")


def _unpacked(data: bytes, encoding: str) -> bytes | None:
    """It stops soon after the limit. None unless the data is whole and in that encoding."""
    import brotli
    import zstandard

    most = limits.BODY_BYTES + 1
    try:
        if encoding == "br":
            unpacker = brotli.Decompressor()
            plain: bytes = unpacker.process(data, output_buffer_limit=most)
            return plain if unpacker.is_finished() or len(plain) >= most else None
        if encoding == "zstd":
            if len(plain := zstandard.ZstdDecompressor().stream_reader(BytesIO(data)).read(most)) >= most:
                return plain
            # A reader does not notice that its data is cut off.
            return zstandard.ZstdDecompressor().decompress(data, max_output_size=most)
        if encoding in ("gzip", "x-gzip", "deflate"):
            # Servers send `deflate` both with and without zlib's header.
            has_header = encoding != "deflate" or (data[:1] == b"x" and int.from_bytes(data[:2]) % 31 == 0)
            inflater = zlib_ng.decompressobj(47 if has_header else -15)
            plain = inflater.decompress(data, most)
            return plain if inflater.eof or len(plain) >= most else None
    except (brotli.error, zstandard.ZstdError, zlib_ng.error):  # type: ignore[misc]
        pass
    return None
