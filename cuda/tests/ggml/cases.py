"""The graphs that are compared. Most have one operation, and a few have a run that the CUDA back end fuses."""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

from ggml import Graph, Tensor

FLOATS = ["f32", "f16", "bf16"]
SMALL_BLOCKS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "mxfp4"]
K_QUANTS = ["q2_K", "q3_K", "q4_K", "q5_K", "q6_K", "tq1_0", "tq2_0"]
I_QUANTS = ["iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_xs"]
QUANTS = SMALL_BLOCKS + K_QUANTS + I_QUANTS

# Bounds on the squared error over the squared result.
EXACT = 0.0
SINGLE = 1e-9
HALF = 1e-6
# The back ends round the other factor to 8 or 16 bits, each in its own way.
PRODUCT = 5e-4


@dataclass
class Case:
    build: Callable[[Graph], Tensor]
    tolerance: float


CASES: dict[str, Case] = {}


def cases(tolerance: float, **choices: list) -> Callable[[Callable[..., Tensor]], None]:
    """Adds a case for each combination of the function's parameters, named like `mul_mat/q4_0/3`."""

    def add(build: Callable[..., Tensor]) -> None:
        for values in product(*choices.values()):
            name = "/".join([build.__name__, *map(str, values)])
            CASES[name] = Case(partial(build, **dict(zip(choices, values, strict=True))), tolerance)

    return add


def row(kind: str) -> int:
    """A length that is an odd number of blocks, and more than one step of the kernels' loops."""
    return 32 * 37 if kind in SMALL_BLOCKS else 256 * 5 if kind in QUANTS else 64 * 7


# One column, a few and many each have their own kernels.
@cases(PRODUCT, kind=FLOATS + QUANTS, columns=[1, 3, 21])
def mul_mat(g, kind, columns):
    return g.mul_mat(g.floats(row(kind), 67, kind=kind), g.floats(row(kind), columns))


@cases(PRODUCT, kind=FLOATS + ["q8_0"], columns=[1, 5, 133])
def mul_mat_broadcast(g, kind, columns):
    return g.mul_mat(g.floats(64, 96, 3, 1, kind=kind), g.permute(g.floats(64, 6, columns, 2), 0, 2, 1, 3))


@cases(PRODUCT, kind=FLOATS, columns=[1, 19])
def mul_mat_odd_rows(g, kind, columns):
    return g.mul_mat(g.floats(131, 37, kind=kind), g.floats(131, columns))


@cases(PRODUCT, kind=["f16", "q4_0", "q4_K"], tokens=[1, 11])
def mul_mat_id(g, kind, tokens):
    return g.mul_mat_id(g.floats(256, 32, 5, kind=kind), g.floats(256, 2, tokens), g.distinct(5, 2, tokens))


@cases(PRODUCT, kind=["f16", "q4_0", "q8_0", "q6_K"])
def fused_feed_forward(g, kind):
    x = g.floats(row(kind), 1)
    gate, up = (g.mul_mat(g.floats(row(kind), 35, kind=kind), x) for _ in range(2))
    return g.swiglu_split(gate, up)


@cases(PRODUCT)
def out_prod(g):
    return g.out_prod(g.floats(37, 19, 2), g.floats(23, 19, 2))


def attention(g, kind, head, tokens, keys, bias=0.0, cap=0.0):
    q = g.floats(head, tokens, 6)
    k, v = (g.floats(head, keys, 2, kind=kind) for _ in range(2))
    hidden = (-math.inf if key > keys - 20 + token else 0 for token in range(tokens) for key in range(keys))
    output = g.flash_attn_ext(q, k, v, g.given("f16", [keys, tokens], hidden), head**-0.5, bias, cap)
    g.set("flash_attn_ext_set_prec", output, 10)
    return output


@cases(PRODUCT, head=[40, 64, 128], tokens=[1, 3, 35], keys=[113, 256])
def flash_attention(g, head, tokens, keys):
    return attention(g, "f16", head, tokens, keys)


@cases(PRODUCT, kind=["q4_0", "q8_0"])
def flash_attention_quantised(g, kind):
    return attention(g, kind, 64, 1, 256)


