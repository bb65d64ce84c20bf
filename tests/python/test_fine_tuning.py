"""A live module says how it is trained: what is frozen, quantized and checkpointed."""

import peft
import pytest
import torch
import transformers
from torch import nn

import accel_probe

TOKENS = {"input_ids": torch.ones(2, 128, dtype=torch.long)}
CONFIG = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 4}


def llama(dtype=torch.bfloat16):
    config = transformers.LlamaConfig(**CONFIG, num_hidden_layers=4, vocab_size=1000)
    return transformers.LlamaForCausalLM(config).to(dtype)


def with_adapters(model):
    return peft.get_peft_model(model, peft.LoraConfig(r=8, target_modules="all-linear"))


def step(model, example=None, **options):
    return accel_probe.inspect(model, example, train=True, **options).json


def assert_alike(live, planned):
    assert live["warnings"] == []
    for key in "trained_parameters", "frozen_precision", "gradient_checkpointing":
        assert live["training"][key] == planned["training"][key]
    for key in "activation_bytes", "autocast_activation_bytes":
        assert live["training"][key] == pytest.approx(planned["training"][key], rel=0.2)
    for key in "macs", "weight_bytes":
        assert live[key] == pytest.approx(planned[key], rel=0.08)


def test_layers_before_the_first_trained_one_have_no_backward_pass():
    model, rows = nn.Sequential(*(nn.Linear(64, 64) for _ in range(8))), torch.ones(100, 64)
    whole, one = step(model, rows), 100 * 64 * 64
    model.requires_grad_(False)[5].requires_grad_(True)
    partly = step(model, rows)
    assert (whole["macs"], partly["macs"]) == ((8 + 8 + 7) * one, (8 + 1 + 2) * one)
    assert partly["training"]["trained_parameters"] == 64 * 65
    assert partly["training"]["activation_bytes"] == whole["training"]["activation_bytes"] / 2
    assert step(model.requires_grad_(False), rows)["macs"] == whole["macs"]


@pytest.mark.parametrize("checkpoints", [False, True])
def test_a_peft_model_is_like_its_config_with_lora(checkpoints, tmp_path):
    model = llama()
    model.save_pretrained(tmp_path)
    planned = step(tmp_path, lora=8, batch=2, gradient_checkpointing=checkpoints)
    if checkpoints:
        model.gradient_checkpointing_enable()
    assert_alike(step(model, TOKENS, lora=8), planned)
    assert_alike(step(model := with_adapters(model), TOKENS), planned)
    with pytest.raises(accel_probe.UsageError, match="adapters already"):
        step(model, TOKENS, lora=8)


def test_four_bit_layers_stay_packed(tmp_path):
    llama().save_pretrained(tmp_path)
    nf4 = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model = transformers.LlamaForCausalLM.from_pretrained(
        tmp_path, quantization_config=nf4, device_map="cpu"
    )
    model.save_pretrained(tmp_path / "packed")
    planned = step(tmp_path, lora=8, batch=2, weights="nf4")
    for seen in step(tmp_path / "packed", lora=8, batch=2), step(with_adapters(model), TOKENS):
        assert_alike(seen, planned)
        assert seen["training"]["packed_parameters"] == planned["training"]["packed_parameters"]


def test_apply_casts_a_frozen_base_and_keeps_the_adapters():
    model = with_adapters(llama())
    choice = accel_probe.choose(model, TOKENS, train=True, precisions="fp32", apis="native")
    trained = [it for it in model.parameters() if it.requires_grad]
    choice.apply(model)(**TOKENS).logits.sum().backward()
    assert {it.dtype for it in model.parameters()} == {torch.float32}
    assert all(it.grad is not None for it in trained)


def test_what_would_not_run_as_predicted_is_refused():
    model, rows = nn.Sequential(nn.Linear(64, 64)), torch.ones(4, 64)
    with pytest.raises(accel_probe.UsageError, match="add the adapters"):
        accel_probe.choose(model, rows, lora=4, apis="native").apply(model)
    with pytest.raises(accel_probe.NoCandidateError, match="your own code"):
        accel_probe.race(model, rows, lora=4, apis="native", top=1)


@pytest.mark.parametrize("name", ["org/name", "name:tag", "hf://org/name", "https://a.test/b//c"])
def test_a_name_reaches_the_library_as_it_is(name):
    sources, _ = accel_probe._api.to_sources(name, None, {})
    assert accel_probe._calls.model_array(sources)[0].path == name.encode()
