"""Faster ways to compute single operators, put in while tracing. NotImplemented keeps the operator as it is."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rl_runner.engine import convolutions

aten = torch.ops.aten
THIN = 8  # up to this many rows, columns or terms, a matrix routine costs more than the arithmetic
BLOCK_ROWS = 64


def table(device: torch.device, for_compiler: bool) -> dict[Any, Callable[..., Any]]:
    if not for_compiler:
        return {aten.bmm.default: plain_product}
    return {
        aten.bmm.default: fused_product,
        aten.convolution.default: convolutions.forward,
        aten.convolution_backward.default: convolutions.backward,
        **({aten.sum.dim_IntList: blocked_sum} if device.type == "cpu" else {}),
    }


def stored(tensor: Tensor) -> Tensor:
    """A copy that the CPU compiler writes to memory, in order. It would fuse a `clone` into what reads it."""
    return torch.cat(tensor.tensor_split(2, dim=-1), dim=-1)


def plain_product(left: Tensor, right: Tensor) -> Tensor:
    """One member needs no batched product, and `mm` takes transposed operands without a copy."""
    return torch.mm(left[0], right[0])[None] if len(left) == 1 else NotImplemented


def fused_product(left: Tensor, right: Tensor) -> Tensor:
    """A thin product as a multiply and a sum, which the compiler fuses with its neighbours."""
    (_, rows, inner), columns = left.shape, right.shape[2]
    if left.dtype == torch.float32:
        if rows <= THIN < min(inner, columns) and left.stride(2) == 1:
            left = stored(left)  # each column reads it again
        if inner <= THIN and (right.stride(2) == 1 or min(rows, columns) > THIN):
            right = right if right.stride(2) == 1 else stored(right)
            terms = [left[:, :, k, None] * right[:, None, k] for k in range(inner)]
            return sum(terms[1:], terms[0])
        if min(rows, columns) <= THIN and left.stride(2) == right.stride(1) == 1:
            return (left[:, :, None, :] * right.mT[:, None]).sum(3)
        if rows <= THIN:
            return (left[..., None] * right[:, None]).sum(2)
        if columns <= THIN:
            return (right.mT[..., None] * left.mT[:, None]).sum(2).mT.contiguous()
    return split_product(left, right) if left.is_cuda else plain_product(left, right)


def split_product(left: Tensor, right: Tensor) -> Tensor:
    """A weight's gradient over thousands of rows, in parts. Whole, it would leave most of a GPU idle."""
    (count, rows, inner), columns = left.shape, right.shape[2]
    parts = max(part for part in (1, 2, 4, 8, 16) if part == 1 or (count * part <= 64 and inner % part == 0))
    if parts == 1 or inner < 8 * max(256, rows, columns):
        return plain_product(left, right)
    pieces = left.mT.reshape(count * parts, -1, rows).mT @ right.reshape(count * parts, -1, columns)
    return pieces.unflatten(0, (count, parts)).sum(1)


def blocked_sum(tensor: Tensor, dims: list[int] | None, keepdim: bool = False, **options: Any) -> Tensor:
    """A sum down long columns, a block of rows at a time, so that each row is fetched from memory once."""
    dim = tensor.dim() - 2
    if dim < 0 or dims != [dim] or tensor.shape[dim] < 1024 or tensor.shape[dim] % BLOCK_ROWS:
        return NotImplemented
    blocks = tensor.unflatten(dim, (-1, BLOCK_ROWS))
    return blocks.sum(-2, **options).sum(-2, keepdim, **options)
