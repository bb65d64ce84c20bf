"""The sizes of every causal language model class that the installed transformers has."""

import json
import subprocess

import causal_zoo
import pytest
from test_real_models import probe


def verdict_on(path, parameters, cache_bytes):
    """Returns whether the sizes are right, and whether they are marked as an estimate."""
    try:
        workload = probe("inspect", path, "--context", str(causal_zoo.CONTEXT))
    except subprocess.CalledProcessError as refusal:
        return False, json.loads(refusal.output)["error"]["code"] == "unsupported_format"
    language = workload["language"]
    # A config alone counts its towers apart, in bytes.
    towers = language["tower_bytes"] * workload["parameters"] / workload["weight_bytes"]
    is_right = workload["parameters"] + towers == pytest.approx(parameters, rel=0.03) and (
        cache_bytes is None or language["kv_cache_bytes"] == pytest.approx(cache_bytes, rel=0.15)
    )
    warnings = {warning["code"] for warning in workload["warnings"]} - {"past_context"}
    assert bool(warnings) == workload["estimated"]
    return is_right, workload["estimated"]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    found = {}
    for name in causal_zoo.CLASSES:
        folder = tmp_path_factory.mktemp(name)
        model = causal_zoo.build(name)
        has_truth = name not in causal_zoo.WITHOUT_CACHE_TRUTH
        truth = model.num_parameters(), causal_zoo.kv_cache_bytes(model) if has_truth else None
        model.config.save_pretrained(folder)
        config, weights = folder / "config.json", folder / "model.safetensors"
        causal_zoo.write_header(model, weights)
        found[name] = {
            "config": verdict_on(config, *truth),
            "headers": verdict_on(weights, *truth),
        }
        # The same checkpoint stands for an architecture that is published next month.
        settings = json.loads(config.read_text())
        settings.get("text_config", settings)["model_type"] = "unheard_of"
        config.write_text(json.dumps(settings).replace(name, "UnheardOfForCausalLM"))
        found[name]["unknown"] = verdict_on(weights, *truth)
        weights.unlink()
    return found


@pytest.mark.parametrize(
    ("source", "least_right", "least_sure"),
    [("config", 0.9, 0.9), ("headers", 1, 0.9), ("unknown", 0.9, 0.8)],
)
def test_sizes_are_right_or_marked_as_estimates(verdicts, source, least_right, least_sure):
    wrong = [name for name, verdict in verdicts.items() if not verdict[source][0]]
    unsure = [name for name, verdict in verdicts.items() if verdict[source][1]]
    print(f"{source}: of {len(verdicts)}, wrong: {wrong}; estimated: {unsure}")
    assert set(wrong) <= set(unsure)
    assert len(wrong) <= len(verdicts) * (1 - least_right)
    assert len(unsure) <= len(verdicts) * (1 - least_sure)
