"""Eager mode: backward, no_grad, changes in place, custom functions and optimizers."""

import asyncio
import inspect

import numpy as np
import pytest

import ebb
from eager_support import leaf, tensor
from tabnet import sparsemax


def function(forward, backward=None, name="Custom"):
    methods = {"forward": forward, "backward": backward}
    return type(name, (ebb.Function,), {k: staticmethod(v) for k, v in methods.items() if v}).apply


def test_gradients_add_up_until_they_are_set():
    x = leaf([1, 2])
    y = x * x
    assert (x.is_leaf, y.is_leaf, y.requires_grad, x.grad) == (True, False, True, None)
    y.backward([1, 10], retain_graph=True)
    y.sum().backward()
    assert (x.grad.tolist(), x.grad.requires_grad, y.grad) == ([4, 44], False, None)
    with pytest.raises(ebb.InputError, match="retain_graph"):
        y.sum().backward()
    x.grad *= 0.5
    x.grad[0] = 1
    assert x.grad.tolist() == [1, 22]
    x.grad.zero_()
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]
    x.grad = None
    assert x.grad is None


def test_misuse_of_backward_says_what_is_wrong():
    x = leaf([1, 2])
    for call, message in [
        (x.exp().backward, "needs its gradient"),
        (x.detach().sum().backward, "no history"),
        (lambda: x.exp().backward([1, 2, 3]), "shape 3, but its tensor has shape 2"),
        (lambda: setattr(x, "grad", x.new_zeros(3)), "shape 3, but its tensor has shape 2"),
        (lambda: x.exp().requires_grad_(False), "detach"),
        (lambda: tensor([1], requires_grad=True), "float"),
    ]:
        with pytest.raises(ebb.InputError, match=message):
            call()


def test_a_leaf_changes_only_under_no_grad_or_through_data():
    x = leaf([1, 2])
    for change in (lambda: x.add_(1), lambda: x.__setitem__(0, 1), x.view(2, 1).zero_):
        with pytest.raises(ebb.InputError, match="only under no_grad"):
            change()
    with ebb.no_grad():
        x -= 1
        x[0] = 5
    x.data *= 2
    assert (x.tolist(), x.is_leaf, x.requires_grad) == ([10, 2], True, True)


def test_data_keeps_its_type_and_can_be_set_for_a_leaf_made_from_a_copy():
    x = tensor([[1.0, 2.0]]).T.requires_grad_()
    x.data -= 1
    assert x.tolist() == [[0], [1]]
    with pytest.raises(ebb.InputError, match="float64 cannot replace float32"):
        x.data = x.data.double()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_change_through_data_may_use_tensors_with_a_history(requires_grad):
    average, x = tensor([2.0], requires_grad=requires_grad), leaf([4], np.float32)
    average.data.mul_(0.5).add_(x, alpha=0.5).clamp_(0)
    average.data -= average / 3
    (average * x).backward()
    assert (average.item(), average.is_leaf, x.grad.item()) == (2, True, 2)


def test_a_detached_tensor_does_not_miss_the_history_that_its_view_was_given():
    x = leaf([1])
    detached = leaf([[1, 2]]).exp().detach()
    detached.view(-1)[:1] = x
    with pytest.raises(ebb.InputError, match="through another view"):
        detached + x


def test_a_leaf_that_is_detached_or_gone_does_not_forbid_changes():
    x = leaf([1])
    y = x * 2
    apart = y.detach().requires_grad_()
    y += 1
    y.backward()
    assert (apart.item(), x.grad.item()) == (3, 2)
    orphan = leaf([1]).view(1, 1)
    assert orphan.add_(1).item() == 2


@pytest.mark.parametrize(
    "change",
    [lambda y: y.add_(1), lambda y: y.__setitem__(y > 0, 0), lambda y: y.detach().view(-1).zero_()],
)
@pytest.mark.parametrize(("compute", "name"), [(ebb.exp, "Exp"), (sparsemax.apply, "sparsemax")])
def test_backward_fails_where_a_saved_tensor_was_changed(compute, name, change):
    y = compute(leaf([[1, 2]]))
    total = y.sum()
    change(y)
    with pytest.raises(ebb.InputError, match=f"{name}.*changed in place"):
        total.backward()


