"""Training memory against what PyTorch holds in a step with Adam."""

import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
import torch
import torchvision
import transformers
from test_real_models import probe


def peak_bytes(model, loss_of):
    model.train()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained)

    def step():
        optimizer.zero_grad()
        loss_of(model).backward()
        optimizer.step()

    step()
    optimizer.zero_grad()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = profile.profiler.kineto_results.events()
    changes = sorted(
        (event.start_ns(), event.nbytes()) for event in events if event.name() == "[memory]"
    )
    alive = peak = 0
    for _, change in changes:
        alive += change
        peak = max(peak, alive)
    moments = 2 * sum(weight.nbytes for weight in trained)
    return peak + moments + sum(weight.nbytes for weight in model.parameters())


def assert_covers(ours, tensors):
    """Ours adds 128 MiB of code, and up to 80% of the activations for the allocator."""
    assert 0.75 * tensors < ours - 2**27 < 2.1 * tensors


def our_bytes(path, batch, *options):
    answer = probe(
        "select",
        path,
        "--train",
        "--batch",
        str(batch),
        "--runtime",
        "pytorch",
        "--api",
        "native",
        "--precision",
        "fp32",
        *options,
    )
    return answer["choice"]["memory_bytes"]


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("resnet18", 2),
        ("resnet50", 8),
        ("mobilenet_v2", 8),
        ("efficientnet_b0", 6),
        ("convnext_tiny", 4),
        ("densenet121", 4),
        ("vit_b_32", 8),
    ],
)
def test_a_vision_model(name, batch, tmp_path):
    model, images = torchvision.models.get_model(name), torch.randn(batch, 3, 224, 224)
    torch.export.save(torch.export.export(model.eval(), (images,)), tmp_path / "m.pt2")
    theirs = peak_bytes(model, lambda model: model(images).logsumexp(1).mean())
    assert_covers(our_bytes(tmp_path / "m.pt2", batch), theirs)
    if name in ["resnet50", "mobilenet_v2"]:
        assert_covers(our_bytes("@" + name.replace("_", "-"), batch), theirs)


TRAIN = """
import sys, torch, torchvision
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before = peak()
model = torchvision.models.get_model(sys.argv[1])
optimizer = torch.optim.Adam(model.parameters())
for _ in range(3):
    optimizer.zero_grad()
    model(torch.randn(int(sys.argv[2]), 3, 224, 224)).logsumexp(1).mean().backward()
    optimizer.step()
print(1024 * (peak() - before))
"""


@pytest.mark.parametrize(("name", "batch"), [("resnet50", 24), ("mobilenet_v2", 32)])
def test_the_process_fits_in_what_is_predicted(name, batch):
    grown = int(subprocess.check_output([sys.executable, "-c", TRAIN, name, str(batch)]))
    assert grown < our_bytes("@" + name.replace("_", "-"), batch) < 1.8 * grown


SMALL = {"hidden_size": 256, "num_attention_heads": 4, "num_hidden_layers": 4, "vocab_size": 8000}


@pytest.mark.parametrize(
    "name",
    [
        "BertForSequenceClassification",
        "GPT2LMHeadModel",
        "LlamaForCausalLM",
        "T5ForConditionalGeneration",
    ],
)
@pytest.mark.parametrize(("batch", "length"), [(1, 64), (8, 256)])
def test_a_transformer(name, batch, length, tmp_path):
    architecture = getattr(transformers, name)
    sizes = {"intermediate_size": 1024} if name[0] in "BL" else {"decoder_start_token_id": 0}
    config = architecture.config_class(architectures=[name], **SMALL, **sizes)
    config.save_pretrained(tmp_path)
    tokens = torch.randint(5, 1000, (batch, length))
    labels = torch.zeros(batch, dtype=torch.long) if "Classification" in name else tokens
    theirs = peak_bytes(architecture(config), lambda model: model(tokens, labels=labels).loss)
    assert_covers(our_bytes(tmp_path, batch, "--prompt", str(length)), theirs)


