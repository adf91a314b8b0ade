"""Twenty steps of AdamW on the device follow those on the CPU."""

import pytest
import torch
from networks import convolutional, trainer, transformer

STEPS = 20


def check(make_task, step, tolerance):
    on_cpu = trainer(make_task(), "cpu")
    expected, found = [on_cpu() for _ in range(STEPS)], [step() for _ in range(STEPS)]
    gap = max(abs(ours - theirs) for ours, theirs in zip(found, expected, strict=True))
    print(f"loss from {found[0]:.4f} to {found[-1]:.4f}, at most {gap:.1e} from the CPU's")
    assert expected[-1] < expected[0] / 1.5
    assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("make_task", [transformer, convolutional])
@pytest.mark.parametrize(
    ("autocast", "tolerance"),
    [(None, 1e-3), (torch.float16, 1e-2), (torch.bfloat16, 5e-2)],
    ids=["float32", "float16", "bfloat16"],
)
def test_training(make_task, autocast, tolerance):
    check(make_task, trainer(make_task(), "cuda", autocast), tolerance)


def test_compiled_training():
    task = convolutional()
    task.model = torch.compile(task.model, fullgraph=True)
    check(convolutional, trainer(task, "cuda"), 1e-3)
