"""The operations and the least traffic of PyTorch's matmuls, convolutions and attention, from their inputs' shapes.

A multiply-add is two operations. Additions of a bias, and softmax, are left out, as is usual. The least traffic reads
each input once and writes each output once.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

Size = list[int]
# No real operator comes near this, so such shapes are damaged.
_MOST_OPERATIONS = 2**100
_TIMES = "\N{MULTIPLICATION SIGN}"


class Call(NamedTuple):
    """An operator's inputs. `arguments` holds its scalars as text, and is empty where they were not recorded.

    `later` are the shapes that the next operators take, among which its output may be.
    """

    shapes: list[Any]
    arguments: list[str]
    later: Callable[[], list[Size]]

    def argument(self, position: int) -> Any:
        """The scalar input at a position, or None if it was not recorded."""
        text = self.arguments[position] if position < len(self.arguments) else ""
        return json.loads(text.lower()) if text else None


class Work(NamedTuple):
    """`read` and `written` count elements. `typed_input` is the position of an input that has the work's type."""

    description: str
    operations: int
    read: int
    written: int
    typed_input: int
    notes: tuple[str, ...] = ()


def _shown(size: Sequence[int]) -> str:
    return _TIMES.join(map(str, size))


def _matmul(first: int, call: Call) -> Work:
    """`first` is the position of the left matrix. What stands before it is added to the product."""
    left, right = call.shapes[first : first + 2]
    *batch, rows, inner = left if len(left) > 1 else [1, *left]
    *_, other_inner, columns = right if len(right) > 1 else [*right, 1]
    if inner != other_inner:
        raise ValueError("the matrices do not fit")
    outputs = prod(batch) * rows * columns
    added = prod(call.shapes[0]) if first else 0
    sizes = f"M={rows} N={columns} K={inner}"
    description = f"B={prod(batch)} {sizes}" if prod(batch) > 1 else sizes
    return Work(description, 2 * outputs * inner, prod(left) + prod(right) + added, outputs, first)


def _convolution(call: Call) -> Work | None:
    image, weight = call.shapes[:2]
    stride, padding, dilation, transposed, extra, groups = map(call.argument, range(3, 9))
    notes: tuple[str, ...] = ()
    if stride is None:
        output = next((size for size in call.later() if _could_convolve(image, weight, size)), None)
        if output is None:
            return None
        notes = ("Its stride was not recorded, so its output's size is taken from the next operator's input.",)
    else:
        output = [image[0], weight[1] * groups if transposed else weight[0]]
        for axis, (length, kernel) in enumerate(zip(image[2:], weight[2:], strict=True)):
            # A list of one number holds for every axis.
            step, pad, spacing, more = (sizes[axis % len(sizes)] for sizes in (stride, padding, dilation, extra or [0]))
            reach = spacing * (kernel - 1) + 1
            if transposed:
                output.append((length - 1) * step - 2 * pad + reach + more)
            else:
                output.append((length + 2 * pad - reach) // step + 1)
    operations = 2 * prod(image if transposed else output) * prod(weight[1:])
    return Work(f"{_shown(image)} * {_shown(weight)}", operations, prod(image) + prod(weight), prod(output), 0, notes)


def _could_convolve(image: Size, weight: Size, output: Size) -> bool:
    """Whether a convolution that is not transposed could give this output."""
    if len(output) != len(image) or output[:2] != [image[0], weight[0]] or image[1] % weight[1]:
        return False
    return all(out < length + kernel for out, length, kernel in zip(output[2:], image[2:], weight[2:], strict=True))


def _convolution_backward(gradient_at: int, mask_at: int, call: Call) -> Work:
    """The gradient of the input and that of the weight each cost as much as the forward pass."""
    gradient = call.shapes[gradient_at]
    image = call.shapes[1 - gradient_at]
    weight = call.shapes[2]
    mask = call.argument(mask_at)
    for_image, for_weight = mask[:2] if mask else (True, True)
    transposed = call.argument(7) if mask and gradient_at == 0 else not _could_convolve(image, weight, gradient)
    forward = 2 * prod(image if transposed else gradient) * prod(weight[1:])
    read = prod(gradient) + (prod(weight) if for_image else 0) + (prod(image) if for_weight else 0)
    written = (prod(image) if for_image else 0) + (prod(weight) if for_weight else 0)
    notes = () if mask else ("Which gradients it computes was not recorded, so both are counted.",)
    return Work(f"{_shown(image)} * {_shown(weight)}", forward * (for_image + for_weight), read, written, 0, notes)


def _attention(query_at: int, causal_at: int, heads_axis: int, call: Call) -> Work:
    """A backward pass has its gradient before the query. It repeats the first product, and has four more."""
    query, key, value = call.shapes[query_at : query_at + 3]
    sequence_axis = 3 - heads_axis
    batch, heads = query[0], query[heads_axis]
    queries, keys = query[sequence_axis], key[sequence_axis]
    causal = call.argument(causal_at)
    pairs = queries * keys
    if causal:
        # PyTorch's mask starts at the first key. FlashAttention's ends at the last, and so hides only a corner.
        square = min(queries, keys)
        beyond = (queries - square) * keys if heads_axis == 1 else (keys - square) * queries
        pairs = square * (square + 1) // 2 + beyond
    width, value_width = query[3], value[3]
    products = 3 * width + 2 * value_width if query_at else width + value_width
    inputs = prod(query) + prod(key) + prod(value)
    output = batch * heads * queries * value_width
    read, written = (inputs + 2 * output, inputs) if query_at else (inputs, output)
    description = f"B={batch} H={heads} Q={queries} K={keys} D={width}{' causal' if causal else ''}"
    notes = ("Its mask was not recorded. If it is causal, it does half of these operations.",) if causal is None else ()
    return Work(description, 2 * batch * heads * pairs * products, read, written, query_at, notes)


# Wrappers such as `linear`, `conv2d` and `scaled_dot_product_attention` call one of these.
_OPERATORS: dict[str, Callable[[Call], Work | None]] = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "_scaled_mm", "_int_mm"), partial(_matmul, 0)),
    **dict.fromkeys(("addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "_addmm_activation"), partial(_matmul, 1)),
    **dict.fromkeys(("convolution", "_convolution"), _convolution),
    "convolution_backward": partial(_convolution_backward, 0, 10),
    "cudnn_convolution_backward": partial(_convolution_backward, 1, 10),
    "_scaled_dot_product_flash_attention": partial(_attention, 0, 4, 1),
    "_scaled_dot_product_efficient_attention": partial(_attention, 0, 6, 1),
    "_scaled_dot_product_cudnn_attention": partial(_attention, 0, 6, 1),
    "_scaled_dot_product_flash_attention_backward": partial(_attention, 1, 11, 1),
    "_scaled_dot_product_efficient_attention_backward": partial(_attention, 1, 11, 1),
    "_scaled_dot_product_cudnn_attention_backward": partial(_attention, 1, 14, 1),
}
OPERATORS = {f"aten::{name}": count for name, count in _OPERATORS.items()} | {
    "flash_attn::_flash_attn_forward": partial(_attention, 0, 5, 2),
    "flash_attn::_flash_attn_backward": partial(_attention, 1, 11, 2),
}


def work_of(operator: str, call: Call) -> Work | None:
    """None where the shapes are not those that the operator takes, as with nested or sparse tensors."""
    try:
        work = OPERATORS[operator](call)
    except (LookupError, TypeError, ValueError, ZeroDivisionError):
        return None
    return work if work and isinstance(work.operations, int) and 0 < work.operations < _MOST_OPERATIONS else None
