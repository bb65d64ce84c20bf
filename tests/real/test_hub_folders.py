"""Real repositories whose other files say how the model is run."""

from pathlib import Path

import huggingface_hub
import pytest
from test_real_models import probe


def test_whispers_onnx_pair_is_the_work_of_its_config():
    patterns = ["*config.json", "onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx"]
    folder = Path(huggingface_hub.snapshot_download("Xenova/whisper-tiny", allow_patterns=patterns))
    pair, config = probe("inspect", folder), probe("inspect", folder / "config.json")
    assert pair["warnings"] == []
    assert pair["audio_seconds"] == 30
    assert pair["macs"] == pytest.approx(config["macs"], rel=0.01)
    for key in ("prompt_tokens", "generate_tokens", "kv_cache_bytes", "vocabulary"):
        assert pair["language"][key] == config["language"][key]


def test_detr_takes_its_preprocessors_image():
    patterns = ["*config.json", "model.safetensors"]
    folder = huggingface_hub.snapshot_download("facebook/detr-resnet-50", allow_patterns=patterns)
    assert [port["shape"] for port in probe("inspect", folder)["inputs"]] == [[1, 3, 800, 800]]
