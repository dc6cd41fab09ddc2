"""Arrays of float64 as compressed bytes."""

import numpy as np
import zstandard
from numpy.typing import NDArray

from ptu_domain.arrays import Floats

_LITTLE_ENDIAN = np.dtype("<f8")


def pack(values: Floats) -> list[bytes]:
    """One blob for each deployment in an array shaped (rows, deployments, times).

    A row's first bytes are stored together, then its second, and so on: most of those runs are constant.
    """
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    planes = np.ascontiguousarray(values, _LITTLE_ENDIAN)[..., None].view(np.uint8).transpose(1, 0, 3, 2)
    return [compressor.compress(deployment.tobytes()) for deployment in planes]


def unpack(blobs: list[bytes], rows: int, length: int, times: slice) -> Floats:
    """The `times` wanted of blobs that each hold `length`, shaped (rows, blobs, times)."""
    decompressor = zstandard.ZstdDecompressor()
    planes: NDArray[np.uint8] = np.empty((rows, len(blobs), 8, times.stop - times.start), np.uint8)
    for index, blob in enumerate(blobs):
        planes[:, index] = np.frombuffer(decompressor.decompress(blob), np.uint8).reshape(rows, 8, length)[..., times]
    values: NDArray[np.uint8] = np.empty((rows, len(blobs), planes.shape[3], 8), np.uint8)
    for byte in range(8):  # several times faster than one transposed copy
        values[..., byte] = planes[:, :, byte]
    return values.view(_LITTLE_ENDIAN)[..., 0]