MACHINE = Path(__file__).parents[1] / "lines/machine.json"  # Its CPU has every precision.
CHECKPOINTS = ["--gradient-checkpointing"]

FINE_TUNE = """
import sys, peft, torch, transformers
status = lambda key: 1024 * int(open("/proc/self/status").read().split(key)[1].split()[0])
kind, before = transformers.LlamaForCausalLM, status("VmRSS:")
model = kind.from_pretrained(sys.argv[1]).train()
x = torch.randint(5, 1000, (int(sys.argv[2]), int(sys.argv[3])))
exec(sys.argv[4])
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")  # The peak while loading does not count.
optimizer = torch.optim.Adam(it for it in model.parameters() if it.requires_grad)
for _ in range(2):
    y = model(x, labels=x)
    y.loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    del y
print(status("VmHWM:") - before)
"""


def lora_options(batch, length, *way):
    return "--lora", "16", "--batch", str(batch), "--prompt", str(length), *way


def choice_for(path, precision, *options):
    limits = "--profile", MACHINE, "--device", "cpu", "--precision", precision
    return probe("select", path, *limits, *options)["choice"]


@pytest.mark.parametrize("way", [[], CHECKPOINTS])
@pytest.mark.parametrize(("batch", "length"), [(1, 128), (2, 192)])
def test_lora_on_a_real_model_with_the_printed_lines(batch, length, way):
    path = huggingface_hub.snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["config.json", "model.safetensors"]
    )
    choice = choice_for(path, "fp32", *lora_options(batch, length, *way))
    command = [sys.executable, "-c", FINE_TUNE, path, str(batch), str(length), choice["snippet"]]
    grown = int(subprocess.check_output(command))
    print(f"predicted {choice['memory_bytes']}, and the process grew by {grown}")
    assert choice["memory_bytes"] == pytest.approx(grown, rel=0.2)


@pytest.mark.parametrize("way", [[], CHECKPOINTS])
@pytest.mark.parametrize("base", ["fp32", "bf16", "nf4"])
def test_the_tensors_of_lora_under_autocast(base, way, tmp_path):
    """This is what a GPU would hold, before its allocator's share."""
    config = transformers.LlamaConfig(**SMALL | {"vocab_size": 1000}, intermediate_size=768)
    model = transformers.LlamaForCausalLM(config)
    model.save_pretrained(tmp_path)
    options = lora_options(2, 128, "--weights", base, *way)
    names = {"model": model, "model_path": tmp_path, "x": torch.randint(5, 1000, (2, 128))}
    exec(choice_for(tmp_path, "bf16", *options)["snippet"], names)

    def loss_of(model):
        with torch.autocast("cpu", torch.bfloat16):
            return model(names["x"], labels=names["x"], use_cache=False).loss

    workload = probe("inspect", tmp_path, *options)
    training, weights = workload["training"], list(names["model"].parameters())
    assert training["trained_parameters"] == sum(it.numel() for it in weights if it.requires_grad)
    assert workload["weight_bytes"] == pytest.approx(sum(it.nbytes for it in weights), rel=0.03)
    ours = workload["weight_bytes"] + training["autocast_activation_bytes"]
    ours += 12 * training["trained_parameters"] + 2 * training["copied_parameters"]
    theirs = peak_bytes(names["model"], loss_of)
    print(f"predicted {ours}, and the tensors took {theirs}")
    assert theirs < ours < 1.3 * theirs


def test_the_lines_leave_experts_without_adapters(tmp_path):
    config = transformers.MixtralConfig(**SMALL, intermediate_size=256, num_key_value_heads=4)
    config.save_pretrained(tmp_path)
    names = {"model": transformers.MixtralForCausalLM(config), "x": torch.ones(1, 8).long()}
    exec(choice_for(tmp_path, "fp32", "--lora", "8")["snippet"], names)
    trained = sum(it.numel() for it in names["model"].parameters() if it.requires_grad)
    ours = probe("inspect", tmp_path, "--lora", "8")["training"]["trained_parameters"]
    assert trained <= ours < 1.15 * trained  # We count the routers.
