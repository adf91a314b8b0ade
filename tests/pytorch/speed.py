"""Times steps of training and GPT-2's forward pass, on the device and on PyTorch's CPU back end.

ptx2spv exec -- python tests/pytorch/speed.py [NAME...]
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from networks import convolutional, trainer, transformer

RUNS, GPT2_TOKENS = 7, 128


def gpt2(device: str) -> Callable[[], float]:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2").to(device).requires_grad_(False)
    tokens = torch.arange(GPT2_TOKENS)[None].to(device)
    return lambda: float(model(tokens).logits[0, -1, 0])


WORKLOADS: dict[str, Callable[[str], Callable[[], float]]] = {
    "transformer": lambda device: trainer(transformer(), device),
    "convolutional": lambda device: trainer(convolutional(), device),
    "gpt2": gpt2,
}


def median_milliseconds(run: Callable[[], float]) -> tuple[float, float]:
    """By the clock, and of all this process's threads. The first two runs build kernels, and are left out."""
    times = []
    for _ in range(2 + RUNS):
        start = time.perf_counter(), time.process_time()
        run()
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    wall, processor = (1000 * statistics.median(column) for column in zip(*times[2:], strict=True))
    return wall, processor


print(f"{'ms (processor ms)':18}{'device':>20}{'CPU':>20}{'ratio':>8}")
for name in sys.argv[1:] or WORKLOADS:
    ours, theirs = (median_milliseconds(WORKLOADS[name](device)) for device in ("cuda", "cpu"))
    columns = "".join(f"{f'{wall:.1f} ({processor:.1f})':>20}" for wall, processor in (ours, theirs))
    print(f"{name:18}{columns}{ours[0] / theirs[0]:8.2f}")