@cases(PRODUCT)
def flash_attention_with_options(g):
    output = attention(g, "f16", 128, 1, 256, bias=8.0, cap=10.0)
    g.set("flash_attn_ext_add_sinks", output, g.floats(6))
    return output


@cases(SINGLE, kind=FLOATS + QUANTS)
def get_rows(g, kind):
    return g.get_rows(g.floats(row(kind), 7, 2, kind=kind), g.distinct(7, 5, 2))


# The back ends may round a tie to different steps.
@cases(1e-5, kind=FLOATS + SMALL_BLOCKS)
def set_rows(g, kind):
    return g.set_rows(g.floats(96, 11, 2, kind=kind), g.floats(96, 5, 2), g.distinct(11, 5, 2, kind="i64"))


@cases(1e-5, kind=SMALL_BLOCKS)
def quantise(g, kind):
    return g.cast(g.floats(96, 5, 3), g.types[kind])


@cases(SINGLE, kind=SMALL_BLOCKS)
def dequantise(g, kind):
    return g.cast(g.floats(96, 5, 3, kind=kind), g.types["f32"])


# Within one type, ggml's kernel has a data race if there are several matrices: no barrier guards its tile's reuse.
@cases(EXACT, source=FLOATS, target=FLOATS)
def cast_transposed(g, source, target):
    matrices = 1 if source == target else 3
    return g.cast(g.permute(g.floats(37, 45, matrices, kind=source), 1, 0, 2, 3), g.types[target])


@cases(HALF, name=["add", "sub", "mul", "div"], kind=["f32", "f16"])
def binary(g, name, kind):
    return getattr(g, name)(g.floats(67, 6, 3, 2, kind=kind), g.floats(67, 3, 1, 2, kind=kind, low=0.5, high=2))


ANY_SIGN = "abs sgn neg step tanh elu relu sigmoid gelu gelu_erf gelu_quick silu hardswish hardsigmoid exp expm1"
ANY_SIGN += " softplus floor ceil round trunc sqr sin cos"


# The CPU takes some of these from tables of f16.
@cases(HALF, name=[*ANY_SIGN.split(), "sqrt", "log"], kind=["f32", "f16"])
def unary(g, name, kind):
    return getattr(g, name)(g.floats(131, 5, kind=kind, low=-6 if name in ANY_SIGN.split() else 0.01, high=6))


@cases(HALF, name=["reglu", "geglu", "swiglu", "geglu_erf", "geglu_quick"], kind=["f32", "f16"])
def gated(g, name, kind):
    return getattr(g, name)(g.floats(2 * 131, 5, kind=kind, low=-4, high=4))


# Long rows have their own kernels.
@cases(SINGLE, name=["norm", "rms_norm", "l2_norm"], length=[67, 1025])
def normalise(g, name, length):
    return getattr(g, name)(g.floats(length, 3, 2), 1e-5)


@cases(SINGLE, length=[67, 1025])
def fused_rms_norm(g, length):
    return g.add(g.mul(g.rms_norm(g.floats(length, 3), 1e-5), g.floats(length)), g.floats(length))


@cases(SINGLE, length=[31, 256, 1025], mask=["f32", "f16"])
def soft_max(g, length, mask):
    return g.soft_max_ext(g.floats(length, 5, 3, low=-9, high=9), g.floats(length, 5, kind=mask), 0.7, 8.0)


@cases(HALF, mode=[0, 2], kind=["f32", "f16"])
def rope(g, mode, kind):
    x, positions, factors = g.floats(80, 3, 7, kind=kind), g.distinct(500, 7), g.floats(32, low=0.9, high=1.1)
    return g.rope_ext(x, positions, factors, 64, mode, 256, 1e4, 0.5, 0.7, 1.1, 32.0, 1.0)


@cases(HALF, mode=[8, 24, 40])
def rope_multi(g, mode):
    # The mode for images has two sections.
    sections = (ctypes.c_int * 4)(*([16, 16] if mode == 24 else [8, 12, 12]))
    x, positions = g.floats(64, 3, 7), g.distinct(500, 4 * 7)
    return g.rope_multi(x, positions, None, 32 if mode == 24 else 64, sections, mode, 0, 1e4, 1.0, 0.0, 1.0, 1.0, 1.0)


