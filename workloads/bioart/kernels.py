"""The recurrence of `recurrence.py` on a GPU, with the same names.

cuDNN launches kernels for each of a GRU's steps. Here one program takes one row through every step of one direction,
with the weights in its registers, so each pass is a single launch. It is all in fp32.
"""

# mypy: allow-untyped-decorators

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

STAGES = 4  # a step is shorter than a read from memory, so the reads of the next few are already under way


def recur(x: Tensor, w_input: Tensor, w_state: Tensor, b_state: Tensor) -> Tensor:
    with torch.autocast("cuda", enabled=False):
        joined: Tensor = _Recurrence.apply(x.float().transpose(1, 2) @ w_input[:, None], w_state, b_state)
    return joined


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, i: Tensor, w_state: Tensor, b_state: Tensor) -> Tensor:
        (directions, rows, steps, _), units = i.shape, w_state.shape[1]
        joined = i.new_empty(rows, steps, directions * units)
        keep = any(context.needs_input_grad)
        kept = i.new_empty(directions, rows, steps if keep else 0, 5 * units)  # h, r, z, n and s_n
        given = (tensor.contiguous() for tensor in (i, w_state, b_state))
        _forward[directions, rows](*given, joined, kept, steps, units, keep, **_launch(units))
        context.save_for_backward(w_state, kept)
        return joined

    @staticmethod
    def backward(context: Any, d_joined: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        w_state, kept = context.saved_tensors
        (directions, rows, steps, _), units = kept.shape, w_state.shape[1]
        d_i, d_s = (kept.new_empty(directions, rows, steps, 3 * units) for _ in range(2))
        given = d_joined.contiguous(), w_state.mT.contiguous(), kept
        _backward[directions, rows](*given, d_i, d_s, steps, units, **_launch(units))
        return d_i, (kept[..., :units].mT @ d_s).sum(1), d_s.sum(2).sum(1, keepdim=True)


def _launch(units: int) -> dict[str, int]:
    width = max(triton.next_power_of_2(units), 32)
    return {"width": width, "stages": STAGES, "num_warps": max(width**2 // 2048, 1)}


@triton.jit
def _place(joined: tl.tensor, steps: tl.tensor, units: tl.tensor) -> tuple[tl.tensor, ...]:
    """This program's first step among all programs' steps, its first state in `joined`, and the stride to its next."""
    direction, row = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    backwards, stride = direction % 2, tl.num_programs(0) * units
    first = joined + (row * steps + backwards * (steps - 1)) * stride + direction * units
    return (direction * tl.num_programs(1) + row) * steps, first, (1 - 2 * backwards) * stride


@triton.jit
def _three(at: tl.tensor, stride: tl.tensor, used: tl.tensor) -> tuple[tl.tensor, ...]:
    return tl.load(at, used, 0.0), tl.load(at + stride, used, 0.0), tl.load(at + 2 * stride, used, 0.0)


@triton.jit
def _put_three(
    at: tl.tensor, stride: tl.tensor, used: tl.tensor, first: tl.tensor, second: tl.tensor, third: tl.tensor
) -> None:
    tl.store(at, first, used)
    tl.store(at + stride, second, used)
    tl.store(at + 2 * stride, third, used)


@triton.jit(do_not_specialize=["steps", "units"])
def _forward(
    i: tl.tensor,
    w_state: tl.tensor,
    b_state: tl.tensor,
    joined: tl.tensor,
    kept: tl.tensor,
    steps: tl.tensor,
    units: tl.tensor,
    keep: tl.constexpr,
    width: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    unit = tl.arange(0, width)
    used, gates = unit < units, tl.program_id(0) * 3 * units
    w_r, w_z, w_n = _three(w_state + gates * units + unit[:, None] * 3 * units + unit, units, used[:, None] & used)
    b_r, b_z, b_n = _three(b_state + gates + unit, units, used)
    start, out, stride = _place(joined, steps, units)
    h = tl.zeros([width], tl.float32)
    for step in tl.range(steps, num_stages=stages):
        i_r, i_z, i_n = _three(i + (start + step) * 3 * units + unit, units, used)
        r = tl.sigmoid(i_r + b_r + tl.sum(h[:, None] * w_r, 0))
        z = tl.sigmoid(i_z + b_z + tl.sum(h[:, None] * w_z, 0))
        s_n = b_n + tl.sum(h[:, None] * w_n, 0)
        n = 2 * tl.sigmoid(2 * (i_n + r * s_n)) - 1
        if keep:
            at = kept + (start + step) * 5 * units + unit
            _put_three(at, units, used, h, r, z)
            tl.store(at + 3 * units, n, used)
            tl.store(at + 4 * units, s_n, used)
        h = n + z * (h - n)
        tl.store(out + step * stride + unit, h, used)


@triton.jit(do_not_specialize=["steps", "units"])
def _backward(
    d_joined: tl.tensor,
    back: tl.tensor,
    kept: tl.tensor,
    d_i: tl.tensor,
    d_s: tl.tensor,
    steps: tl.tensor,
    units: tl.tensor,
    width: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    unit = tl.arange(0, width)
    used, square = unit < units, units * units
    w_r, w_z, w_n = _three(
        back + tl.program_id(0) * 3 * square + unit[:, None] * units + unit, square, used[:, None] & used
    )
    start, d_out, stride = _place(d_joined, steps, units)
    carried = tl.zeros([width], tl.float32)
    for done in tl.range(steps, num_stages=stages):
        step = steps - 1 - done
        at = kept + (start + step) * 5 * units + unit
        h, r, z = _three(at, units, used)
        n, s_n = tl.load(at + 3 * units, used, 0.0), tl.load(at + 4 * units, used, 0.0)
        d_h = carried + tl.load(d_out + step * stride + unit, used, 0.0)
        d_n = d_h * (1 - z) * (1 - n * n)
        d_r, d_z, d_s_n = d_n * s_n * r * (1 - r), d_h * (h - n) * z * (1 - z), d_n * r
        gates = (start + step) * 3 * units + unit
        _put_three(d_i + gates, units, used, d_r, d_z, d_n)
        _put_three(d_s + gates, units, used, d_r, d_z, d_s_n)
        carried = d_h * z + tl.sum(d_r[:, None] * w_r + d_z[:, None] * w_z + d_s_n[:, None] * w_n, 0)
