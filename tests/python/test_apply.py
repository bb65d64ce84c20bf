"""Choice.apply, with the real PyTorch on the CPU."""

import collections
import copy
import dataclasses
import functools
import pickle
import threading
import weakref

import pytest
import torch
import torchvision
import transformers
from machines import gpu, machine
from networks import TINY, encoder, language_model
from torch import nn
from torch.fx.immutable_collections import immutable_dict, immutable_list

import accel_probe

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
ROWS = torch.linspace(-1, 1, 8).reshape(2, 4)
Pair = collections.namedtuple("Pair", "values ids")


@dataclasses.dataclass(frozen=True)
class Box:
    content: torch.Tensor


@pytest.fixture(autouse=True)
def same_start():
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def choice_of(precision, model=TINY[0], example=TINY[1], **options):
    here = machine()
    here["devices"][0]["routes"][0]["peaks"] |= {"fp16_gflops": 1000, "bf16_gflops": 1000}
    options = {"profiles": here, "threads": 1, "precisions": precision} | options
    choice = accel_probe.choose(model, example, **options)
    assert choice.precision == precision
    return choice


def assert_near(result, expected):
    assert (result.dtype, result.device) == (expected.dtype, expected.device)
    assert (result - expected).norm() < 0.05 * expected.norm()


def resnet50():
    """Its statistics are those of its input, as a trained one's are."""
    model, images = torchvision.models.resnet50(zero_init_residual=True), torch.randn(2, 3, 64, 64)
    for layer in model.modules():
        layer.momentum = 1
    model(images)
    return model, {"x": images}


@pytest.mark.parametrize("precision", DTYPES)
@pytest.mark.parametrize("make", [resnet50, language_model, encoder])
def test_it_takes_the_same_inputs_and_leaves_the_model_as_it_was(make, precision):
    model, inputs = make()
    before = copy.deepcopy(model.eval().state_dict())
    applied = choice_of(precision, model, inputs).apply(model)
    assert {weight.dtype for weight in applied.parameters()} == {DTYPES[precision]}
    assert len(list(applied.parameters())) == len(list(model.parameters()))  # Ties hold.
    assert applied.state_dict().keys() == before.keys()
    assert torch.get_num_threads() == 1
    with torch.no_grad():
        result, expected = applied(**inputs), model(**inputs)
    assert type(result) is type(expected)
    assert_near(result[0], expected[0])
    assert torch.equal(result[0], expected[0]) == (precision == "fp32")
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_nested_inputs_are_converted_and_are_not_changed():
    class Nested(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.eye(4))

        def forward(self, pair, more, *, box, log):
            log.append((pair.ids.dtype, more["mask"].dtype, more["name"]))
            total = (pair.values + more["list"][0] + box.content) @ self.weight
            return {"box": Box(total), "ids": (pair.ids, total.max(1))}

    ids, log = torch.tensor([100001]), []
    more, box = {"list": [ROWS], "mask": ids > 0, "name": "a"}, Box(ROWS)
    result = choice_of("bf16").apply(Nested())(Pair(ROWS, ids), more, box=box, log=log)
    assert_near(result["box"].content, 3 * ROWS)
    assert_near(result["ids"][1].values, 3 * ROWS[:, -1])
    assert result["ids"][0] is ids
    assert log == [(torch.int64, torch.bool, "a")]
    assert more["list"][0] is box.content is ROWS


class Awkward(nn.Module):
    """Each line of forward() fails after a plain model.to(dtype), or on a deep copy."""

    def __init__(self):
        super().__init__()
        self.rnn, self.norm, self.last = nn.LSTM(4, 4), nn.LayerNorm(4), nn.Linear(4, 4)
        self.first = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
        self.loose, self.lock, self.parent = torch.eye(4), threading.Lock(), [weakref.proxy(self)]
        self.step = lambda x: x @ self.last.weight

    def forward(self, x):
        x = self.rnn(self.first(x) @ self.loose, (torch.zeros(1, 4), torch.zeros(1, 4)))[0]
        return self.parent[0].step(self.last(self.norm(x.float())))


