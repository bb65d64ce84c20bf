"""Reading a live module, with the real PyTorch."""

import collections
import copy
import dataclasses
import functools
import gc
import logging
import os
import pickle
import random
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchvision
from machines import gpu, machine
from networks import IMAGES, TINY, Untraceable, encoder, language_model
from torch import nn

import accel_probe
from accel_probe import _sandbox

SEEN = []
REPEATS = 0
ROW = torch.ones(1, 4)
HAS_LANDLOCK = _sandbox.call_libc("syscall", _sandbox.LANDLOCK_CREATE_RULESET, 0, 0, 1) > 0


@pytest.fixture(scope="module")
def resnet():
    return torchvision.models.resnet18()


@pytest.fixture
def children(monkeypatch):
    """The pids of those that were started."""
    pids, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: pids.append(fork()) or pids[-1])
    return pids


class Doing(nn.Linear):
    def __init__(self, action):
        super().__init__(4, 4)
        self.action = action

    def forward(self, x):
        self.action(x)
        return super().forward(x)


def is_traced(action):
    return not accel_probe.inspect(Doing(action), ROW).estimated


def script(code):
    start = "import os, signal, sys, time, torch, accel_probe\n"
    start += "class Doing(torch.nn.Linear):\n"
    start += "    def forward(self, x): return action() or super().forward(x)\n"
    start += "trace = lambda: accel_probe.inspect(Doing(4, 4), torch.ones(1, 4)).estimated\n"
    return [sys.executable, "-c", start + code]


def test_nothing_that_forward_can_reach_is_changed():
    @dataclasses.dataclass
    class Notes:
        last: object = None

    class Meddler(nn.Linear):
        calls = 0

        def forward(self, x, extra):
            nonlocal captured
            captured = self.notes.last = extra["notes"].last = x
            Meddler.calls += 1
            SEEN.append(x)
            self.array += 1
            self.cached(1)
            os.environ["MEDDLED"] = "1"
            torch.backends.cudnn.benchmark = True
            return super().forward(x)

    torch.export.register_dataclass(Notes, serialized_type_name="tests.Notes")
    captured, model, extra = None, Meddler(4, 4), {"notes": Notes()}
    model.notes, model.array, model.cached = Notes(), np.zeros(3), functools.cache(abs)
    threads = torch.get_num_threads()
    assert not accel_probe.inspect(model, (ROW, extra)).estimated
    assert (captured, model.notes, extra["notes"]) == (None, Notes(), Notes())
    assert Meddler.calls == len(SEEN) == model.array.sum() == model.cached.cache_info().misses == 0
    assert ("MEDDLED" in os.environ, torch.backends.cudnn.benchmark) == (False, False)
    assert torch.get_num_threads() == threads


def test_open_files_and_sockets_are_not_written(tmp_path, capfd):
    def action(_):
        print("out", flush=True)
        os.write(2, b"err")
        print("traced", file=log, flush=True)
        os.write(theirs.fileno(), b"traced")

    ours, theirs = socket.socketpair()
    with ours, theirs, open(tmp_path / "log", "w") as log:
        log.write("buffered")
        assert is_traced(action)
        theirs.send(b"first")
        assert ours.recv(100) == b"first"
    assert (tmp_path / "log").read_text() == "buffered"
    assert capfd.readouterr() == ("", "")


def test_shared_memory_is_not_written(tmp_path):
    mapped = np.memmap(tmp_path / "array", mode="w+", shape=4)
    shared = torch.zeros(4).share_memory_().numpy()
    assert is_traced(lambda _: mapped.sum() + shared.sum())
    assert not is_traced(lambda _: mapped.fill(1))
    assert not is_traced(lambda _: shared.fill(1))
    assert mapped.sum() == shared.sum() == 0


@pytest.mark.skipif(not HAS_LANDLOCK, reason="this kernel has no Landlock")
def test_no_file_is_made_changed_or_removed(tmp_path):
    kept = tmp_path / "kept.pt"
    kept.write_text("weights")
    assert is_traced(lambda _: kept.read_text())
    assert not is_traced(lambda _: torch.save(1, kept))
    assert not is_traced(lambda _: kept.unlink())
    assert not is_traced(lambda _: (tmp_path / "new").touch())
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {kept: "weights"}


