"""Each back end of `scaled_dot_product_attention` gives the CPU's results and gradients."""

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def attend(tensors, device, dtype, has_gradients):
    *inputs, upstream = (tensor.to(dtype).to(device) for tensor in tensors)
    inputs = [tensor.requires_grad_(has_gradients) for tensor in inputs]
    result = scaled_dot_product_attention(*inputs, is_causal=True)
    gradients = torch.autograd.grad(result, inputs, upstream) if has_gradients else ()
    return [each.detach().cpu().float() for each in (result, *gradients)]


@pytest.mark.parametrize("has_gradients", [False, True], ids=["forward", "backward"])
@pytest.mark.parametrize(
    ("backend", "dtype", "tolerance"),
    [
        (SDPBackend.MATH, torch.float32, 1e-5),
        (SDPBackend.EFFICIENT_ATTENTION, torch.float32, 1e-4),
        (SDPBackend.EFFICIENT_ATTENTION, torch.float16, 5e-3),
        (SDPBackend.FLASH_ATTENTION, torch.float16, 5e-3),
    ],
    ids=["math", "efficient-float32", "efficient-float16", "flash-float16"],
)
def test_attention(backend, dtype, tolerance, has_gradients):
    torch.manual_seed(0)
    tensors = torch.randn(4, 1, 2, 80, 32).to(dtype)
    expected = attend(tensors, "cpu", torch.float32, has_gradients)
    with sdpa_kernel(backend):
        found = attend(tensors, "cuda", dtype, has_gradients)
    print(f"at most {max((a - b).abs().max() for a, b in zip(found, expected, strict=True)):.1e} from the CPU's")
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance)