@cases(SINGLE, name=["sum", "sum_rows", "mean", "cumsum", "argmax"], length=[37, 4099])
def reduce(g, name, length):
    return getattr(g, name)(g.floats(length, 3, low=0))


# Long rows go to CUB.
@cases(EXACT, length=[37, 1000, 1500])
def argsort(g, length):
    return g.argsort(g.distinct(5000, length, 3, kind="f32"), int(length == 1000))


def rwkv_operands(g, count):
    """Two sequences of three tokens, with three heads of 64."""
    return [g.floats(64, 3, 6, low=0.1, high=0.3) for _ in range(count)]


def rwkv_state(g):
    return g.floats(64 * 64 * 3, 2)


def selective_scan(g, state, head):
    s, x, dt = g.floats(state, head, 4, 2), g.floats(head, 4, 3, 2), g.floats(4, 3, 2)
    a, b, c = g.floats(1 if head > 1 else state, 4, high=0), g.floats(state, 1, 3, 2), g.floats(state, 1, 3, 2)
    return g.ssm_scan(s, x, dt, a, b, c, g.distinct(2, 2))


def adamw(g):
    weights, moments = g.floats(131, 5), [g.floats(131, 5, low=0) for _ in range(3)]
    g.set("set_param", weights)
    return g.opt_step_adamw(weights, *moments, g.floats(7, low=0.1, high=0.9))


def lower_triangle(g, size):
    entry = lambda row, column: 0 if column > row else 2 if column == row else g.random.uniform(-0.2, 0.2)
    return g.given("f32", [size, size], (entry(row, column) for row in range(size) for column in range(size)))


