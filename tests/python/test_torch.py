"""With the real PyTorch. GPUs are written profiles, and torch.cuda is made to report them."""

import collections
import copy
import functools
import pickle
import random
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision
import transformers
from machines import gpu, machine
from torch import nn

import accel_probe

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
IMAGES = torch.zeros(8, 3, 224, 224)
TINY = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2)), torch.zeros(1, 4)
SLOW_TO_REACH = gpu(peaks={"fp32_gflops": 9000, "launch_us": 500})


class Untraceable(nn.Sequential):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else x


@pytest.fixture(scope="module")
def resnet():
    return torchvision.models.resnet18()


@pytest.fixture
def having(monkeypatch):
    """Gives PyTorch these GPUs, and returns torch_device for that machine."""

    def pretend(*gpus, built_for=("sm_75", "sm_80"), **host):
        def properties(index):
            arch = gpus[index]["arch"]
            major, minor = divmod(int(arch[3:]), 10)
            return SimpleNamespace(major=major, minor=minor, gcnArchName=f"{arch}:xnack-")

        def torch_device(*arguments, **options):
            return accel_probe.torch_device(*arguments, profiles=machine(*gpus, **host), **options)

        # Only for the binding: the rest of PyTorch would try to use them.
        cuda = SimpleNamespace(
            is_available=lambda: True,
            device_count=lambda: len(gpus),
            current_device=lambda: 0,
            get_arch_list=lambda: list(built_for),
            get_device_properties=properties,
        )
        for name, pretended in vars(cuda).items():
            monkeypatch.setattr(torch.cuda, name, for_the_binding(pretended, name))
        monkeypatch.setattr(torch.version, "hip", "7" if built_for[0].startswith("gfx") else None)
        return torch_device

    def for_the_binding(pretended, name):
        def function(*arguments):
            ours = sys._getframe(1).f_globals["__name__"].startswith("accel_probe")
            return (pretended if ours else real[name])(*arguments)

        return function

    real = dict(vars(torch.cuda))
    return pretend


def test_without_a_gpu_it_is_the_cpu_at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(accel_probe._calls, "perform", None)
    assert accel_probe.torch_device() == CPU
    assert accel_probe.torch_device(*TINY, profiles=machine(gpu())) == CPU
    with pytest.raises(TypeError, match="'train'"):
        accel_probe.torch_device(*TINY, trian=True)


@pytest.mark.parametrize("name", ["mps", "xpu"])
def test_an_accelerator_that_is_not_modelled_is_left_alone(monkeypatch, name):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device(name))
    assert accel_probe.torch_device(*TINY) == torch.device(name)


def test_it_is_the_fastest_gpu(having, resnet):
    torch_device = having(gpu(), gpu(30000))
    assert torch_device(resnet, IMAGES) == torch_device() == torch.device("cuda:1")


def test_it_leaves_a_gpu_only_for_a_cpu_whose_whole_range_is_faster(having, caplog):
    model, example = nn.Linear(2048, 2048), torch.zeros(512, 2048)
    verdicts = []
    for gflops in 3000, 300, 30:
        card = gpu(gflops)
        options = {"profiles": machine(card), "precisions": "fp32"}
        ways = {one.api: one for one in accel_probe.select(model, example, **options).candidates}
        on_cpu, on_gpu = ways["native"], ways["cuda"]
        verdicts.append(
            (
                on_cpu.latency_ms < on_gpu.latency_ms,
                on_cpu.latency_high_ms < on_gpu.latency_low_ms,
                having(card)(model, example),
            )
        )
    assert verdicts == [(False, False, GPU), (True, False, GPU), (True, True, CPU)]
    assert caplog.text.count("it is faster for this model") == 1


def test_it_leaves_a_gpu_that_the_model_does_not_fit(having, resnet, caplog):
    torch_device, batch = having(gpu(memory=2e9)), torch.zeros(96, 3, 224, 224)
    assert torch_device(resnet, batch) == GPU
    assert torch_device(resnet, batch, train=True) == CPU
    assert "of memory" in caplog.text
    frozen = copy.deepcopy(resnet).requires_grad_(False)
    frozen.fc.requires_grad_(True)
    assert torch_device(frozen, batch, train=True) == GPU
    assert having(gpu(memory=2e9), memory=1e9)(resnet, batch, train=True) == GPU  # nor the CPU


def test_the_fit_is_that_of_the_models_own_precision(having):
    model = nn.Sequential(*(nn.Linear(16384, 16384, device="meta") for _ in range(10)))
    example, torch_device = torch.zeros(512, 16384), having(gpu(memory=8e9))
    assert torch_device(model, example) == torch_device(model) == CPU
    assert torch_device(model.half(), example.half()) == GPU


