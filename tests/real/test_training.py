"""Training memory against what PyTorch holds in a step with Adam."""

import subprocess
import sys

import pytest
import torch
import torchvision
import transformers
from test_real_models import probe


def peak_bytes(model, loss_of):
    model.train()
    optimizer = torch.optim.AdamW(model.parameters())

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
    return peak + 3 * sum(weight.nbytes for weight in model.parameters())  # with the two moments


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