# A name, the error that is allowed, and the graph.
OTHERS: list[tuple[str, float, Callable[[Graph], Tensor]]] = [
    ("acc", SINGLE, lambda g: g.acc(g.floats(67, 9), g.floats(31, 5), 67 * 4, 67 * 36, 67 * 36, 8)),
    ("add_id", SINGLE, lambda g: g.add_id(g.floats(67, 2, 5), g.floats(67, 7), g.distinct(7, 2, 5))),
    ("arange", SINGLE, lambda g: g.arange(0.5, 300.0, 0.75)),
    ("clamp", EXACT, lambda g: g.clamp(g.floats(131, 5), -0.3, 0.6)),
    ("concat", EXACT, lambda g: g.concat(g.floats(37, 5, 3), g.floats(37, 2, 3), 1)),
    ("conv_2d", HALF, lambda g: g.conv_2d_direct(g.floats(3, 3, 5, 7), g.floats(13, 11, 5, 2), 2, 1, 1, 1, 1, 2)),
    ("conv_2d_dw", SINGLE, lambda g: g.conv_2d_dw_direct(g.floats(3, 3, 1, 5), g.floats(13, 11, 5), 2, 1, 1, 1, 1, 1)),
    ("conv_transpose_1d", SINGLE, lambda g: g.conv_transpose_1d(g.floats(3, 5, 7), g.floats(37, 7), 2, 0, 1)),
    (
        "conv_transpose_2d",
        HALF,
        lambda g: g.conv_transpose_2d_p0(g.floats(3, 3, 2, 5, kind="f16"), g.floats(7, 9, 5), 2),
    ),
    ("count_equal", EXACT, lambda g: g.count_equal(g.distinct(3, 2, 999), g.distinct(3, 2, 999))),
    ("cross_entropy", SINGLE, lambda g: g.cross_entropy_loss(g.floats(131, 5), g.floats(131, 5, low=0))),
    ("cross_entropy_back", SINGLE, lambda g: g.cross_entropy_loss_back(g.floats(1), g.floats(67, 5), g.floats(67, 5))),
    ("diag", EXACT, lambda g: g.diag(g.floats(37, 1, 3))),
    ("diag_mask", SINGLE, lambda g: g.soft_max(g.diag_mask_inf(g.floats(37, 11, 3), 5))),
    ("fill", EXACT, lambda g: g.fill(g.floats(131, 5), 1.5)),
    ("gated_linear_attention", SINGLE, lambda g: g.gated_linear_attn(*rwkv_operands(g, 4), rwkv_state(g), 0.125)),
    ("get_rows_back", SINGLE, lambda g: g.get_rows_back(g.floats(67, 5), g.distinct(7, 5), g.floats(67, 7))),
    ("group_norm", SINGLE, lambda g: g.group_norm(g.floats(13, 11, 9, 2), 3, 1e-5)),
    ("im2col", EXACT, lambda g: g.im2col(g.floats(3, 3, 5, 7), g.floats(13, 11, 5, 2), 2, 1, 1, 0, 1, 2, 1, 0)),
    ("interpolate_bicubic", SINGLE, lambda g: g.interpolate(g.floats(13, 7, 2), 31, 12, 2, 1, 2)),
    ("interpolate_bilinear", SINGLE, lambda g: g.interpolate(g.floats(13, 7, 2), 31, 12, 2, 1, 1)),
    ("leaky_relu", SINGLE, lambda g: g.leaky_relu(g.floats(131, 5), 0.1, 0)),
    ("opt_step_adamw", SINGLE, adamw),
    ("pad", EXACT, lambda g: g.pad(g.floats(37, 5, 3), 4, 2, 1, 0)),
    ("pad_reflect", EXACT, lambda g: g.pad_reflect_1d(g.floats(37, 5, 3), 4, 9)),
    ("pool_average", SINGLE, lambda g: g.pool_2d(g.floats(13, 11, 3), 1, 3, 2, 2, 1, 1.0, 0.0)),
    ("pool_maximum", EXACT, lambda g: g.pool_2d(g.floats(13, 11, 3), 0, 3, 2, 2, 1, 1.0, 0.0)),
    ("repeat", EXACT, lambda g: g.repeat_4d(g.floats(37, 5, 3), 74, 5, 9, 2)),
    ("repeat_back", SINGLE, lambda g: g.repeat_back(g.floats(74, 5, 9), g.floats(37, 5, 3))),
    ("rms_norm_back", SINGLE, lambda g: g.rms_norm_back(g.floats(131, 5), g.floats(131, 5), 1e-5)),
    ("roll", EXACT, lambda g: g.roll(g.floats(37, 5, 3), 11, -2, 1, 0)),
    (
        "rwkv6",
        SINGLE,
        lambda g: g.rwkv_wkv6(*rwkv_operands(g, 3), g.floats(64, 3), *rwkv_operands(g, 1), rwkv_state(g)),
    ),
    ("rwkv7", SINGLE, lambda g: g.rwkv_wkv7(*rwkv_operands(g, 6), rwkv_state(g))),
    ("scale", SINGLE, lambda g: g.scale_bias(g.floats(131, 5), 1.7, -0.2)),
    ("silu_back", SINGLE, lambda g: g.silu_back(g.floats(131, 5), g.floats(131, 5))),
    ("soft_max_back", SINGLE, lambda g: g.soft_max_ext_back(g.floats(131, 5), g.floats(131, 5), 0.7, 0.0)),
    ("solve_triangle_large", HALF, lambda g: g.solve_tri(lower_triangle(g, 71), g.floats(37, 71), 1, 1, 0)),
    ("solve_triangle_small", HALF, lambda g: g.solve_tri(lower_triangle(g, 11), g.floats(5, 11), 1, 1, 0)),
    ("ssm_conv", SINGLE, lambda g: g.ssm_conv(g.floats(8, 128, 2), g.floats(4, 128))),
    ("ssm_scan", SINGLE, lambda g: selective_scan(g, 128, 16)),
    ("swiglu_oai", SINGLE, lambda g: g.swiglu_oai(g.floats(131, 5), g.floats(131, 5), 1.7, 0.8)),
    ("timestep_embedding", SINGLE, lambda g: g.timestep_embedding(g.floats(5, high=9), 66, 10000)),
    ("tri", EXACT, lambda g: g.tri(g.floats(37, 37, 2), 2)),
    ("upscale", EXACT, lambda g: g.upscale(g.floats(13, 7, 2), 2, 0)),
]
CASES |= {name: Case(build, tolerance) for name, tolerance, build in OTHERS}
