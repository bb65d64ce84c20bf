"""Configs, hub models and GGUF files against the transformers library and llama.cpp."""

import json
import os
import re
import subprocess
from pathlib import Path

import gguf
import gguf_zoo
import huggingface_hub
import pytest
import torch
import transformers
import zoo
from test_real_models import probe
from torch.utils.flop_counter import FlopCounterMode

HUB_MODELS = [
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai-community/gpt2",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    "openai/whisper-tiny",
    "microsoft/resnet-50",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


def downloaded(name):
    return huggingface_hub.snapshot_download(
        name, allow_patterns=["config.json", "model.safetensors"]
    )


@pytest.mark.parametrize("name", HUB_MODELS)
def test_a_hub_model_has_its_publishers_count(name):
    folder = downloaded(name)
    config = transformers.AutoConfig.from_pretrained(folder)
    model = getattr(transformers, config.architectures[0]).from_pretrained(folder)
    workload = probe("inspect", folder)
    assert workload["parameters"] == model.num_parameters()
    assert workload["warnings"] == []
    if not workload["estimated"]:
        assert (
            probe("inspect", Path(folder) / "config.json")["parameters"] == workload["parameters"]
        )


CLASSES = """
    LlamaForCausalLM LlamaModel LlamaForSequenceClassification MistralForCausalLM MixtralForCausalLM
    Phi3ForCausalLM GraniteForCausalLM DeepseekV2ForCausalLM DeepseekV3ForCausalLM
    SmolLM3ForCausalLM
    GemmaForCausalLM Gemma2ForCausalLM Gemma3ForCausalLM Qwen2ForCausalLM Qwen2MoeForCausalLM
    Qwen3ForCausalLM Qwen3MoeForCausalLM GptOssForCausalLM GPT2LMHeadModel GPT2Model OPTForCausalLM
    BloomForCausalLM GPTNeoXForCausalLM Starcoder2ForCausalLM PhiForCausalLM GPTJForCausalLM
    BertModel BertForPreTraining BertForMaskedLM BertForSequenceClassification
    BertForTokenClassification BertForQuestionAnswering RobertaForSequenceClassification
    XLMRobertaForMaskedLM CamembertModel MPNetModel MPNetForMaskedLM DistilBertModel
    DistilBertForSequenceClassification T5ForConditionalGeneration T5EncoderModel
    MT5ForConditionalGeneration BartForConditionalGeneration BartForSequenceClassification BartModel
    MBartForConditionalGeneration MarianMTModel WhisperForConditionalGeneration ViTModel
    ViTForImageClassification Dinov2Model Dinov2ForImageClassification
    FalconForCausalLM GPTNeoForCausalLM GPTBigCodeForCausalLM MptForCausalLM
    M2M100ForConditionalGeneration DebertaV2Model DebertaV2ForMaskedLM
    DebertaV2ForSequenceClassification ModernBertModel ModernBertForMaskedLM
    ModernBertForSequenceClassification ModernBertForTokenClassification ElectraModel
    ElectraForPreTraining ElectraForMaskedLM ElectraForSequenceClassification AlbertModel
    AlbertForPreTraining AlbertForMaskedLM AlbertForSequenceClassification DeiTModel
    DeiTForImageClassification DeiTForImageClassificationWithTeacher BeitModel
    BeitForImageClassification CLIPVisionModel CLIPVisionModelWithProjection CLIPTextModel
    CLIPTextModelWithProjection SiglipVisionModel SiglipTextModel
""".split()  # noqa: SIM905


def saved_config(name, folder, **sizes):
    architecture = getattr(transformers, name)
    config = architecture.config_class(architectures=[name], **sizes)
    config.save_pretrained(folder)
    return architecture, config


DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 256,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
}
# Settings of published models that change the structure.
VARIANTS = [
    ("OPTForCausalLM", {"word_embed_proj_dim": 512, "do_layer_norm_before": False}),
    ("OPTForSequenceClassification", {"word_embed_proj_dim": 512}),
    ("FalconForCausalLM", {"new_decoder_architecture": True, "num_kv_heads": 1}),
    ("FalconForCausalLM", {"new_decoder_architecture": True, "num_ln_in_parallel_attn": 1}),
    ("FalconForCausalLM", {"multi_query": False, "parallel_attn": False, "bias": True}),
    ("GPTBigCodeForCausalLM", {"multi_query": False}),
    ("DebertaV2Model", DEBERTA_V3),
    ("DebertaV2Model", DEBERTA_V3 | {"conv_kernel_size": 3, "share_att_key": False}),
    ("ElectraModel", {"embedding_size": 256}),
    ("AlbertModel", {"num_hidden_groups": 3}),
    ("BeitForImageClassification", {"use_relative_position_bias": True}),
    (
        "BeitModel",
        {"use_shared_relative_position_bias": True, "use_absolute_position_embeddings": True},
    ),
]


