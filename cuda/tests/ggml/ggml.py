"""Enough of ggml's C API to run a small graph on one back end."""

import ctypes
import math
import random
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

# A graph's description, without its data.
CONTEXT_BYTES = 1 << 20
LOG_LEVEL_WARN = 3
TYPE_COUNT = 40


class Unsupported(Exception):
    """A back end says that it does not have an operation for these operands."""


class TensorHead(ctypes.Structure):
    _fields_ = [("type", c_int), ("buffer", c_void_p), ("ne", c_int64 * 4), ("nb", c_size_t * 4)]


class Traits(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("block", c_int64),
        ("interleave", c_int64),
        ("bytes", c_size_t),
        ("is_quantized", c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)),
    ]


class InitParameters(ctypes.Structure):
    _fields_ = [("bytes", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool)]


class Tensor(c_void_p):
    @property
    def head(self) -> TensorHead:
        return ctypes.cast(self, POINTER(TensorHead)).contents


@ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)
def log(level: int, text: bytes, _: int) -> None:
    if level >= LOG_LEVEL_WARN:
        print(text.decode(errors="replace"), end="", flush=True)


class Library:
    def __init__(self, folder: Path) -> None:
        self.library = ctypes.CDLL(str(folder / "libggml.so"))
        self.call("log_set", log, None)
        names = (self.call("type_name", number, gives=c_char_p) for number in range(TYPE_COUNT))
        self.types = {name.decode(): number for number, name in enumerate(names) if name}

    def call(self, name: str, *arguments: object, gives: type = Tensor):
        """Integers of any width and pointers travel alike, so only the types of floats and results matter."""
        function = self.library[f"ggml_{name}"]
        function.restype = gives
        return function(*({float: c_float, int: c_int64}.get(type(it), lambda it: it)(it) for it in arguments))

    @contextmanager
    def backend(self, name: str) -> Iterator[c_void_p]:
        """Each case needs a new one: an old one would replay its last graph if only the tensors' types differed."""
        backend = self.call(f"backend_{name}_init", 0)
        if not backend:
            raise RuntimeError(f"ggml has no {name} device")
        if name == "cpu":
            self.call("backend_cpu_set_n_threads", backend, 1)
        try:
            yield backend
        finally:
            self.call("backend_free", backend)

    def traits(self, number: int) -> Traits:
        return self.call("get_type_traits", number, gives=POINTER(Traits)).contents


def address(data: array) -> c_void_p:
    return c_void_p(data.buffer_info()[0])


class Graph:
    """Has a method for each of ggml's operations. Graphs with one seed get the same inputs."""

    def __init__(self, library: Library, seed: str) -> None:
        self.library, self.types, self.random = library, library.types, random.Random(seed)
        self.context = library.call("init", InitParameters(CONTEXT_BYTES, None, True))
        self.inputs: list[tuple[Tensor, array]] = []

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        return lambda *arguments: self.library.call(name, self.context, *arguments)

    def set(self, option: str, *arguments: object) -> None:
        self.library.call(option, *arguments)

    def given(self, kind: str, shape: Sequence[int], values: Iterable[float]) -> Tensor:
        number, row, rows = self.types[kind], shape[0], math.prod(shape[1:])
        tensor = self.new_tensor_4d(number, *[*shape, 1, 1, 1][:4])
        data = array({"i32": "i", "i64": "q"}.get(kind, "f"), values)
        assert len(data) == row * rows
        if data.typecode == "f":
            floats, importance = data, array("f", [1] * row)
            data = array("B", bytes(self.library.call("nbytes", tensor, gives=c_size_t)))
            self.library.call(
                "quantize_chunk", number, address(floats), address(data), 0, rows, row, address(importance)
            )
        self.inputs.append((tensor, data))
        return tensor

    def floats(self, *shape: int, kind: str = "f32", low: float = -1, high: float = 1) -> Tensor:
        return self.given(kind, shape, (self.random.uniform(low, high) for _ in range(math.prod(shape))))

    def distinct(self, limit: int, *shape: int, kind: str = "i32") -> Tensor:
        """Numbers below `limit`, none of them twice in a row."""
        rows = (self.random.sample(range(limit), shape[0]) for _ in range(math.prod(shape[1:])))
        return self.given(kind, shape, (number for row in rows for number in row))

    def run(self, output: Tensor, backend: c_void_p) -> array:
        """The elements of `output`, which is contiguous."""
        call, graph = self.library.call, self.new_graph()
        call("build_forward_expand", graph, output)
        for index in range(call("graph_n_nodes", graph, gives=c_int)):
            if not call("backend_supports_op", backend, call("graph_node", graph, index), gives=c_bool):
                raise Unsupported
        buffer, size = self.backend_alloc_ctx_tensors(backend), call("nbytes", output, gives=c_size_t)
        # What no kernel writes shows as NaN.
        call("backend_tensor_memset", output, 0xFF, 0, size)
        for tensor, data in self.inputs:
            call("backend_tensor_set", tensor, address(data), 0, len(data) * data.itemsize)
        if status := call("backend_graph_compute", backend, graph, gives=c_int):
            raise RuntimeError(f"the graph ended with status {status}")
        raw, number, count = array("B", bytes(size)), output.head.type, math.prod(output.head.ne)
        call("backend_tensor_get", output, address(raw), 0, size)
        call("backend_buffer_free", buffer)
        self.free()
        if code := {self.types["f32"]: "f", self.types["i32"]: "i", self.types["i64"]: "q"}.get(number):
            return array(code, raw.tobytes())
        floats = array("f", bytes(4 * count))
        self.library.traits(number).to_float(address(raw), address(floats), count)
        return floats