def test_tensors_that_the_model_makes_or_holds_are_converted_too():
    model, features = Awkward(), []
    model.last.register_forward_hook(lambda _, __, output: features.append(output.dtype))
    assert_near(choice_of("bf16").apply(model)(ROWS), model(ROWS))
    assert features == [torch.bfloat16, torch.float32]
    assert not accel_probe.inspect(model, ROWS).estimated


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_operators_that_refuse_16_bits_run_in_fp32(precision):
    class Spectral(nn.Linear):
        def forward(self, x):
            x = x.to(self.weight.dtype)
            assert x.numpy().size
            y = torch.fft.rfft(x).abs() @ self.weight.T
            x = x.clone()
            x[x < 0] = torch.ones(4)
            boxes = torch.cat([x[:, :2] * 0, x[:, :2] * 0 + 1], 1)
            return (x + y)[torchvision.ops.nms(boxes, x[:, 1], 0.5)]

    model = Spectral(3, 4)
    applied = choice_of(precision).apply(model)
    for _ in range(2):
        assert_near(applied(ROWS), model(ROWS))
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        applied(torch.ones(2, 8))


def test_a_model_that_needs_no_widening_pays_for_it_once_and_can_be_compiled():
    class Watching(nn.Linear):
        def forward(self, x):
            watched.append(torch.overrides.has_torch_function((x,)))
            return super().forward(x)

    watched, applied = [], choice_of("bf16").apply(Watching(4, 4))
    assert torch.equal(applied(ROWS), applied(ROWS))
    assert watched == [True, False]
    compiled = torch.compile(choice_of("bf16").apply(TINY[0]), backend="eager")
    for _ in range(2):
        assert_near(compiled(ROWS), TINY[0](ROWS))


@pytest.mark.parametrize(
    "wrap",
    [
        pytest.param(
            lambda model: torch.jit.script(model),
            marks=pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="no TorchScript"),
        ),
        torch.fx.symbolic_trace,
        torch.compile,
        nn.DataParallel,
        lambda model: torch.export.export(model, (ROWS,)).module(),
        lambda model: choice_of("fp32").apply(model),
    ],
)
def test_other_kinds_of_module(wrap):
    model = copy.deepcopy(TINY[0])
    applied = choice_of("bf16").apply(wrap(model))
    assert {weight.dtype for weight in applied.parameters()} == {torch.bfloat16}
    assert_near(applied(ROWS), model(ROWS))


def test_it_keeps_the_models_methods_and_can_be_saved():
    model, inputs = language_model()
    applied = choice_of("bf16").apply(model.eval())
    assert applied.config is model.config
    assert applied.generate(**inputs, max_new_tokens=2, min_new_tokens=2).shape == (2, 18)
    small = choice_of("fp16").apply(TINY[0])
    assert torch.equal(pickle.loads(pickle.dumps(small))(ROWS), small(ROWS))
    for whole in small, nn.Sequential(small):
        whole.load_state_dict(whole.state_dict())


def test_what_a_16_bit_model_keeps_in_fp32_stays_so():
    model = nn.Linear(4, 4).bfloat16()
    model.register_buffer("frequencies", torch.rand(4))
    applied = choice_of("bf16").apply(model)
    assert torch.equal(applied.frequencies, model.frequencies)
    assert torch.equal(applied(ROWS), model(ROWS.bfloat16()))


@pytest.mark.parametrize("precision", DTYPES)
def test_training_updates_the_callers_own_fp32_weights(precision):
    model, computed = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 4)), set()
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    model[0].register_forward_hook(lambda _, __, output: computed.add(output.dtype))
    applied = choice_of(precision, model, ROWS, train=True).apply(model, loss_scaling=True)
    for _ in range(100):
        optimizer.zero_grad()
        result = applied(ROWS)
        nn.functional.mse_loss(result, ROWS).backward()
        optimizer.step()
    assert computed == {DTYPES[precision]}
    assert {result.dtype, model[0].weight.dtype} == {torch.float32}
    assert_near(model(ROWS), ROWS)


