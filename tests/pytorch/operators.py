"""Runs one of PyTorch's operators on its own sample inputs, on the device and on the CPU, and compares the results."""

import itertools
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import OpInfo
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

LIBRARIES = ("cuFFT", "cuSOLVER", "cuSPARSE", "cuDSS", "cuBLAS", "cuDNN", "MAGMA", "NCCL")
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 1e-4, torch.float64: 1e-7}
# Some operators have thousands of samples. Ours are spread evenly over the first of them.
CANDIDATES = 48


class RandomnessWatch(TorchDispatchMode):
    """Notes whether the CPU draws random numbers, which the device's generator would not repeat."""

    drew = False

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in function.tags else None
        result = function(*args, **kwargs or {})
        self.drew |= before is not None and not torch.equal(before, torch.get_rng_state())
        return result


def select(dtype: torch.dtype) -> dict[str, OpInfo]:
    """The operators that both back ends have for this type."""
    return {op.full_name: op for op in op_db if op.supports_dtype(dtype, "cpu") and op.supports_dtype(dtype, "cuda")}


def may_differ(op: OpInfo) -> bool:
    """PyTorch marks the operators whose values it does not expect to agree, as for ties or uninitialised memory."""
    marks = [mark for mark in op.decorators if getattr(mark, "test_name", None) == "test_compare_cpu"]
    return any(mark.device_type in (None, "cuda") for mark in marks)


def on_device(value: Any) -> Any:
    """Tensors keep their strides and offsets."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_conj() or value.is_neg():
            return value.cuda()
        empty = torch.empty(0, dtype=value.dtype, device="cuda")
        return empty.set_(value.untyped_storage().cuda(), value.storage_offset(), value.shape, value.stride())
    return "cuda" if isinstance(value, str | torch.device) and str(value) == "cpu" else value


def outputs(call: Callable[..., Any], arguments: Any) -> list[Any]:
    first, rest, named = arguments
    results = tree_leaves(call(first, *rest, **named))
    return [result.cpu() if isinstance(result, torch.Tensor) else result for result in results]


def outline(results: list[Any]) -> list[Any]:
    return [(each.shape, each.dtype) if isinstance(each, torch.Tensor) else type(each) for each in results]


def try_operator(op: OpInfo, dtype: torch.dtype, count: int) -> tuple[str, str]:
    """Gives the outcome and its detail."""
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    samples = list(itertools.islice(op.sample_inputs("cpu", dtype), CANDIDATES))
    # The first samples tend to be scalars or empty.
    samples = samples[:: -max(1, len(samples) // count)][:count]
    outcome, detail = "untried", ""
    for sample in samples:
        arguments = (sample.input, sample.args, sample.kwargs)
        try:
            moved = tree_map(on_device, arguments)
            try:
                with RandomnessWatch() as watch:
                    expected = outputs(op, arguments)
            except RuntimeError:
                continue
            found = outputs(op, moved)
            torch.cuda.synchronize()
        except RuntimeError as error:
            return cause(str(error)), f"{error}\n{sample.summary()}"
        try:
            tolerance = TOLERANCES[dtype]
            torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
            outcome = "passed" if outcome == "untried" else outcome
        except AssertionError as error:
            if outline(found) != outline(expected) or not (watch.drew or may_differ(op)):
                return "wrong", f"{error}\n{sample.summary()}"
            outcome, detail = "ran", str(error)
    return outcome, detail


def cause(message: str) -> str:
    if re.search(r"Could not run '.*' with arguments from the '\w*CUDA' backend|is not supported on CUDA", message):
        return "not in CUDA"
    return next((f"needs {name}" for name in LIBRARIES if name.lower() in message.lower()), "failed")


def device_is_usable() -> bool:
    """After a failed assertion in a kernel, every call fails."""
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True