def test_no_connection_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("server")
        server.listen()
        server.setblocking(False)
        assert not is_traced(lambda _: socket.socket(socket.AF_UNIX).connect("server"))
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("action", "limit", "says"),
    [
        (lambda _: os.abort(), None, "crashed"),
        (lambda _: sys.exit(3), None, "SystemExit"),
        (lambda _: threading.Event().wait(), "IDLE_S", "no progress"),
        (lambda _: any(iter(int, 1)), "DEADLINE_S", "more than"),
    ],
)
def test_a_crash_or_a_hang_gives_an_estimate(action, limit, says, monkeypatch, caplog, children):
    if limit:
        monkeypatch.setattr(_sandbox, limit, 2)
    with caplog.at_level(logging.INFO):
        assert not is_traced(action)
    assert says in caplog.text
    assert not Path(f"/proc/{children[0]}").exists()


def test_a_stall_that_passes_is_forgotten_and_one_that_stays_is_not(monkeypatch, children):
    monkeypatch.setattr(_sandbox, "IDLE_S", 1)
    lock = threading.Lock()
    passing, staying = Doing(lambda _: lock.acquire()), Doing(lambda _: lock.acquire())
    with lock:
        assert accel_probe.inspect(passing, ROW).estimated
        assert all(accel_probe.inspect(staying, ROW).estimated for _ in range(4))
    assert len(children) == 3
    monkeypatch.undo()
    assert not accel_probe.inspect(passing, ROW).estimated
    monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 3600)
    assert not accel_probe.inspect(staying, ROW).estimated