def test_small_gradients_survive_in_a_loop_without_a_scaler(caplog):
    choice = choice_of("fp16", train=True)
    assert choice.loss_scaling
    for loss_scaling in True, False:
        model = nn.Linear(4, 4)
        (choice.apply(model, loss_scaling=loss_scaling)(ROWS).sum() * 1e-9).backward()
        assert model.bias.grad.any() != loss_scaling
    assert caplog.text.count("GradScaler") == 1


def test_int8_needs_a_model_that_is_already_quantized():
    choice = choice_of("int8")
    with pytest.raises(accel_probe.UsageError, match="does not quantize"):
        choice.apply(TINY[0])
    quantized = torch.ao.quantization.quantize_dynamic(TINY[0])
    assert torch.equal(choice.apply(quantized)(ROWS), quantized(ROWS))


def test_what_cannot_be_applied_is_refused():
    with pytest.raises(accel_probe.UsageError, match="is for onnxruntime"):
        choice_of("fp32", "@resnet50", None, runtime="onnxruntime").apply(TINY[0])
    with pytest.raises(TypeError, match="not str"):
        choice_of("fp32").apply("model.pt2")
    with pytest.raises(accel_probe.UsageError, match="lazy"):
        choice_of("fp32").apply(nn.LazyLinear(4))
    absent = choice_of("fp32", profiles=machine(gpu(index=99)), devices="gpu")
    with pytest.raises(accel_probe.UsageError, match="cuda device 99"):
        absent.apply(TINY[0])


def test_inputs_go_to_the_device_and_the_model_stays():
    """The meta device stands in for a GPU."""

    class Probe(nn.Linear):
        def forward(self, x, ids):
            return [it.device.type for it in (super().forward(x), ids, self.weight)]

    model, choice = Probe(4, 4), choice_of("fp16")
    elsewhere = dataclasses.replace(choice, settings=choice.settings | {"device": "meta"})
    assert elsewhere.apply(model)(ROWS, ids=torch.arange(2)) == ["meta"] * 3
    assert model.weight.device.type == "cpu"


class Tap:
    def __init__(self, layer):
        self.layer = layer
        layer.register_forward_hook(self.save)

    def save(self, _layer, _inputs, output):
        self.out = output


def store(_layer, _inputs, output, *, into):
    into["out"] = output


