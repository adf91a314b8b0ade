"""Runs one of PyTorch's operators on its own sample inputs, on the device and on the CPU, and compares the results."""

import itertools
import re
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from distributions import assert_same_distribution
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

LIBRARIES = ("cuFFT", "cuSOLVER", "cuSPARSE", "cuDSS", "cuBLAS", "cuDNN", "MAGMA", "NCCL")
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 1e-4, torch.float64: 1e-7}
# Some operators have thousands of samples. Ours are spread evenly over the first of them.
CANDIDATES = 48
# How often a random operator runs on each side.
DRAWS = 1000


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


def copy_to(device: str, value: Any) -> Any:
    """Tensors keep their strides and offsets."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_conj() or value.is_neg():
            return value.to(device, copy=True)
        storage = torch.UntypedStorage(value.untyped_storage().nbytes(), device=device).copy_(value.untyped_storage())
        empty = torch.empty(0, dtype=value.dtype, device=device)
        return empty.set_(storage, value.storage_offset(), value.shape, value.stride())
    return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value


def copies(arguments: Any, device: str) -> Any:
    """Each call gets its own, since an operator may change them."""
    return tree_map(partial(copy_to, device), arguments)


def outputs(op: Callable[..., Any], arguments: Any) -> list[Any]:
    first, rest, named = arguments
    results = tree_leaves(op(first, *rest, **named))
    return [result.cpu() if isinstance(result, torch.Tensor) else result for result in results]


def draws(op: OpInfo, arguments: Any, device: str) -> torch.Tensor:
    """A row for each number in the results. The samples' own way to fix the seed is switched off."""

    def draw() -> torch.Tensor:
        return torch.cat([result.flatten().double() for result in outputs(op, copies(arguments, device))])

    with patch("torch.manual_seed"), patch("torch.testing._utils.freeze_rng_state", nullcontext):
        return torch.stack([draw() for _ in range(DRAWS)], 1)


def outline(results: list[Any]) -> list[Any]:
    return [(each.shape, each.dtype) if isinstance(each, torch.Tensor) else type(each) for each in results]


def differ_only_in_omissions(found: list[Any], expected: list[Any], tolerance: float) -> bool:
    """The CPU leaves a result empty that has no use, as for the statistics of a batch norm that is not training."""
    return len(found) == len(expected) and all(
        theirs.numel() == 0 or ours.shape == theirs.shape and torch.allclose(ours, theirs, tolerance, tolerance)
        for ours, theirs in zip(found, expected, strict=True)
    )


def try_sample(op: OpInfo, arguments: Any, tolerance: float) -> tuple[str, str]:
    on_host = copies(arguments, "cpu")
    try:
        with RandomnessWatch() as watch:
            # The CPU has no such operators, but PyTorch gives their definitions.
            expected = outputs(op.ref if op.name.startswith("jiterator") else op, on_host)
    except RuntimeError as error:
        return "untried", str(error)
    try:
        found = outputs(op, copies(arguments, "cuda"))
        torch.cuda.synchronize()
        if outline(found) != outline(expected):
            is_excused = may_differ(op) and differ_only_in_omissions(found, expected, tolerance)
            return "may differ" if is_excused else "wrong", f"{outline(found)}, not {outline(expected)}"
        if "empty" in op.name:
            return "no values", ""
        if watch.drew:
            assert_same_distribution(draws(op, arguments, "cuda"), draws(op, arguments, "cpu"), tolerance)
            return "passed at random", ""
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    except RuntimeError as error:
        return cause(str(error)), str(error)
    except AssertionError as error:
        return "may differ" if may_differ(op) and not watch.drew else "wrong", str(error)
    return "passed", ""


def is_substantial(sample: SampleInput) -> bool:
    """With scalars or an empty tensor, many operators return before their kernel or library is reached."""
    leaves = tree_leaves((sample.input, sample.args, sample.kwargs))
    sizes = [leaf.numel() for leaf in leaves if isinstance(leaf, torch.Tensor)]
    return all(sizes) and any(size > 1 for size in sizes)


def try_operator(op: OpInfo, dtype: torch.dtype, count: int) -> tuple[str, str]:
    """Gives the worst outcome of its samples, and the detail of that."""
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    samples = list(itertools.islice(op.sample_inputs("cpu", dtype), CANDIDATES))
    samples = list(filter(is_substantial, samples)) or samples
    samples = samples[:: -max(1, len(samples) // count)][:count]
    outcomes = [("untried", "")]
    for sample in samples:
        outcome, detail = try_sample(op, (sample.input, sample.args, sample.kwargs), TOLERANCES[dtype])
        outcomes.append((outcome, f"{detail}\n{sample.summary()}" if detail else ""))
    return max(outcomes, key=lambda each: severity(each[0]))


def severity(outcome: str) -> int:
    order = ["untried", "passed", "passed at random", "no values", "may differ", "not", "needs", "failed", "wrong"]
    return max(index for index, start in enumerate(order) if outcome.startswith(start))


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
