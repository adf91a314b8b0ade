"""What PyTorch needs of CUDA besides kernels, and what it does without NVIDIA's other libraries."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close


def test_the_allocator_gives_memory_back_and_survives_running_out():
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info()
    block = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    assert torch.cuda.mem_get_info()[0] <= free - block.numel()
    del block
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(2 * total, dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()
    assert torch.cuda.mem_get_info()[0] == free


def test_streams_and_events_order_work():
    pinned, side = torch.arange(1000.0).pin_memory(), torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(side):
        start.record()
        doubled = pinned.cuda(non_blocking=True) * 2
        end.record()
    end.wait()
    assert_close((doubled + 1).cpu(), pinned * 2 + 1)
    assert start.elapsed_time(end) > 0


def test_random_numbers_have_their_distribution_and_follow_the_seed():
    def draw(seed):
        torch.manual_seed(seed)
        return torch.randn(100_000, device="cuda").cpu()

    numbers = draw(1)
    assert abs(numbers.mean()) < 0.02 and abs(numbers.std() - 1) < 0.02
    assert torch.equal(numbers, draw(1)) and not torch.equal(numbers, draw(2))


def test_dropout_keeps_its_share_and_scales_it():
    torch.manual_seed(0)
    data = torch.rand(100_000) + 1
    result = nn.functional.dropout(data.cuda(), 0.3).cpu()
    kept = result != 0
    assert abs(kept.float().mean() - 0.7) < 0.01
    assert_close(result[kept], data[kept] / 0.7)


def test_a_graph_replays_on_new_data():
    data, graph = torch.zeros(8, 8, device="cuda"), torch.cuda.CUDAGraph()
    data @ data  # cuBLAS cannot be set up during a capture.
    with torch.cuda.graph(graph):
        result, noise = data @ data + 1, torch.randn(8, device="cuda")
    noises = []
    for fresh in torch.randn(2, 8, 8):
        data.copy_(fresh)
        graph.replay()
        assert_close(result.cpu(), fresh @ fresh + 1)
        noises.append(noise.cpu())
    assert not torch.equal(*noises)


def test_an_operation_that_nvrtc_compiles():
    data = torch.linspace(0.1, 5, 100)
    assert_close(torch.special.i0(data.cuda()).cpu(), torch.special.i0(data))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv2d(4, 6, 3, dilation=2), (2, 4, 9, 9)),
        (nn.Conv2d(4, 4, 3, groups=4), (2, 4, 9, 9)),
        (nn.ConvTranspose2d(4, 6, 3, stride=2), (2, 4, 5, 5)),
        (nn.LSTM(4, 8), (5, 2, 4)),
    ],
    ids=["dilated", "depthwise", "transposed", "lstm"],
)
def test_layers_do_without_cudnn_even_if_it_is_asked_for(layer, shape):
    def gradients(device, data):
        moved, data = copy.deepcopy(layer).to(device), data.to(device).requires_grad_()
        result = moved(data)[0]
        return [each.cpu() for each in (result, *torch.autograd.grad(result, [data, *moved.parameters()], result))]

    data = torch.randn(shape)
    torch.backends.cudnn.enabled = True
    with torch.backends.cudnn.flags(enabled=True):
        assert_close(gradients("cuda", data), gradients("cpu", data), rtol=1e-4, atol=1e-4)


def rebuilt_from_qr(matrix):
    q, r = torch.linalg.qr(matrix[..., :-3])
    return q.abs(), q @ r


# PyTorch chooses among cuSOLVER, cuBLAS and MAGMA by the shape.
@pytest.mark.parametrize("shape", [(70, 70), (3, 40, 40), (20, 6, 6)], ids=str)
@pytest.mark.parametrize(
    "operation",
    [
        torch.linalg.inv,
        torch.linalg.slogdet,
        torch.linalg.cholesky,
        rebuilt_from_qr,
        pytest.param(lambda matrix: torch.linalg.solve(matrix.tril(3), matrix), id="solve"),
        pytest.param(lambda matrix: torch.cholesky_solve(matrix, matrix.tril()), id="cholesky_solve"),
        pytest.param(lambda matrix: torch.linalg.lstsq(matrix[..., :4], matrix, driver="gels").solution, id="lstsq"),
    ],
)
def test_linear_algebra(operation, shape):
    torch.manual_seed(0)
    noise = torch.randn(shape) / shape[-1]
    matrix = noise + noise.mT + 3 * torch.eye(shape[-1])
    assert_close(operation(matrix.cuda()), operation(matrix), rtol=1e-4, atol=1e-5, check_device=False)


def all_reduce(matrix):
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        torch.distributed.all_reduce(matrix)
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize(
    ("library", "operation"),
    [
        ("cuFFT", torch.fft.rfft),
        ("cuSOLVER", torch.linalg.svd),
        ("cuSPARSE", lambda matrix: matrix.cpu().to_sparse_csr().cuda() @ matrix),
        ("cuDNN", lambda _: torch.cudnn_affine_grid_generator(torch.ones(1, 2, 3).cuda(), 1, 1, 2, 2)),
        ("NCCL", all_reduce),
    ],
)
def test_a_missing_library_is_named(library, operation):
    matrix = torch.eye(4).cuda()
    with pytest.raises(RuntimeError, match=f"(?i){library}"):
        operation(matrix)
    assert torch.equal((matrix * 2).cpu(), torch.eye(4) * 2)
