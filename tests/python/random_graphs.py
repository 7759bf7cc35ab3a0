"""A seeded random graph that is valid for several requests at once. Its steps are in
random_steps.py.

A shape here is an array with a row for each axis and a column for each request, so a dim can be
fixed, vary, be 1 in one request and broadcast only there, or be 0.
"""

import itertools
import re
from contextlib import contextmanager

import numpy as np
from onnx import helper

import support
from draws import Draws
from graphs import Graph, Value

REQUESTS = 3
MOST_ELEMENTS = 6000
MOST_RANK = 5


class Unsuitable(Exception):
    """The step does not apply to this value, so another is drawn."""


def require(condition):
    if not np.all(condition):
        raise Unsuitable


def dims(*sizes):
    """A shape. Each size is a number, or has one for each request."""
    rows = [np.broadcast_to(size, REQUESTS) for size in sizes]
    return np.array(rows, np.int64).reshape(len(sizes), REQUESTS)


def is_fixed(dim):
    return (dim == dim[0]).all()


def fixed(dim):
    require(is_fixed(dim))
    return int(dim[0])


def broadcast(*shapes):
    try:
        columns = [np.broadcast_shapes(*(s[:, i] for s in shapes)) for i in range(REQUESTS)]
    except ValueError:
        raise Unsuitable from None
    return dims(*zip(*columns, strict=True))


def shaped(value, shape, exact=False):
    """`exact` values have the same bits everywhere, so they can be compared or rounded."""
    require(len(shape) <= MOST_RANK and np.maximum(shape, 1).prod(axis=0).max() <= MOST_ELEMENTS)
    value.shape, value.exact = shape, exact
    return value


class RandomGraph(Graph, Draws):
    def __init__(self, seed, steps):
        """`steps` maps each function (graph, value) -> value to its share of the draws."""
        super().__init__(seed=seed)
        self.dtype = np.float64 if self.chance(0.05) else np.float32
        self.steps = steps
        self.numbers = itertools.count()
        self.visible, self.weights = [], {}
        self.depth = 0
        self.has_empty = np.zeros(REQUESTS, bool)

    def axis_of(self, x):
        require(len(x.shape) > 0)
        return self.between(-len(x.shape), len(x.shape) - 1)

    def name(self):
        return f"value{next(self.numbers)}"

    def node(self, op, *operands, outputs=1, **attributes):
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, map(self.name_of, operands), names, **attributes))
        return Value(self, names[0]) if outputs == 1 else [Value(self, name) for name in names]

    def feed_each(self, arrays):
        """An input with an array for each request, of whose shape the model says more or less."""
        shape = dims(*zip(*(array.shape for array in arrays), strict=True))

        def declare(dim):
            if is_fixed(dim) and self.chance(0.9):
                return int(dim[0])
            return "n" + "_".join(map(str, dim)) if self.chance(0.8) else None

        value = shaped(Value(self, self.name()), shape, exact=True)
        self.feeds[value.name] = arrays
        declared = None if self.chance(0.03) else [declare(dim) for dim in shape]
        self.declared[value.name] = (arrays[0].dtype, declared)
        return value

    def fed(self, shape):
        require(np.maximum(shape, 1).prod(axis=0) <= MOST_ELEMENTS)
        return self.feed_each([np.asarray(4 * self.array(*sizes)) for sizes in shape.T])

    def weight(self, *shape, scale=1):
        """Mostly a new constant; or one in use already, one to be folded, or an input."""
        known = self.weights.setdefault((shape, scale), [])
        if known and self.chance(0.4):
            return self.pick(known)
        array = np.asarray(self.array(*shape) * self.dtype(scale))
        if self.chance(0.07):
            return self.feed_each([np.asarray(array * (-1) ** i) for i in range(REQUESTS)])
        if self.chance(0.1):
            return self.Transpose(array.T.copy()) if shape else self.Neg(array)
        known.append(shaped(self.constant(array), dims(*shape), exact=True))
        return known[-1]

    def step(self, x, accepts=lambda y: True):
        """Draws steps until one applies to `x`."""
        functions, shares = list(self.steps), np.array(list(self.steps.values()))
        while True:
            node_count, visible_count = len(self.nodes), len(self.visible)
            feeds, declared, empty = dict(self.feeds), dict(self.declared), self.has_empty.copy()
            try:
                y = functions[self.random.choice(len(shares), p=shares / shares.sum())](self, x)
                require(accepts(y))
            except Unsuitable:
                del self.nodes[node_count:], self.visible[visible_count:]
                self.feeds, self.declared, self.has_empty = feeds, declared, empty
            else:
                return self.keep(y)

    def keep(self, value):
        """Offers it to later steps."""
        self.visible.append(value)
        self.has_empty |= (value.shape == 0).any(axis=0)
        return value

    def same_shape_steps(self, x, most):
        for _ in range(self.between(1, most)):
            x = self.step(x, lambda y, x=x: np.array_equal(y.shape, x.shape))
        return x

    @contextmanager
    def body(self):
        """Collects the nodes made within, which may capture every value made before."""
        require(self.depth < 2)
        outer, visible = self.nodes, list(self.visible)
        self.nodes, self.depth = [], self.depth + 1
        try:
            yield self.nodes
        finally:
            self.nodes, self.visible, self.depth = outer, visible, self.depth - 1

    def first_shape(self):
        batch = self.pick([1, 2, (1, 3, 2), (2, 1, 0), (3, 0, 1)])
        size = self.pick([1, 3, 4, 4, 6, 8, 17])
        # Equal dims let a confusion of axes pass for valid.
        others = [
            size,
            size,
            self.between(1, 9),
            self.between(1, 9, REQUESTS),
            (5, 1, 7),
            (4, 6, 0),
        ]
        rank = self.pick([2, 3, 3, 4, 4, 4, 4, 5])
        return dims(batch, size, *(self.pick(others) for _ in range(rank - 2)))

    def grow(self):
        """The model, and its results. Mostly a chain, with branches and dead ends."""
        while not self.visible:
            try:
                x = self.keep(self.fed(self.first_shape()))
            except Unsuitable:
                continue
        for _ in range(self.between(3, 14)):
            x = self.step(self.pick(self.visible) if self.chance(0.15) else x)
        results = [x, *(self.pick(self.visible) for _ in range(self.pick([0, 0, 1, 3])))]
        names = [value.name for value in results]
        if self.chance(0.3):  # from the middle of a pattern
            inner = [node for node in self.nodes if not re.search("Sequence|Loop", node.op_type)]
            names += [self.pick(inner).output[0]] if inner else []
        if self.constants and self.chance(0.1):
            names.append(self.pick(list(self.constants)))
        names = list(dict.fromkeys(names))
        model = support.make_model(self.nodes, self.declared, names, self.constants)
        return model, {value.name: value.shape for value in results}

    def request(self, index):
        return {name: arrays[index] for name, arrays in self.feeds.items()}
