"""As much of PyTorch as our plug-in touches."""

from importlib.metadata import entry_points
from types import SimpleNamespace

switches: dict[str, object] = {"cudnn": True, "cudnn_attention": True}
__version__, version = "2.9", SimpleNamespace(cuda="12.9")
_C = SimpleNamespace(
    _SDPBackend=SimpleNamespace(MATH=0),
    _get_sdp_priority_order=lambda: [1, 2, 0, 3],
    _set_sdp_priority_order=lambda order: switches.update(attention=order),
    _set_cudnn_enabled=lambda on: switches.update(cudnn=on),
)


class Cudnn:
    enabled = property(lambda _: switches["cudnn"], lambda _, on: switches.update(cudnn=on))


backends = SimpleNamespace(
    cudnn=Cudnn(), cuda=SimpleNamespace(enable_cudnn_sdp=lambda on: switches.update(cudnn_attention=on))
)


def report() -> None:
    """Prints the switches after a script has asked for cuDNN in both ways."""
    backends.cudnn.enabled = True
    _C._set_cudnn_enabled(True)
    print(*(f"{name}={on}" for name, on in switches.items()))


for entry_point in entry_points(group="torch.backends"):
    entry_point.load()()