def test_it_leaves_a_gpu_that_the_build_has_no_code_for(having, resnet, caplog):
    assert having(gpu(arch="sm_61"))(resnet, IMAGES) == CPU
    assert "no code" in caplog.text
    assert having(gpu(90000, arch="sm_120"), gpu())(resnet, IMAGES) == torch.device("cuda:1")
    assert having(gpu(arch="sm_120"), built_for=["compute_90"])(resnet, IMAGES) == GPU
    radeon = gpu(api="rocm", arch="gfx1031")  # which no official build has
    assert having(radeon, built_for=["gfx1030"])(resnet, IMAGES) == CPU
    assert having(radeon, built_for=["gfx1031"])(resnet, IMAGES) == GPU


def test_it_keeps_a_gpu_when_in_doubt(having, resnet, capfd):
    torch_device = having(SLOW_TO_REACH)
    assert torch_device(*TINY) == CPU
    capfd.readouterr()
    assert torch_device() == torch_device(TINY[0]) == GPU
    assert torch_device(Untraceable(*TINY[0]), TINY[1]) == GPU
    assert torch_device(TINY[0], torch.zeros(3, 99)) == GPU
    assert torch_device(nn.LazyLinear(4), TINY[1]) == torch_device(nn.ReLU()) == GPU
    assert capfd.readouterr() == ("", "")
    assert having(gpu(state="timeout"))(*TINY) == GPU
    assert accel_probe.torch_device(*TINY, worker_path="/absent", cache_mode="off") == GPU


def test_what_the_application_has_decided_stands(having, resnet, monkeypatch):
    torch_device = having(gpu(), gpu(30000))
    assert torch_device(resnet, IMAGES, devices="gpu0") == GPU
    assert torch_device(apis="native") == torch_device(devices="cpu") == CPU
    monkeypatch.setenv("ACCEL_PROBE_DEVICE", "cpu")
    assert torch_device(resnet, IMAGES) == having(gpu())() == CPU
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert torch_device(resnet, IMAGES) == torch.device("cuda")


def test_a_quantized_module_stays_on_the_cpu(having):
    model = torch.ao.quantization.quantize_dynamic(TINY[0])
    assert having(gpu())(model) == CPU


def test_a_file_is_weighed_too_and_a_missing_one_is_an_error(having, tmp_path):
    torch.export.save(torch.export.export(TINY[0], TINY[1:]), tmp_path / "tiny.pt2")
    assert having(SLOW_TO_REACH)(tmp_path / "tiny.pt2") == CPU
    with pytest.raises(accel_probe.InputError):
        having(gpu())(tmp_path / "absent.pt2")


class Delegating(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(8, 8), nn.BatchNorm1d(8)
        self.seen, self.notes = collections.deque(), SimpleNamespace(last=None)

    def step(self, x):
        return self.norm(x)

    def forward(self, x):
        self.seen.append(1)
        self.notes.last = 1
        return self.step(self.linear(x))


class Restless(nn.Module):
    """Running it changes all that it can."""

    def __init__(self, traceable):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Dropout())
        self.layers[3].eval()
        self.tables = [torch.ones(8)]
        self.traceable, self.calls, self.seen, self.total = traceable, 0, [], torch.zeros(8)

    def forward(self, x):
        self.calls += 1
        self.seen.append(random.random() + np.random.rand())
        self.total.add_(1)
        y = self.layers(x.mul_(2) + torch.randn(8) + self.tables[0])
        return y if self.traceable or y.sum() > 0 else x


@pytest.mark.parametrize("train", [False, True])
@pytest.mark.parametrize("traceable", [False, True])
def test_the_model_and_the_random_state_are_untouched(having, train, traceable):
    def state():
        tensors = [*model.state_dict().values(), model.total, example, torch.get_rng_state()]
        return (
            [tensor.tolist() for tensor in tensors],
            [(id(weight), weight.data_ptr(), weight.grad) for weight in model.parameters()],
            [part.training for part in model.modules()],
            (model.calls, len(model.seen), len(hooked)),
            pickle.dumps((random.getstate(), np.random.get_state())),
        )

    model, example, hooked = Restless(traceable), torch.ones(4, 8), []
    model.lock = threading.Lock()  # which cannot be copied
    model.layers.register_forward_hook(lambda *_: hooked.append(1))
    before = state()
    having(gpu())(model, example, train=train)
    assert accel_probe.inspect(model, example, train=train).estimated != traceable
    assert state() == before