def test_no_grad_nests_and_survives_exceptions():
    x = leaf([1])
    with pytest.raises(KeyError), ebb.no_grad():
        with ebb.enable_grad():
            assert x.exp().requires_grad and ebb.is_grad_enabled()
        assert not (x.exp().requires_grad or sparsemax.apply(x).requires_grad)
        raise KeyError
    assert x.exp().requires_grad


@pytest.mark.parametrize("decorate", [ebb.no_grad, ebb.no_grad()])
def test_no_grad_decorates_every_kind_of_function(decorate):
    x = leaf([1])

    def records():
        return x.exp().requires_grad

    class Model:
        @decorate
        def predict(self, value):
            """Its own."""
            return value, records()

    @decorate
    def generator():
        sent = yield records()
        with ebb.enable_grad():
            yield sent
            yield records()
        try:
            yield records()
        except KeyError:
            return records()

    @decorate
    async def coroutine():
        await asyncio.sleep(0)
        return records()

    @decorate
    async def stream():
        for _ in range(2):
            await asyncio.sleep(0)
            yield records()

    async def neighbour():
        return [(item, records()) async for item in stream()]

    async def both():
        return await asyncio.gather(coroutine(), neighbour())

    assert (Model().predict(3), Model.predict.__doc__) == ((3, False), "Its own.")
    assert inspect.isgeneratorfunction(generator) and inspect.iscoroutinefunction(coroutine)
    items = generator()
    seen = [next(items), records(), items.send("sent"), next(items), next(items), records()]
    assert seen == [False, True, "sent", True, False, True]
    with pytest.raises(StopIteration, match="False"):
        items.throw(KeyError())
    assert asyncio.run(both()) == [False, [(False, True)] * 2]


def test_a_function_takes_and_gives_any_mix_of_tensors_and_other_things():
    def forward(ctx, x, scale, y, constant):
        assert ctx.needs_input_grad == (True, False, True, False)
        assert not (x.requires_grad or ebb.is_grad_enabled())
        ctx.scale = scale
        ctx.save_for_backward(x, None, y)
        ctx.mark_non_differentiable(sign := x.sign())
        return x * y * scale, "text", x.argmax(), x + 1, sign

    def backward(ctx, grad, text, position, unused, sign):
        x, nothing, y = ctx.saved_tensors
        assert (text, position, sign, nothing, unused.tolist()) == (*[None] * 4, [0, 0])
        assert not ebb.is_grad_enabled()
        return grad * y * ctx.scale, None, grad * x * ctx.scale, grad

    x, y = leaf([1, 2]), leaf(3)
    product, text, *others = function(forward, backward)(x, 10, y, tensor([0.0, 0.0]))
    assert (text, [other.requires_grad for other in others]) == ("text", [False, True, False])
    product.sum().backward()
    assert (x.grad.tolist(), y.grad.item()) == ([30, 30], 30)


def test_a_function_may_change_its_gradient_in_place_without_harm_to_others():
    x, y = leaf([[0.5, 0.25, -3]]), leaf([[1, 1, 1]])
    grad = tensor([[1.0, 2.0, 3.0]], np.float64)
    (y * 1 + sparsemax.apply(x)).backward(grad)
    assert (x.grad.tolist(), y.grad.tolist()) == ([[-0.5, 0.5, 0]], [[1, 2, 3]])
    assert grad.tolist() == [[1, 2, 3]]


