"""GGUF files of random weights that llama.cpp runs. A shape is the width, hidden width, blocks,
heads, key heads, vocabulary, experts, and whether the output is tied."""

import os
import subprocess
from pathlib import Path

import gguf
import numpy as np


def start_gguf(path, shape):
    """Returns a writer that has the settings, and the sizes of the tensors."""
    width, wide, blocks, heads, shared, vocabulary, experts, tied = shape
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(32768)
    writer.add_embedding_length(width)
    writer.add_block_count(blocks)
    writer.add_feed_forward_length(wide)
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(1)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([f"<0x{i:02X}>" if i < 256 else f"t{i}" for i in range(vocabulary)])
    keys, each = width // heads * shared, (experts,) if experts else ()
    sizes = {"token_embd": (vocabulary, width), "output_norm": (width,)}
    sizes |= {} if tied else {"output": (vocabulary, width)}
    ending = "_exps" if experts else ""
    block = {
        "attn_norm": (width,),
        "attn_q": (width, width),
        "attn_k": (keys, width),
        "attn_v": (keys, width),
        "attn_output": (width, width),
        "ffn_norm": (width,),
        f"ffn_gate{ending}": (*each, wide, width),
        f"ffn_up{ending}": (*each, wide, width),
        f"ffn_down{ending}": (*each, width, wide),
    }
    if experts:
        writer.add_expert_count(experts)
        writer.add_expert_used_count(2)
        block["ffn_gate_inp"] = (experts, width)
    sizes |= {f"blk.{i}.{name}": size for i in range(blocks) for name, size in block.items()}
    return writer, sizes


def write_header(path, shape):
    """A file in Q8_0 with a hole in place of its data, which is enough to plan its memory."""
    writer, sizes = start_gguf(path, shape)
    total = 0
    for name, size in sizes.items():
        is_float = len(size) == 1 or "gate_inp" in name
        stored = size if is_float else (*size[:-1], size[-1] // 32 * 34)
        kind = np.dtype(np.float32 if is_float else np.uint8)
        count = int(np.prod(stored)) * kind.itemsize
        raw = None if is_float else gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor_info(f"{name}.weight", stored, kind, count, raw)
        total += count + 32
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, path.stat().st_size + total + 32)
    return path


def write_gguf(path, shape):
    writer, sizes = start_gguf(path, shape)
    random = np.random.default_rng(0)
    for name, size in sizes.items():
        values = random.standard_normal(size, np.float32) / 50
        writer.add_tensor(f"{name}.weight", values.astype(np.float16) if len(size) > 1 else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def make(folder, name, shape, weights):
    path = folder / f"{name}.{weights}.gguf"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        if weights == "fp16":
            write_gguf(unfinished, shape)
        else:
            program = Path(os.environ["LLAMA_CPP"]) / "llama-quantize"
            command = [program, make(folder, name, shape, "fp16"), unfinished, weights]
            subprocess.run(command, capture_output=True, check=True)
        unfinished.rename(path)
    return path
