"""PyTorch modules that several tests use."""

import torch
import transformers
from torch import nn

IMAGES = torch.zeros(8, 3, 224, 224)
TINY = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2)), torch.zeros(1, 4)


class Untraceable(nn.Sequential):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else x


def language_model():
    config = transformers.LlamaConfig(
        vocab_size=500,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        tie_word_embeddings=True,
    )
    return transformers.LlamaForCausalLM(config), {"input_ids": torch.ones(2, 16, dtype=int)}


def encoder():
    config = transformers.BertConfig(hidden_size=48, num_hidden_layers=2, intermediate_size=96)
    ids = torch.ones(2, 16, dtype=int)
    inputs = transformers.BatchEncoding({"input_ids": ids, "attention_mask": ids})
    return transformers.BertModel(config), inputs
