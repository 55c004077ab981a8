"""Advice to Linux about memory. Elsewhere, or where it is not taken, nothing happens."""

import ctypes
import mmap
import platform
import sys

import torch
from torch import Tensor

DONTNEED, HUGEPAGE, COLLAPSE = 4, 14, 25


def discard(weight: Tensor) -> None:
    """Gives back the memory of a weight that will not be read again.

    Weights are views of a mapped file, whose pages would otherwise stay resident until the last has gone.
    """
    _advise(weight.data_ptr(), weight.nbytes, DONTNEED)


def reserve(*shape: int, dtype: torch.dtype) -> Tensor:
    """An empty tensor that takes huge pages as it is written, since attention reads it in small pieces."""
    tensor = torch.empty(shape, dtype=dtype)
    _advise(tensor.data_ptr(), tensor.nbytes, HUGEPAGE)
    return tensor


def in_huge_pages(packed: Tensor) -> Tensor:
    """A weight in oneDNN's layout, which is then read about 5% faster."""
    for advice in (HUGEPAGE, COLLAPSE):
        _advise(torch.ops.mkldnn.data_ptr(packed), torch.ops.mkldnn._nbytes(packed), advice)
    return packed


def trim() -> None:
    """Gives back what has been freed. glibc would keep every weight of under 32 MB for its own reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _advise(address: int, size: int, advice: int) -> None:
    start = address + -address % mmap.PAGESIZE
    pages = (address + size - start) // mmap.PAGESIZE
    if sys.platform == "linux" and pages > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(pages * mmap.PAGESIZE), advice)