@pytest.mark.parametrize(("name", "sizes"), [(name, {}) for name in CLASSES] + VARIANTS)
def test_a_config_alone_has_the_librarys_count(name, sizes, tmp_path):
    if name.startswith("DeepseekV2"):
        sizes = {"first_k_dense_replace": 1, "num_experts_per_tok": 6}
    architecture, config = saved_config(name, tmp_path, **sizes)
    with torch.device("meta"):
        model = architecture(config)
    workload = probe("inspect", tmp_path)
    assert workload["parameters"] == model.num_parameters()
    assert workload["warnings"] == []


def count_of(config):
    with torch.device("meta"):
        return transformers.AutoModelForCausalLM.from_config(config).num_parameters()


@pytest.mark.parametrize(
    "kind", ["llama", "mistral", "gemma", "gemma2", "gemma3_text", "qwen2", "qwen3"]
)
@pytest.mark.parametrize("sizes", [{}, {"hidden_size": 1024, "num_attention_heads": 64}])
def test_what_a_config_leaves_out_is_the_librarys_default(kind, sizes, tmp_path):
    config = transformers.AutoConfig.for_model(kind, **sizes)
    config.save_pretrained(tmp_path)
    short = tmp_path / "short.json"
    short.write_text(json.dumps({"model_type": kind} | sizes))
    workload = probe("inspect", short)
    assert workload["parameters"] == count_of(config)
    assert workload["layers"] == probe("inspect", tmp_path)["layers"]


@pytest.mark.parametrize("name", ["Qwen2VL", "Qwen2_5_VL", "Qwen3VL", "Llava", "Gemma3"])
def test_a_multimodal_config_has_its_text_models_count(name, tmp_path):
    architecture, config = saved_config(f"{name}ForConditionalGeneration", tmp_path)
    with torch.device("meta"):
        model = architecture(config)
    text = torch.nn.ModuleList([model.model.language_model, model.lm_head])
    count = sum(parameter.numel() for parameter in text.parameters())
    workload = probe("inspect", tmp_path)
    assert (workload["parameters"], workload["warnings"]) == (count, [])
    if name.startswith("Qwen2"):
        nested = json.loads((tmp_path / "config.json").read_text())
        (tmp_path / "config.json").write_text(json.dumps(nested.pop("text_config") | nested))
        assert probe("inspect", tmp_path)["layers"] == workload["layers"]


@pytest.mark.parametrize("name", ["Cohere", "Olmo2", "StableLm", "XGLM", "CodeGen"])
def test_an_unknown_decoder_is_guessed_closely(name, tmp_path):
    _, config = saved_config(f"{name}ForCausalLM", tmp_path)
    (tmp_path / "config.json").write_text(
        json.dumps(config.to_dict() | {"model_type": "unheard_of"})
    )
    workload = probe("inspect", tmp_path)
    assert [warning["code"] for warning in workload["warnings"]] == ["unknown_architecture"]
    assert workload["parameters"] == pytest.approx(count_of(config), rel=0.01)


@pytest.mark.parametrize(
    "name",
    [
        "AlbertForMaskedLM",
        "DebertaV2Model",
        "DeiTForImageClassification",
        "ElectraForPreTraining",
        "GPTBigCodeForCausalLM",
        "ModernBertForMaskedLM",
        "BertForMaskedLM",
        "ViTForImageClassification",
        "Qwen2ForCausalLM",
        "GPT2LMHeadModel",
        "T5ForConditionalGeneration",
    ],
)
def test_a_configs_forward_pass_has_pytorchs_macs(name, tmp_path):
    architecture, config = saved_config(
        name,
        tmp_path,
        num_hidden_layers=2,
        vocab_size=2000,
        **(
            {
                "intermediate_size": 512,
                "hidden_size": 256,
                "num_attention_heads": 8,
                "num_key_value_heads": 2,
            }
            if "Qwen" in name
            else DEBERTA_V3
            if "Deberta" in name
            else {"pad_token_id": 0}
        ),
    )
    config._attn_implementation = "eager"
    tokens = torch.randint(5, 1000, (1, 128))
    inputs = (
        {"pixel_values": torch.randn(1, 3, 224, 224)} if "Image" in name else {"input_ids": tokens}
    )
    with FlopCounterMode(display=False) as counter:
        architecture(config)(**inputs, **({"decoder_input_ids": tokens} if "T5" in name else {}))
    layers = probe("inspect", tmp_path, "--train")["layers"]
    ours = sum(layer["macs"] for layer in layers if "phase" not in layer)
    assert ours == pytest.approx(counter.get_total_flops() / 2, rel=0.001)