class Tapped(nn.Module):
    """Its result comes through a hook, by each of several ways."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.tap, self.names = Tap(self.layer), {self.layer: "out"}
        self.kept = closed, bound, default, appended = {}, {}, {}, []
        append, me, last = appended.append, weakref.ref(self), None

        def hook(layer, _inputs, output, *, default=default):
            nonlocal last
            closed[self.names[layer]] = default["out"] = me().out = last = output
            append(output)

        self.layer.register_forward_hook(hook)
        self.layer.register_forward_hook(functools.partial(store, into=bound))
        self.last = lambda: last

    def forward(self, x):
        self.layer(x)
        *dicts, appended = self.kept
        return [self.tap.out, self.out, self.last(), appended[-1], *(it["out"] for it in dicts)]


@pytest.mark.parametrize("precision", DTYPES)
def test_what_a_hook_writes_is_what_forward_reads(precision):
    model = Tapped()
    expected, old = model(ROWS)[0], model(ROWS * 0)[0]
    applied = choice_of(precision).apply(model)
    for result in applied(ROWS):
        assert_near(result, expected)
    assert (applied.module is model) == (precision == "fp32")
    assert (model.tap.out is model.kept[0]["out"] is old) == (precision != "fp32")


def test_a_tap_outside_the_model_still_sees_it_run():
    model = nn.Linear(4, 4)
    tap = Tap(model)
    assert torch.equal(choice_of("bf16").apply(model)(ROWS), tap.out.float())


def test_a_copy_that_writes_to_the_original_is_refused():
    model = Tapped()
    model.layer.register_forward_hook(eval("lambda *it: setattr(m, 'seen', it[2])", {"m": model}))
    applied = choice_of("bf16").apply(model)
    for _ in range(2):
        with pytest.raises(accel_probe.UsageError, match="changed a Tapped of the original"):
            applied(ROWS)


class Timesteps(nn.Module):
    def __init__(self, is_bare):
        super().__init__()
        self.register_buffer("frequencies", torch.logspace(0, -4, 32))
        self.last = nn.Parameter(torch.randn(64, 8)) if is_bare else nn.Linear(64, 8)

    def forward(self, t):
        angles = t[:, None] @ self.frequencies[None]
        x = torch.cat([angles.sin(), angles.cos()], -1)
        x = self.last(x) if callable(self.last) else x @ self.last
        return x, x.dtype


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_inputs_and_buffers_are_not_rounded_before_they_meet_a_weight(precision, is_bare):
    model, steps = Timesteps(is_bare), torch.rand(256) * 1000
    applied, expected = choice_of(precision).apply(model), model(steps)[0]
    for _ in range(2):
        result, computed = applied(steps)
        assert (result - expected).norm() < 0.01 * expected.norm()
        assert computed == DTYPES[precision]


@pytest.mark.parametrize("make", [resnet50, language_model, encoder])
def test_common_models_run_wholly_in_16_bits_and_unwatched(make):
    (model, inputs), seen = make(), set()
    applied = choice_of("bf16").apply(model.eval())
    applied(**inputs)
    for layer in applied.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.ReLU | nn.Dropout):
            layer.register_forward_hook(
                lambda _, __, y: seen.add((y.dtype, torch.overrides.has_torch_function((y,))))
            )
    applied(**inputs)
    assert seen == {(torch.bfloat16, False)}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_attributes_and_items_are_those_of_the_module_that_runs(precision):
    class Scaled(nn.Linear):
        def forward(self, x):
            return super().forward(x) / self.temperature * self._sign

    model = Scaled(4, 4)
    model.temperature = model._sign = 1
    applied = choice_of(precision).apply(model)
    before = applied(ROWS)
    applied.temperature, applied._sign = 10, -1
    assert_near(applied(ROWS), before / -10)
    del applied.temperature
    assert applied
    assert not hasattr(applied.module, "temperature")
    chain = choice_of(precision).apply(nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Tanh()))
    assert (len(chain), chain[0], list(chain)) == (3, chain.module[0], list(chain.module))
    chain(ROWS)
    chain[1] = nn.Linear(4, 2)
    del chain[2]
    assert chain(ROWS).shape == (2, 2)


@pytest.mark.parametrize("nest", [list, tuple, immutable_list, lambda it: immutable_dict(a=it[0])])
@pytest.mark.parametrize("depth", [1, 2000])
def test_frozen_and_deep_attributes(nest, depth):
    model = nn.Linear(4, 4)
    model.tree = 1
    for _ in range(depth):
        model.tree = nest([model.tree])
    assert_near(choice_of("bf16").apply(model)(ROWS), model(ROWS))
    workload = accel_probe.inspect(model, ROWS)
    assert workload.parameters == 20
    assert depth > 1 or not workload.estimated


@pytest.mark.parametrize("kind", [transformers.BatchEncoding, immutable_dict])
def test_a_tokenizers_batch_is_taken_as_keywords_or_whole(kind):
    class Whole(nn.Sequential):
        def forward(self, batch):
            return type(batch), batch["input_ids"].device.type

    (model, inputs), choice = encoder(), choice_of("bf16")
    batch = kind(inputs)
    assert_near(choice.apply(model.eval())(**batch)[0], model(**batch)[0])
    elsewhere = dataclasses.replace(choice, settings=choice.settings | {"device": "meta"})
    assert elsewhere.apply(Whole())(batch) == (kind, "meta")
    assert batch["input_ids"].device.type == "cpu"
