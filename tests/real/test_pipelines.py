"""A pipeline's denoising step and weights against diffusers, on the meta device."""

import json
import struct

import diffusers
import pytest
import torch
from test_real_models import probe
from torch import zeros
from torch.utils.flop_counter import FlopCounterMode

VAE = {
    "block_out_channels": [128, 256, 512, 512],
    "down_block_types": ["DownEncoderBlock2D"] * 4,
    "up_block_types": ["UpDecoderBlock2D"] * 4,
    "layers_per_block": 2,
}


def vae(channels):
    return diffusers.AutoencoderKL(**VAE, latent_channels=channels)


def sd15():
    unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    return "StableDiffusion", unet, vae(4), (zeros(2, 4, 64, 64), zeros(2), zeros(2, 77, 768)), {}


def sdxl():
    unet = diffusers.UNet2DConditionModel(
        sample_size=128,
        block_out_channels=[320, 640, 1280],
        down_block_types=["DownBlock2D"] + ["CrossAttnDownBlock2D"] * 2,
        up_block_types=["CrossAttnUpBlock2D"] * 2 + ["UpBlock2D"],
        cross_attention_dim=2048,
        attention_head_dim=[5, 10, 20],
        transformer_layers_per_block=[1, 2, 10],
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=256,
        projection_class_embeddings_input_dim=2816,
    )
    added = {"added_cond_kwargs": {"text_embeds": zeros(2, 1280), "time_ids": zeros(2, 6)}}
    inputs = (zeros(2, 4, 128, 128), zeros(2), zeros(2, 77, 2048))
    return "StableDiffusionXL", unet, vae(4), inputs, added


def ddpm():
    return "DDPM", diffusers.UNet2DModel(sample_size=64), None, (zeros(1, 3, 64, 64), zeros(1)), {}


def sd3(**more):
    model = diffusers.SD3Transformer2DModel(
        num_layers=24, num_attention_heads=24, caption_projection_dim=1536, **more
    )
    inputs = (zeros(2, 16, 128, 128), zeros(2, 333, 4096), zeros(2, 2048), zeros(2))
    return "StableDiffusion3", model, vae(16), inputs, {}


def sd35():
    return sd3(dual_attention_layers=tuple(range(13)), qk_norm="rms_norm")


def flux():
    model = diffusers.FluxTransformer2DModel(guidance_embeds=True)
    inputs = (zeros(1, 4096, 64), zeros(1, 512, 4096), zeros(1, 768), zeros(1))
    return "Flux", model, vae(16), (*inputs, zeros(4096, 3), zeros(512, 3), zeros(1)), {}


def flux2():
    inputs = (zeros(1, 4096, 128), zeros(1, 512, 15360), zeros(1), zeros(4096, 4), zeros(512, 4))
    model = diffusers.Flux2Transformer2DModel()
    return "Flux2", model, diffusers.AutoencoderKLFlux2(), (*inputs, zeros(1)), {}


def dit():
    inputs = (zeros(2, 4, 32, 32), zeros(2), zeros(2, dtype=torch.long))
    return "DiT", diffusers.DiTTransformer2DModel(out_channels=8), vae(4), inputs, {}


def pixart():
    model = diffusers.PixArtTransformer2DModel(
        caption_channels=4096, use_additional_conditions=False
    )
    inputs = (zeros(2, 4, 128, 128), zeros(2, 300, 4096), zeros(2))
    return "PixArtSigma", model, vae(4), inputs, {}


def sana():
    inputs = (zeros(2, 32, 32, 32), zeros(2, 300, 2304), zeros(2))
    return "Sana", diffusers.SanaTransformer2DModel(), diffusers.AutoencoderDC(), inputs, {}


def auraflow():
    model = diffusers.AuraFlowTransformer2DModel()
    return "AuraFlow", model, vae(4), (zeros(2, 4, 64, 64), zeros(2, 256, 2048), zeros(2)), {}


def wan():
    inputs = (zeros(2, 16, 21, 60, 104), zeros(2), zeros(2, 512, 4096))
    return "Wan", diffusers.WanTransformer3DModel(), diffusers.AutoencoderKLWan(), inputs, {}


def cogvideox():
    inputs = (zeros(2, 13, 16, 60, 90), zeros(2, 226, 4096), zeros(2))
    model = diffusers.CogVideoXTransformer3DModel()
    return "CogVideoX", model, diffusers.AutoencoderKLCogVideoX(), inputs, {}


def ltx():
    inputs = (zeros(2, 21 * 16 * 22, 128), zeros(2, 128, 4096), zeros(2), zeros(2, 128), 21, 16, 22)
    model = diffusers.LTXVideoTransformer3DModel()
    return "LTX", model, diffusers.AutoencoderKLLTXVideo(), inputs, {}


def save(model, folder):
    """Writes its config, and its weights in bf16 as a header and a hole."""
    model.save_config(folder)
    header, end = {}, 0
    for name, tensor in model.state_dict().items():
        offsets = [end, end := end + 2 * tensor.numel()]
        header[name] = {"dtype": "BF16", "shape": list(tensor.shape), "data_offsets": offsets}
    text = json.dumps(header, sort_keys=True).encode()
    with (folder / "diffusion_pytorch_model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)
    return end


CHECKED = [sd15, sdxl, ddpm, sd3, sd35, flux, flux2, dit, pixart]
# The reader has no rule for these classes' layers.
ESTIMATED = [sana, auraflow, wan, cogvideox, ltx]


@pytest.mark.parametrize("make", CHECKED + ESTIMATED)
def test_a_step_matches_pytorchs_counter(make, tmp_path):
    with torch.device("meta"), torch.no_grad():
        name, denoiser, decoder, args, kwargs = make()
        with FlopCounterMode(display=False) as counter:
            denoiser.eval()(*args, **kwargs)
    role = "unet" if "UNet" in type(denoiser).__name__ else "transformer"
    parts = {role: denoiser} | ({"vae": decoder} if decoder else {})
    index = {key: ["diffusers", type(part).__name__] for key, part in parts.items()}
    index["_class_name"] = f"{name}Pipeline"
    (tmp_path / "model_index.json").write_text(json.dumps(index))
    weight_bytes = sum(save(part, tmp_path / key) for key, part in parts.items())

    workload = probe("inspect", tmp_path)
    assert workload["warnings"] == []
    assert workload["weight_bytes"] == weight_bytes
    assert workload["estimated"] == (make in ESTIMATED)
    tolerance = 0.07 if make in ESTIMATED else 0.0001
    assert workload["macs"] == pytest.approx(counter.get_total_flops() / 2, rel=tolerance)