def test_sparsemax_as_it_is_written_for_pytorch():
    def forward(ctx, input):
        input -= input.max(dim=1, keepdim=True)[0]
        ordered, _ = ebb.sort(input, descending=True, dim=1)
        sums = ordered.cumsum(1) - 1
        ranks = ebb.arange(1, input.size(1) + 1, device=input.device, dtype=input.dtype)
        count = (ranks.view([-1, 1]).transpose(0, 1) * ordered > sums).sum(dim=1).unsqueeze(1)
        threshold = sums.gather(1, count - 1)
        threshold /= count.to(input.dtype)
        output = ebb.clamp(input - threshold, min=0)
        ctx.save_for_backward(count, output)
        return output

    def backward(ctx, grad_output):
        count, output = ctx.saved_tensors
        grad_input = grad_output.clone()
        grad_input[output == 0] = 0
        mean = grad_input.sum(dim=1) / count.to(output.device, output.dtype).squeeze()
        return ebb.where(output != 0, grad_input - mean.unsqueeze(1), grad_input)

    x = leaf([[1, 0.5, -1], [0, 4, 0]])
    y = function(forward, backward)(x * 1)
    y.backward([[3, 1, 7]] * 2)
    assert (y.to("cpu").tolist(), x.grad.tolist()) == (
        [[0.75, 0.25, 0], [0, 1, 0]],
        [[1, -1, 0], [0, 0, 0]],
    )


def test_a_function_may_record_and_run_a_backward_of_its_own():
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].clone().requires_grad_()
        with ebb.enable_grad():
            y = x.sin().exp()
        y.backward(grad)
        return x.grad

    x = leaf([0.0])
    function(lambda ctx, x: ctx.save_for_backward(x) or x.sin().exp(), backward)(x * 2).backward()
    assert (x.grad.item(), x.grad.requires_grad) == (2, False)


def test_a_functions_exceptions_pass_through_unchanged():
    mine = KeyboardInterrupt("mine")

    def fail(ctx, _):
        raise mine

    x = leaf([1])
    for call in (lambda: function(fail)(x), function(lambda ctx, x: x, fail)(x).backward):
        with pytest.raises(KeyboardInterrupt) as caught:
            call()
        assert caught.value is mine and caught.traceback[-1].name == "fail"
        assert x.exp().requires_grad


@pytest.mark.parametrize(
    ("forward", "backward", "kind", "message"),
    [
        (None, None, NotImplementedError, "backward"),
        (None, lambda ctx, g: (g, g), ebb.InputError, "Custom.backward.* 1 arguments.* 2"),
        (None, lambda ctx, g: g.numpy(), TypeError, "Custom.backward.*ndarray"),
        (None, lambda ctx, g: g.new_zeros(5), ebb.InputError, "Custom.*shape 5"),
        (None, lambda ctx, g: tensor([1, 1], backend="ref"), ebb.InputError, "different runtimes"),
        (lambda ctx, x: ctx.save_for_backward(1), None, TypeError, "only tensors"),
        (lambda ctx, x: ctx.saved_tensors, None, ebb.InputError, "only during backward"),
    ],
)
def test_a_faulty_function_is_told_what_is_wrong(forward, backward, kind, message):
    with pytest.raises(kind, match=message):
        function(forward or (lambda ctx, x: x), backward)(leaf([1, 2])).sum().backward()


def test_sgd_follows_its_rate_and_skips_what_has_no_gradient():
    x, idle = leaf([8]), leaf([1])
    optimizer = ebb.optim.SGD(iter([x, idle]), lr=1, weight_decay=0.5)
    for rate, expected in ((1, 3), (0.5, 1.75)):
        optimizer.lr = rate
        optimizer.zero_grad()
        x.sum().backward()
        optimizer.step()
        assert (x.item(), idle.item()) == (expected, 1)
    optimizer.zero_grad(set_to_none=False)
    assert (x.grad.item(), idle.grad) == (0, None)


def test_an_optimizer_refuses_what_it_cannot_train():
    x = leaf([1])
    for call, message in [
        (lambda: ebb.optim.SGD([]), "no parameters"),
        (lambda: ebb.optim.SGD([x.exp()]), "computed result"),
        (lambda: ebb.optim.SGD([x, x]), "twice|same|different"),
        (lambda: ebb.optim.SGD([x], lr=-1), "lr must not be negative"),
        (lambda: ebb.optim.SGD([x], nesterov=True), "needs a momentum"),
        (lambda: ebb.optim.Adam([x], betas=(0.9, 1)), "beta2"),
    ]:
        with pytest.raises(ebb.InputError, match=message):
            call()
    for params in (x, [1.0]):
        with pytest.raises(TypeError, match="ensor"):
            ebb.optim.Adam(params)