@pytest.mark.parametrize(
    ("name", "wrap", "traced"),
    [
        ("forward", lambda model: torch.compile(model.forward, backend="eager"), False),
        ("forward", lambda model: torch.autocast("cpu")(model.forward), False),
        ("forward", lambda model: functools.partial(Delegating.forward, model), True),
        ("step", lambda model: lambda x: model.norm(x), False),
    ],
)
def test_a_wrapper_does_not_reach_the_real_model(name, wrap, traced):
    model = Delegating()
    setattr(model, name, wrap(model))
    assert accel_probe.inspect(model, torch.ones(4, 8), train=True).estimated != traced
    assert (int(model.norm.num_batches_tracked), len(model.seen), model.notes.last) == (0, 0, None)


def test_what_is_understated_or_emulated_does_not_mislead(having):
    frozen = copy.deepcopy(TINY[0])
    frozen[0].bias.requires_grad_(False)
    assert having(SLOW_TO_REACH)(frozen, TINY[1], train=True) == GPU
    layers = (nn.Linear(16384, 16384, device="meta", dtype=torch.bfloat16) for _ in range(10))
    model, without_bf16 = nn.Sequential(*layers), {"fp32_gflops": 9000, "fp16_gflops": 9000}
    assert having(gpu(memory=4e9, peaks=without_bf16))(model) == CPU
    assert having(gpu(memory=8e9, peaks=without_bf16))(model) == GPU


def test_an_excluded_gpu_is_never_the_answer(having):
    for options in (
        {"devices": "gpu5"},
        {"apis": "vulkan"},
        {"devices": "cpu", "max_latency_ms": 1e-9},
    ):
        assert having(gpu())(*TINY, **options) == CPU


def language_model():
    config = transformers.LlamaConfig(
        vocab_size=500,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        tie_word_embeddings=True,
    )
    return transformers.LlamaForCausalLM(config), {"input_ids": torch.ones(2, 16, dtype=int)}


def encoder():
    config = transformers.BertConfig(hidden_size=48, num_hidden_layers=2, intermediate_size=96)
    ids = torch.ones(2, 16, dtype=int)
    inputs = transformers.BatchEncoding({"input_ids": ids, "attention_mask": ids})
    return transformers.BertModel(config), inputs


@pytest.mark.parametrize(
    "make",
    [
        language_model,
        encoder,
        lambda: (torchvision.models.mobilenet_v3_small(), IMAGES),
        lambda: (nn.LSTM(16, 32, 2), torch.zeros(5, 3, 16)),
        lambda: (nn.Bilinear(8, 9, 10), (torch.zeros(2, 8), torch.zeros(2, 9))),
        lambda: (nn.DataParallel(TINY[0]), TINY[1]),
        lambda: (torch.compile(TINY[0]), TINY[1]),
    ],
)
def test_a_live_module_is_read_as_a_graph(make):
    model, example = make()
    workload = accel_probe.inspect(model, example)
    assert not workload.estimated
    assert workload.parameters == sum(weight.numel() for weight in model.parameters())


def test_a_live_module_costs_what_its_export_does(resnet, tmp_path):
    program = torch.export.export(copy.deepcopy(resnet).eval(), (IMAGES,))
    torch.export.save(program, tmp_path / "m.pt2")
    for train in False, True:
        options = {"profiles": machine(gpu()), "train": train}
        live = accel_probe.choose(resnet, IMAGES, **options)
        saved = accel_probe.choose(tmp_path / "m.pt2", **options)
        assert live.latency_ms == pytest.approx(saved.latency_ms, rel=0.02)
        assert live.memory_bytes == pytest.approx(saved.memory_bytes, rel=0.02)


def test_without_a_graph_the_example_still_gives_the_batch(resnet):
    one, eight = (accel_probe.inspect(Untraceable(resnet), x).macs for x in (IMAGES[:1], IMAGES))
    assert eight == 8 * one


def test_large_weights_are_not_copied():
    """Pages that were never touched take no memory, until something copies them."""
    code = """
import resource, torch, accel_probe
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
accel_probe.inspect(torch.nn.Linear(2, 2), torch.zeros(2))
model, before = torch.nn.utils.skip_init(torch.nn.Linear, 16384, 16384), peak()
for example in torch.zeros(16384), None:
    assert accel_probe.inspect(model, example).weight_bytes > 1 << 30
assert peak() - before < 100 << 20
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_choose_offers_only_what_this_build_has(resnet):
    usable = {"native", "cuda", "rocm"} if torch.cuda.is_available() else {"native"}
    ranking = accel_probe.select(resnet, IMAGES, allow_software=True)
    assert {one.api for one in ranking.candidates} <= usable
    resnet_there = copy.deepcopy(resnet).to(ranking.choice.settings["device"])
    assert resnet_there(IMAGES.to(ranking.choice.settings["device"])).shape == (8, 1000)
