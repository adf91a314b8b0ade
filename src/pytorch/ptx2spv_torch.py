"""Steers PyTorch around NVIDIA's libraries that cannot start under `ptx2spv exec`.

`import torch` calls `load`, as it does for every entry point in the group `torch.backends`.
"""

import torch


def load() -> None:
    if torch.version.cuda and torch.__version__ >= "2.6":
        keep_cudnn_off()
        prefer_plain_attention()


def keep_cudnn_off() -> None:
    """PyTorch then uses its own convolutions, norms and recurrent layers. Many scripts switch cuDNN on by habit."""
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    type(torch.backends.cudnn).enabled = property(lambda _module: False, lambda _module, _enabled: None)
    torch._C._set_cudnn_enabled = lambda _enabled: None


def prefer_plain_attention() -> None:
    """The fused kernels are unrolled for NVIDIA's matrix units, and slow to build. A script may still pick them."""
    plain, order = int(torch._C._SDPBackend.MATH), torch._C._get_sdp_priority_order()
    torch._C._set_sdp_priority_order(sorted(order, key=lambda backend: backend != plain))
