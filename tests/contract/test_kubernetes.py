"""The example's manifests, by Kubernetes' rules of scheduling. No cluster is involved."""

import itertools
import subprocess

import pytest
import yaml
from conftest import BUILD, ROOT

EXAMPLES = ROOT / "examples/kubernetes"
DAEMONS = [
    item["spec"]["template"]["spec"]
    for item in yaml.safe_load((EXAMPLES / "daemonset.yaml").read_text())["items"]
]
POD = yaml.safe_load((EXAMPLES / "pod.yaml").read_text())["spec"]

# How NFD names PCI devices: by class and vendor, or in the GPU operators' set-up by vendor alone.
NVIDIA = ["10de", "0300_10de", "0302_10de"]
OTHER_GPUS = ["1002", "0300_1002", "0380_1002", "1200_1002", "0300_8086", "0380_8086"]
NO_GPUS = ["0300_1a03", "15b3"]


def holds(term, labels):
    def is_true(key, operator, values=()):
        if key not in labels:
            return operator == "DoesNotExist"
        if operator in ("Lt", "Gt"):
            excess = int(labels[key]) - int(values[0])
            return excess < 0 if operator == "Lt" else excess > 0
        return {"Exists": True, "DoesNotExist": False}[operator]

    return all(is_true(**expression) for expression in term["matchExpressions"])


def fits(pod, labels, taint=None):
    required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    tolerated = any(each.get("key", taint) == taint for each in pod.get("tolerations", []))
    return (tolerated or not taint) and any(
        holds(term, labels) for term in required["nodeSelectorTerms"]
    )


def test_each_node_gets_one_daemon_that_can_open_its_gpu_and_has_no_more_rights():
    for devices in itertools.combinations_with_replacement(NVIDIA + OTHER_GPUS + NO_GPUS, 2):
        labels = {f"feature.node.kubernetes.io/pci-{name}.present": "true" for name in devices}
        has_nvidia, has_other = (bool({*devices} & {*kind}) for kind in (NVIDIA, OTHER_GPUS))
        (daemon,) = [each for each in DAEMONS if fits(each, labels)]
        (container,) = daemon["containers"]
        assert fits(daemon, labels, "example.com/gpu") == (has_nvidia or has_other)
        assert (daemon.get("runtimeClassName") == "nvidia") == has_nvidia
        assert (
            {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"} in container["env"]
        ) == has_nvidia
        assert ("privileged" in container["securityContext"]) == (has_other and not has_nvidia)
        assert "limits" not in container["resources"]


def labels_written(container, profile, folder):
    """Runs the container's command, and stops it at its first sleep as the kubelet would."""
    programs = {
        "accel-probe": f'exec {BUILD}/bin/accel-probe "$@" --profile {ROOT}/tests/data/{profile}',
        "sleep": 'kill -TERM "$PPID"',
    }
    for name, line in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    environment = {each["name"]: each["value"] for each in container["env"]}
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    for name in ("FEATURES", "HOME"):
        assert environment[name] in mounts, "the root file system is read-only"
        environment[name] = str(folder / name)
        (folder / name).mkdir()
    environment["PATH"] = f"{folder}:/usr/bin:/bin"
    subprocess.run(container["command"], env=environment, timeout=60, check=False)
    lines = (folder / "FEATURES/accel-probe").read_text().splitlines()
    return dict(line.split("=") for line in lines if not line.startswith("#"))


@pytest.mark.parametrize("daemon", DAEMONS)
@pytest.mark.parametrize(
    ("profile", "suits"), [("laptop.json", True), ("users/old-laptop.json", False)]
)
def test_the_pod_fits_the_labels_that_a_daemon_writes(tmp_path, daemon, profile, suits):
    labels = labels_written(daemon["containers"][0], profile, tmp_path)
    assert "model.accel-probe.feature.node.kubernetes.io/builtin-resnet50.runtime-pytorch" in labels
    assert fits(POD, labels, "nvidia.com/gpu") == suits
    (wish,) = POD["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert holds(wish["preference"], labels) == suits
    assert POD["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": 1}
