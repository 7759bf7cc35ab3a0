"""Control flow, which Paddle takes from the source of a Python function."""

import paddle
import paddle.nn.functional as F


def branch(x, n):
    if n[0] > 3:
        x, extra = x * 2, x.sum(0)
    else:
        extra = x.max(0)
    return x, extra


def loop_with_locals(x, n):
    total = paddle.zeros_like(x)
    for step in range(n[0]):
        scaled = x * step.astype("float32")
        total = total + scaled
    return total, scaled


def loop_that_swaps(x, y, n):
    while n[0] > 1:
        x, y, n = y, x, n - 1
    return x, y


def loop_of_no_trips(x, n):
    for _ in range(n[0] - 2):
        x = x.tanh()
    return x


def nested_loops(x, n):
    for row in range(n[0]):
        for column in range(row + 1):
            if x[row, column] > 0:
                x = x * 0.5
    return x


def loop_that_appends(x, n):
    rows = paddle.tensor.create_array("float32")
    for row in range(n[0]):
        paddle.tensor.array_write(x[row : row + 2], paddle.tensor.array_length(rows), rows)
    first = paddle.zeros([1], "int64")
    paddle.tensor.array_write(-paddle.tensor.array_read(rows, first + 1), first, rows)
    return paddle.concat(rows), paddle.tensor.array_length(rows)


def loop_that_fills(x, n):
    """Its table takes 16 MiB, and so would each copy of it, or each local that it kept."""
    table = paddle.zeros([1 << 22]) + x[0, 0]
    for row in range(n[0]):
        table[row] = x[row, 1]
        unused = table * 2  # noqa: F841
    return table[:8]


def total_that_starts_whole(x, n):
    total, other = 0, 0.0
    for row in range(n[0]):
        total += x[row].sum()
        other += x[row].max()
    return total, other


def values_that_gain_axes(x, n):
    total, last = paddle.zeros([]), paddle.zeros([1])
    for row in range(n[0]):
        total, last = total + x[row], x * row.astype("float32")
    return total, last


def branches_of_two_ranks(x, n):
    if n[0] > 3:  # noqa: SIM108
        found = paddle.full([1], -1.0)
    else:
        found = x * 2
    return found + 1


def loop_that_checks(x, n):
    for row in range(n[0]):
        assert row < 9
        x = x + 1
    return x


def decoder(cube, n):
    """As table recognisers do it: each step feeds the next, and fills one place of the result."""
    steps = paddle.zeros([paddle.shape(cube)[0], 5, 6])
    choice = paddle.zeros([paddle.shape(cube)[0]], "int64")
    for step in range(n[0] + 1):
        logits = cube[:, step] + F.one_hot(choice, 6) * -2
        choice = logits.argmax(1)
        steps[:, step] = logits
        if (choice == 99).all():
            break
    return steps, choice


CASES = [
    branch,
    loop_that_swaps,
    loop_of_no_trips,
    nested_loops,
    loop_that_appends,
    loop_that_fills,
    total_that_starts_whole,
    values_that_gain_axes,
    loop_that_checks,
    decoder,
]
LEGACY_CASES = [loop_with_locals, branches_of_two_ranks]  # which Paddle 3 cannot export
