"""Every causal language model class of transformers, built on the meta device."""

import json
import math
import os

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from transformers.core_model_loading import revert_weight_conversion
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

CLASSES = sorted(set(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()))
CONTEXT = 32768
TOKENS = 128
# These keep no cache of the library's kind, or cannot run without data. Only their weights count.
WITHOUT_CACHE_TRUTH = """
    BltForCausalLM DbrxForCausalLM Gemma4AssistantForCausalLM Gemma4UnifiedAssistantForCausalLM
    JetMoeForCausalLM OpenAIGPTLMHeadModel RecurrentGemmaForCausalLM ReformerModelWithLMHead
    RwkvForCausalLM XLMWithLMHeadModel XLNetLMHeadModel XmodForCausalLM xLSTMForCausalLM
""".split()  # noqa: SIM905

HEADS = {"head_dim": 128, "num_key_value_heads": 8}
# The sizes of published models, for the classes whose defaults are toys or do not build.
SIZES = {
    "BloomForCausalLM": {"hidden_size": 2048, "n_layer": 24, "n_head": 16},
    "Dots1ForCausalLM": {"n_routed_experts": 128, "n_shared_experts": 2, "num_experts_per_tok": 6},
    "DbrxForCausalLM": {
        "attn_config": {"kv_n_heads": 8, "rope_theta": 5e5, "clip_qkv": 8.0},
        "ffn_config": {"hidden_size": 2048, "moe_num_experts": 16, "moe_top_k": 4},
    },
    "HunYuanDenseV1ForCausalLM": HEADS,
    "HunYuanMoEV1ForCausalLM": HEADS | {"num_experts": 64, "moe_topk": 8},
    "Lfm2MoeForCausalLM": {"layer_types": ["conv", "conv", "full_attention", "conv"] * 8},
    "MinistralForCausalLM": HEADS,
    "NemotronForCausalLM": HEADS,
    "CohereCompassForCausalLM": {
        "rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}
    },
    "Gemma4AssistantForCausalLM": {
        "text_config": {"hidden_size_per_layer_input": 0, "vocab_size_per_layer_input": 0}
    },
    "Qwen4ExpForCausalLM": {
        "indexer_n_heads": 4,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 256,
        "indexer_budget": 2048,
        "indexer_compress_ratio": 4,
        "output_gate_type": "sigmoid",
    },
    "BambaForCausalLM": {"attn_layer_indices": [9, 18, 27]},
    "GraniteMoeHybridForCausalLM": {"layer_types": (["mamba"] * 7 + ["attention"]) * 4},
    "BlenderbotForCausalLM": {"encoder_layers": 24},
    "DeepseekV2ForCausalLM": {"first_k_dense_replace": 1, "num_experts_per_tok": 6},
    "XmodForCausalLM": {"default_language": "en_XX"},
}


def build(name):
    architecture = getattr(transformers, name)
    config = architecture.config_class(architectures=[name], **SIZES.get(name, {}))
    if hasattr(config, "is_decoder"):
        config.is_decoder = True
    config._attn_implementation = "eager"
    config._experts_implementation = "batched_mm"
    with torch.device("meta"):
        try:
            return architecture(config).eval()
        except ValueError:
            config._experts_implementation = "eager"
            return architecture(config).eval()


def tensors_in(value):
    if torch.is_tensor(value):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return (
        [t for item in items for t in tensors_in(item)] if isinstance(value, (dict, list)) else []
    )


def layer_cache_elements(layer):
    """What a layer's cache would hold at CONTEXT tokens, without a recurrent state."""
    kept = min(CONTEXT, getattr(layer, "sliding_window", CONTEXT))
    total = 0
    for name, value in vars(layer).items():
        if name == "values" and value is layer.keys:
            continue
        for tensor in tensors_in(value):
            if name in ("keys", "values") and tensor.numel():
                total += tensor.numel() / tensor.shape[-2] * kept
            elif "compressed" in name or "index" in name:
                total += tensor.numel() / TOKENS * CONTEXT
    return total


class WithoutData(TorchDispatchMode):
    """Models look at their masks to take shortcuts. Each such question is answered with no."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            return False if args[0].dtype == torch.bool else 0
        return function(*args, **(kwargs or {}))


def kv_cache_bytes(model):
    """At 16 bits."""
    rows = model.config.num_codebooks if "Musicgen" in type(model).__name__ else 1
    tokens = torch.zeros(rows, TOKENS, dtype=torch.long, device="meta")
    with torch.no_grad(), WithoutData():
        result = model(input_ids=tokens, use_cache=True)
    cache = result.get("past_key_values", result.get("cache_params"))
    cache = getattr(cache, "self_attention_cache", cache)
    return 2 * sum(map(layer_cache_elements, cache.layers))


def write_header(model, path):
    """A safetensors file as save_pretrained names it, with a hole in place of the data."""
    names = {name for name, _ in model.named_parameters()}
    tied = {name for name, _ in model.named_parameters(remove_duplicate=False)} - names
    state = {name: value for name, value in model.state_dict().items() if name not in tied}
    header, end = {}, 0
    for name, value in revert_weight_conversion(model, state).items():
        size = 2 * math.prod(value.shape)
        header[name] = {
            "dtype": "BF16",
            "shape": list(value.shape),
            "data_offsets": [end, end + size],
        }
        end += size
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text)
    os.truncate(path, 8 + len(text) + end)
