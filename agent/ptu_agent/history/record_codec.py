"""Domain values as stored JSON. Each is `[checksum, record]`, so that damage can be told from an unknown shape."""

import zlib
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from ptu_agent.history.errors import ChecksumError

T = TypeVar("T")

_HEADER = b"[%10d,"  # of one width, so that the record's bytes can be found without parsing
_HEADER_BYTES = len(_HEADER % 0)


@dataclass(frozen=True)
class RecordCodec(Generic[T]):
    domain_type: type[T]
    record_type: Any

    def encode(self, value: T) -> bytes:
        return seal(msgspec.convert(value, self.record_type, from_attributes=True))

    def decode(self, stored: bytes) -> T:
        """Raises ChecksumError for damage, and msgspec's DecodeError for a record of another shape."""
        record = msgspec.json.decode(verified(stored), type=self.record_type)
        return msgspec.convert(record, self.domain_type, from_attributes=True)


def seal(record: object) -> bytes:
    body = msgspec.json.encode(record)
    return _HEADER % zlib.crc32(body) + body + b"]"


def verified(stored: object) -> bytes:
    """Return the record's JSON. Damage can turn a value into another type, so anything is accepted and checked."""
    if isinstance(stored, bytes):
        body = stored[_HEADER_BYTES:-1]
        if stored.startswith(_HEADER % zlib.crc32(body)):
            return body
    raise ChecksumError("a record's checksum is wrong")