def test_the_applications_exit_runs_once_and_sigchld_may_be_ignored():
    code = """
import atexit
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
atexit.register(print, "exit")
print("buffered")
action = lambda: None
print(trace())
action = sys.exit
print(trace())
"""
    output = subprocess.check_output(script(code), text=True)
    assert output.split() == ["buffered", "False", "True", "exit"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_its_caller(number):
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
fork, action = os.fork, lambda: time.sleep(1000)
def announced():
    if pid := fork():
        print(pid, flush=True)
    return pid
os.fork = announced
trace()
"""
    with subprocess.Popen(script(code), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as app:
        status = Path(f"/proc/{int(app.stdout.readline())}/status")
        app.send_signal(number)
        app.communicate(timeout=60)
    assert app.returncode == -number

    def is_running():
        try:
            return "zombie" not in status.read_text()
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_is_traced_after_openmp_and_a_gpu_were_used(monkeypatch):
    def forked_context():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")

    def action(_):
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        np.ones((512, 512)) @ np.ones((512, 512))

    assert is_traced(id)
    torch.ones(1 << 22).sum()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "_lazy_init", forked_context)
    assert is_traced(action)
    with torch.inference_mode(), torch.autocast("cpu"):
        workload = accel_probe.inspect(Doing(id), ROW)
    assert workload.json == accel_probe.inspect(Doing(id), ROW).json


def test_a_child_imports_little_for_itself():
    code = """
action = lambda: None
trace()
from accel_probe import _sandbox, _tracing
def imported():
    before = set(sys.modules)
    _tracing.exported(Doing(4, 4), torch.ones(1, 4), False)
    return " ".join(set(sys.modules) - before).encode()
print(_sandbox.run(imported).decode())
"""
    assert len(subprocess.check_output(script(code)).split()) < 20


def test_it_is_traced_again_only_when_the_graph_may_differ(children):
    def traces(example=IMAGES, **options):
        before = len(children)
        macs.append(accel_probe.inspect(model, example, **options).macs)
        return len(children) - before

    model, macs = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)), []
    assert (traces(), traces(), traces(IMAGES + 1)) == (1, 0, 0)
    model(IMAGES).sum().backward()
    torch.optim.SGD(model.parameters()).step()
    model.eval()
    assert traces() == 0
    assert (traces(IMAGES[:2]), traces(train=True), traces()) == (1, 1, 0)
    model[0].stride = (2, 2)
    assert (traces(), macs[-1] * 4) == (1, macs[0])
    model.append(nn.ReLU())
    assert traces() == 1
    model[2] = nn.GELU()
    assert traces() == 1
    model.config = SimpleNamespace(depth=1)
    traces()
    model.config.depth = 2
    assert traces() == 1
    model.half()
    assert traces() == 1
    model = Untraceable(model)
    assert (traces(), traces()) == (1, 0)
    model = copy.copy(model)
    assert traces() == 1


def test_a_change_outside_the_modules_own_attributes_is_seen(monkeypatch):
    @dataclasses.dataclass(slots=True)
    class Slotted:
        repeats: int = 0

    class Repeating(nn.Linear):
        of_class = 0

        def forward(self, x):
            outside = REPEATS + captured + self.of_class + self.config.inner.repeats
            for _ in range(1 + outside + len(self.stages) + self.count() + int(self.flag)):
                x = super().forward(x)
            return x

    captured, model = 0, Repeating(4, 4)
    model.config, model.stages = SimpleNamespace(inner=Slotted()), set()
    model.count, model.flag = functools.partial(abs, 0), np.False_

    def runs():
        return accel_probe.inspect(model, ROW).macs // 16

    assert runs() == 1
    captured = 1
    assert runs() == 2
    changes = [
        lambda: monkeypatch.setitem(globals(), "REPEATS", 1),
        lambda: setattr(Repeating, "of_class", 1),
        lambda: setattr(model.config.inner, "repeats", 1),
        lambda: model.stages.add("more"),
        lambda: setattr(model, "count", functools.partial(abs, 1)),
        lambda: setattr(model, "flag", np.True_),
    ]
    assert [change() or runs() for change in changes] == [3, 4, 5, 6, 7, 8]
    Repeating.forward = nn.Linear.forward
    assert runs() == 1


def test_a_transformer_is_traced_once_and_is_not_kept_alive(children):
    model, example = language_model()
    accel_probe.inspect(model, example)
    model(**example)
    accel_probe.choose(torch.compile(model), example, profiles=machine())
    assert len(children) == 1
    alive = weakref.ref(model), weakref.ref(example["input_ids"])
    del model, example
    gc.collect()
    assert [one() for one in alive] == [None, None]


def test_a_recorded_run_is_found_for_an_equal_module_until_it_is_forgotten(monkeypatch):
    def basis():
        return accel_probe.choose(Doing(id), ROW, **options).basis

    options = {"apis": "native", "precisions": "fp32", "threads": 1, "budget_ms": 60000}
    choice = accel_probe.choose(Doing(id), ROW, **options)
    accel_probe.record(Doing(id), choice, example=ROW, latency_ms=0.001, **options)
    assert basis() == "measured"
    with monkeypatch.context() as patch:
        patch.setattr(torch, "__version__", torch.torch_version.TorchVersion("99.0"))
        assert basis() != "measured"
    accel_probe.forget(Doing(id), ROW)
    assert basis() != "measured"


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
def test_the_model_and_the_random_state_are_untouched(train, traceable):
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
    assert accel_probe.inspect(model, example, train=train).estimated != traceable
    assert state() == before


@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        ("forward", lambda model: torch.compile(model.forward, backend="eager")),
        ("forward", lambda model: torch.no_grad()(model.forward)),
        ("forward", lambda model: functools.partial(Delegating.forward, model)),
        ("step", lambda model: lambda x: model.norm(x)),
    ],
)
def test_a_wrapped_method_is_traced_too(name, wrap):
    model = Delegating()
    setattr(model, name, wrap(model))
    workload = accel_probe.inspect(model, torch.ones(4, 8), train=True)
    assert (workload.estimated, workload.parameters) == (False, 88)
    assert (int(model.norm.num_batches_tracked), len(model.seen), model.notes.last) == (0, 0, None)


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
