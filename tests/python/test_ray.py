"""On a real cluster of two nodes, which differ in CPU affinity. real.sh gives it its network."""

import contextlib
import fcntl
import os
import re
import secrets
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from machines import ROOT, gpu, machine

import accel_probe

CPUS = sorted(os.sched_getaffinity(0))[:2]
OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or it finds its own address by a route to a public name server, and listens on that.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
PATIENT = {"budget_ms": 60000}

pytestmark = [
    pytest.mark.skipif(os.getpid() != 1, reason="needs the namespaces that real.sh makes"),
    pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs"),
]


def raise_loopback():
    set_flags, up = 0x8914, 1
    assert Path("/proc/net/route").read_text().count("\n") <= 1, "this network has a way out"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sh22x", b"lo", up))


def add_node(cluster, cpus):
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    no_tpu = {"TPU": 0}  # on finding one, Ray would ask a cloud about it
    try:
        node = cluster.add_node(
            num_cpus=2, include_dashboard=False, no_monitor=True, resources=no_tpu
        )
        return node.node_id
    finally:
        os.sched_setaffinity(0, own)


@pytest.fixture(scope="module")
def nodes():
    """Their ids, by how many CPUs they may use. The head has one."""
    raise_loopback()
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in {**OFFLINE, "HOME": home, "RAY_TMPDIR": home}.items():
            patch.setenv(name, value)
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        import ray
        from ray.cluster_utils import Cluster

        # With the dashboard and reporting off, this process would still ask which cloud it is on.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        cluster = Cluster()
        stack.callback(cluster.shutdown)
        ids = {count: add_node(cluster, CPUS[:count]) for count in (1, 2)}
        stack.enter_context(ray.init(cluster.address))
        yield ids


def test_ray_listens_on_loopback_only(nodes):
    loopback = {"0100007F", "0000000000000000FFFF00000100007F", "0" * 24 + "01000000"}
    rows = [
        row.split()
        for table in Path("/proc/net").glob("tcp*")
        for row in table.read_text().splitlines()
    ]
    listening = {row[1].split(":")[0] for row in rows if row[3] == "0A"}
    assert listening
    assert listening <= loopback


def test_every_node_is_profiled_and_never_two_at_once(nodes, tmp_path):
    worker, log = tmp_path / "worker", tmp_path / "log"
    real = Path(accel_probe.__file__).with_name("_native") / "accel-probe-worker"
    worker.write_text(f'#!/bin/sh\necho $PPID >>"{log}"\nexec "{real}" "$@"\n')
    worker.chmod(0o755)
    found = accel_probe.ray.profiles(worker_path=worker, apis="native", cache_mode="off", **PATIENT)
    cpus = {node_id: profile["devices"][0] for node_id, profile in found.items()}
    assert {cpu["threads"]: node_id for node_id, cpu in cpus.items()} == nodes
    assert all(cpu["routes"][0]["scores"] for cpu in cpus.values())
    callers = log.read_text().split()
    assert len(callers) > len(set(callers)) == 2
    assert callers == sorted(callers, key=callers.index)


def test_a_task_is_placed_on_the_best_node(nodes):
    import ray

    placement = accel_probe.ray.place("@resnet50", runtime="pytorch", precisions="fp32", **PATIENT)
    hosts = placement.ranking.hosts
    assert {one.host for one in hosts} == set(nodes.values())
    assert placement.choice.latency_ms == min(one.latency_ms for one in hosts)
    assert (placement.device, placement.precision) == ("cpu", "fp32")
    assert placement.options["num_cpus"] == placement.settings["num_threads"]
    where = ray.remote(lambda: ray.get_runtime_context().get_node_id()).options(**placement.options)
    assert set(ray.get([where.remote() for _ in range(4)])) == {placement.node_id}


def test_the_example_trains_there_and_gets_the_weights_back(nodes):
    import ray

    address = ray.get_runtime_context().gcs_address
    command = [sys.executable, ROOT / "examples/train_on_ray.py", address]
    output = subprocess.check_output(command, text=True, timeout=600)
    before, after = map(float, re.findall(r"Loss \w+: (.*)", output))
    assert after < before / 2
    [placed] = [node_id for node_id in nodes.values() if f"{node_id}, cpu0 " in output]
    assert f"Trained on {placed}, cpu, " in output


def test_late_nodes_are_left_out_and_a_bad_option_is_an_error(nodes, caplog):
    with pytest.raises(accel_probe.NoCandidateError, match="no node"):
        accel_probe.ray.place("@resnet50", timeout_s=0.001)
    assert caplog.text.count("no answer") == 2
    with pytest.raises(accel_probe.UsageError, match="pytroch"):
        accel_probe.ray.profiles(runtime="pytroch")


@pytest.mark.parametrize(("memory", "device", "count"), [(8e9, "cuda:0", 1), (24e9, "cuda:1", 2)])
def test_a_gpu_is_numbered_as_the_task_sees_it(nodes, memory, device, count, monkeypatch):
    cards = [card | {"vendor": "NVIDIA", "name": "Card"} for card in (gpu(), gpu(20000, memory))]
    profile = accel_probe.devices(profiles=machine(*cards, name=nodes[1])).json
    ranking = accel_probe.select("@resnet50", runtime="pytorch", profiles=profile, batch=8)
    assert ranking.choice.index == 1
    offer = {"CPU": 8, "GPU": 2}
    placement = accel_probe.ray.placement_for(ranking, ranking.choice, offer, profile)
    assert (placement.device, placement.settings["device"]) == (device, device)
    assert placement.options["num_gpus"] == count
    monkeypatch.setattr(accel_probe.Choice, "apply", lambda choice, *_, **__: choice)
    applied = placement.apply(None)
    assert (applied.index, applied.settings["device"]) == (count - 1, device)