def llama_cpp(program, *arguments):
    if "LLAMA_CPP" not in os.environ:
        pytest.skip("LLAMA_CPP names no folder of llama.cpp's programs")
    command = [Path(os.environ["LLAMA_CPP"]) / program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=True, stdin=subprocess.DEVNULL)
    return (done.stdout + done.stderr).decode(errors="replace")


# Width, hidden width, blocks, heads, key heads, vocabulary, experts, and whether the head is tied.
SHAPES = {
    "dense": (512, 1536, 16, 8, 2, 32000, 0, False),
    "odd": (576, 1536, 12, 9, 3, 49152, 0, True),
    "experts": (512, 768, 4, 8, 8, 8000, 8, False),
}


def gguf_file(name, weights):
    if "LLAMA_CPP" not in os.environ:
        pytest.skip("LLAMA_CPP names no folder of llama.cpp's programs")
    return gguf_zoo.make(zoo.FOLDER, name, SHAPES[name], weights)


FILES = [
    ("dense", weights)
    for weights in ["fp16", "q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0", "q3_k_m", "q2_k"]
]
FILES += [("odd", "q4_k_m"), ("experts", "q4_0")]


@pytest.mark.parametrize(("name", "weights"), FILES)
def test_a_gguf_has_its_librarys_sizes(name, weights):
    path = gguf_file(name, weights)
    tensors = gguf.GGUFReader(path).tensors
    workload = probe("inspect", path)
    assert workload["parameters"] == sum(tensor.n_elements for tensor in tensors)
    assert workload["weight_bytes"] == sum(tensor.n_bytes for tensor in tensors)
    assert workload["weight_format"] == weights
    what_if = probe("inspect", gguf_file(name, "fp16"), "--weights", weights)
    assert what_if["weight_bytes"] == pytest.approx(workload["weight_bytes"], rel=0.04)


@pytest.mark.parametrize(("name", "weights"), FILES)
@pytest.mark.parametrize("context", [1024, 16384])
def test_a_ggufs_memory_is_what_llama_cpp_reports(name, weights, context):
    path = gguf_file(name, weights)
    choice = probe("select", path, "--context", str(context), "--api", "native")["choice"]
    # Repacked weights would be counted twice, there and in the mapped file.
    options = [*choice["settings"]["args"], "--no-repack", "-n", 1, "-p", "t", "-v"]
    # Its fitting would print a forecast too, and its log can lose the last lines as it exits.
    logs = (llama_cpp("llama-completion", "-m", path, "--fit", "off", *options) for _ in range(5))
    total = next(found for log in logs for found in re.findall(r"Host\s*\|\s*(\d+) =", log))
    assert choice["memory_bytes"] / 2**20 == pytest.approx(int(total), rel=0.1)


def test_a_split_gguf_is_the_same_model(tmp_path):
    whole = gguf_file("dense", "q4_0")
    llama_cpp("llama-gguf-split", "--split-max-tensors", 60, whole, tmp_path / "m")
    parts = sorted(tmp_path.iterdir())
    assert len(parts) == 3
    for path in [tmp_path, parts[1]]:
        assert probe("inspect", path)["layers"] == probe("inspect", whole)["layers"]


def test_shards_are_the_same_model(tmp_path):
    folder = downloaded("sentence-transformers/all-MiniLM-L6-v2")
    transformers.AutoModel.from_pretrained(folder).save_pretrained(tmp_path, max_shard_size="50MB")
    assert (
        len(
            set(
                json.loads((tmp_path / "model.safetensors.index.json").read_text())[
                    "weight_map"
                ].values()
            )
        )
        > 1
    )
    assert probe("inspect", tmp_path)["layers"] == probe("inspect", folder)["layers"]
