"""Runs Triton kernels, without PyTorch, and compares each with NumPy. Arguments choose among them.

ptx2spv exec -- python examples/kernels_triton.py [vector_sum softmax layer_norm matrix_product attention]
ptx2spv exec --capability 9.0 -- python examples/kernels_triton.py [matrix_product descriptor_product attention]
"""

# mypy: disable-error-code="untyped-decorator"

import ctypes
import sys
from typing import Any, TypeAlias

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.tools.tensor_descriptor import TensorDescriptor

Array: TypeAlias = NDArray[Any]
libcuda = ctypes.CDLL("libcuda.so.1")
random = np.random.default_rng(1)


class Tensor:
    """Device memory, with the little that Triton asks of an argument."""

    def __init__(self, array: Array) -> None:
        self.host, self.dtype, self.address = array.copy(), array.dtype, ctypes.c_uint64()
        self.size = ctypes.c_size_t(array.nbytes)
        assert libcuda.cuMemAlloc_v2(ctypes.byref(self.address), self.size) == 0
        assert libcuda.cuMemcpyHtoD_v2(self.address, self.host.ctypes, self.size) == 0

    def data_ptr(self) -> int:
        return self.address.value

    def read(self) -> Array:
        assert libcuda.cuMemcpyDtoH_v2(self.host.ctypes, self.address, self.size) == 0
        return self.host


def normal(*shape: int, dtype: type = np.float32) -> Array:
    return random.standard_normal(shape).astype(dtype)


def host_softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


@triton.jit
def sum_kernel(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


def vector_sum() -> tuple[Array, Array, float]:
    x, y, out = normal(5000), normal(5000), Tensor(normal(5000))
    sum_kernel[(5,)](Tensor(x), Tensor(y), out, 5000, 1024)
    return out.read(), x + y, 0


@triton.jit
def softmax_kernel(x: tl.tensor, out: tl.tensor, width: int, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), column < width)


def softmax() -> tuple[Array, Array, float]:
    x, out = normal(13, 781), Tensor(normal(13, 781))
    softmax_kernel[(13,)](Tensor(x), out, 781, 1024)
    return out.read(), host_softmax(x), 1e-7


@triton.jit
def norm_kernel(x: tl.tensor, gain: tl.tensor, out: tl.tensor, width: int, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + column, column < width
    row = tl.load(x + at, inside, 0)
    centred = tl.where(inside, row - tl.sum(row) / width, 0)
    deviation = tl.sqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(out + at, centred / deviation * tl.load(gain + column, inside), inside)


def layer_norm() -> tuple[Array, Array, float]:
    x, gain, out = normal(9, 500), normal(500), Tensor(normal(9, 500))
    norm_kernel[(9,)](Tensor(x), Tensor(gain), out, 500, 512)
    return out.read(), (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain, 1e-5


@triton.jit
def product_kernel(a: tl.tensor, b: tl.tensor, out: tl.tensor, size: int, TILE: tl.constexpr) -> None:
    span = tl.arange(0, TILE)
    rows, columns = (tl.program_id(0) * TILE + span)[:, None], (tl.program_id(1) * TILE + span)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, size, TILE):
        left, right = tl.load(a + rows * size + k + span[None, :]), tl.load(b + (k + span[:, None]) * size + columns)
        total = tl.dot(left, right, total)
    tl.store(out + rows * size + columns, total)


def matrix_product() -> tuple[Array, Array, float]:
    a, b, out = normal(128, 128, dtype=np.float16), normal(128, 128, dtype=np.float16), Tensor(normal(128, 128))
    product_kernel[(128 // tile, 128 // tile)](Tensor(a), Tensor(b), out, 128, tile)
    return out.read(), a.astype(float) @ b.astype(float), 1e-4


@triton.jit
def descriptor_kernel(
    a: tl.tensor_descriptor, b: tl.tensor_descriptor, out: tl.tensor_descriptor, size: int, TILE: tl.constexpr
) -> None:
    row, column, total = tl.program_id(0) * TILE, tl.program_id(1) * TILE, tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, size, TILE):
        total = tl.dot(a.load([row, k]), b.load([k, column]), total)
    out.store([row, column], total)


def descriptor_product() -> tuple[Array, Array, float]:
    """The size is no multiple of a tile's, so the descriptors fill and clip."""
    size, tiles = 200, triton.cdiv(200, tile)
    (a, b), out = normal(2, size, size, dtype=np.float16), Tensor(normal(size, size))
    described = [TensorDescriptor(each, [size, size], [size, 1], [tile, tile]) for each in (Tensor(a), Tensor(b), out)]
    descriptor_kernel[(tiles, tiles)](*described, size, tile)
    return out.read(), a.astype(float) @ b.astype(float), 1e-4


@triton.jit
def attention_kernel(q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, length: int, TILE: tl.constexpr) -> None:
    tile = tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :]
    own = tl.program_id(0) * TILE * TILE + tile
    queries = tl.load(q + own)
    peak, weight = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * TILE + tile))) * TILE**-0.5
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = tl.dot(powers.to(tl.float16), tl.load(v + start * TILE + tile), total * decay[:, None])
        peak, weight = new_peak, weight * decay + tl.sum(powers, 1)
    tl.store(out + own, total / weight[:, None])


def attention() -> tuple[Array, Array, float]:
    (q, k, v), out = normal(3, 128, tile, dtype=np.float16), Tensor(normal(128, tile))
    attention_kernel[(128 // tile,)](Tensor(q), Tensor(k), Tensor(v), out, 128, tile, num_warps=tile // 16)
    return out.read(), host_softmax(q.astype(float) @ k.T.astype(float) / tile**0.5) @ v, 1e-3


# This makes the device's primary context current.
triton.runtime.driver.active.get_current_stream(0)
is_hopper = triton.runtime.driver.active.get_current_target().arch == 90
# Hopper's matrix instructions take 64 rows.
tile = 64 if is_hopper else 32
functions = [vector_sum, softmax, layer_norm, matrix_product, attention] + [descriptor_product] * is_hopper
examples = {function.__name__: function for function in functions}
for name in sys.argv[1:] or examples:
    found, expected, tolerance = examples[name]()
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    print(f"{name} agrees with NumPy", flush=True)
