"""Races in the real PyTorch, on the CPU."""

import io
import json
import os
import pickle
import zipfile

import pytest
import torch
from networks import encoder, language_model
from torch import nn

import accel_probe

ON_CPU = {"apis": "native", "threads": 1}


def entrants(ranking):
    return ranking.json["race"]["entrants"]


def convolutions():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3)]
    return nn.Sequential(*layers).eval(), torch.randn(2, 3, 32, 32)


def test_a_live_module_is_raced_with_its_weights_and_remembered():
    module, example = convolutions()
    ranking = accel_probe.race(module, example, **ON_CPU)
    assert [one["reason"] for one in entrants(ranking)] == [None] * len(entrants(ranking))
    assert any(one["channels_last"] for one in entrants(ranking))
    # Weights of zero would leave nothing to compare.
    assert 0 < max(one["output_error"] or 0 for one in entrants(ranking)) < 0.05
    choice = accel_probe.choose(module, example, **ON_CPU)
    assert choice.basis == "measured"
    torch.testing.assert_close(choice.apply(module)(example), module(example), atol=0.1, rtol=0.1)


def test_a_module_that_overflows_in_fp16_is_rejected():
    module = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64)).eval()
    with torch.no_grad():
        for layer in module:
            layer.weight.mul_(3000)
    ranking = accel_probe.race(module, torch.ones(4, 64), precisions="fp32,fp16", **ON_CPU)
    reasons = {one["precision"]: one["reason"] for one in entrants(ranking)}
    assert (reasons["fp32"], reasons["fp16"]["code"]) == (None, "wrong_outputs")


def test_a_tensor_in_a_list_keeps_its_values():
    class Divided(nn.Linear):
        def forward(self, x):
            return super().forward(x) / self.divisors[0]

    module = Divided(8, 8).eval()
    module.divisors = [torch.ones(8)]
    ranking = accel_probe.race(module, torch.ones(2, 8), top=1, **ON_CPU)
    assert entrants(ranking)[0]["reason"] is None
    assert accel_probe.choose(module, torch.ones(2, 8), **ON_CPU).basis == "measured"


def test_a_step_of_training_leaves_the_module_alone():
    module, example = convolutions()
    before = {name: value.clone() for name, value in module.state_dict().items()}
    ranking = accel_probe.race(module, example, train=True, top=1, **ON_CPU)
    assert ranking.json["choice"]["basis"] == "measured"
    torch.testing.assert_close(module.state_dict(), before)


@pytest.mark.parametrize(
    ("make", "options"), [(encoder, {}), (language_model, {"prompt": 8, "generate": 3})]
)
def test_a_folder_of_transformers(tmp_path, make, options):
    make()[0].save_pretrained(tmp_path)
    ranking = accel_probe.race(tmp_path, precisions="fp32", **options, **ON_CPU)
    assert ranking.json["choice"]["basis"] == "measured"


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (os.fspath(self.path),)


def test_nothing_in_an_archive_is_unpickled(tmp_path):
    module, example = convolutions()
    clean, trap = io.BytesIO(), pickle.dumps(Trap(tmp_path / "sprung"))
    torch.export.save(torch.export.export(module, (example,)), clean)

    def write(path, pickles_weights):
        with zipfile.ZipFile(clean) as source, zipfile.ZipFile(path, "w") as archive:
            for name in source.namelist():
                data = trap if "sample_inputs" in name else source.read(name)
                if pickles_weights and name.endswith("weights_config.json"):
                    data = data.replace(b'"use_pickle": false', b'"use_pickle": true')
                archive.writestr(name, trap if pickles_weights and "/weight_" in name else data)
        return path

    accel_probe.race(write(tmp_path / "inputs.pt2", False), top=1, **ON_CPU)
    with pytest.raises(accel_probe.Error, match="pickle"):
        accel_probe.race(write(tmp_path / "weights.pt2", True), top=1, **ON_CPU)
    assert not (tmp_path / "sprung").exists()


def test_a_folders_own_code_never_runs(tmp_path):
    encoder()[0].save_pretrained(tmp_path)
    (tmp_path / "own.py").write_text(f"import os; os.mkdir({os.fspath(tmp_path / 'sprung')!r})")
    config = json.loads((tmp_path / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    accel_probe.race(tmp_path, precisions="fp32", **ON_CPU)
    assert not (tmp_path / "sprung").exists()
