"""Starts the network from the first layers of a pretrained sentence encoder."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from network import POSITIONS, SETTINGS, Network

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "first_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "second_norm": "output.LayerNorm",
}
START_TOKEN, END_TOKEN = 0, 2
# The step that loses least when sixteen levels stand for a normal distribution.
STEP = 0.3352


def quantise_words(words: Tensor) -> tuple[Tensor, Tensor]:
    """Levels from 0 to 15, and each row's step."""
    steps = words.square().mean(1, keepdim=True).sqrt() * STEP
    return (words / steps + 7.5).round().clamp(0, 15).to(torch.uint8), steps


def pretrained(rows: list[int]) -> tuple[Network, Tensor, Tensor]:
    """The network for a vocabulary of these rows, with its words' levels and steps. It trains on what ships."""
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    table = weights["embeddings.word_embeddings.weight"]
    centre = table[rows].mean(0)
    levels, steps = quantise_words(table[rows] - centre)
    network = Network((levels - 7.5) * steps)
    places = weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    start = {
        "positions": places[1 : POSITIONS + 1] + centre,
        "speakers": table[START_TOKEN] + places[0] + 0.02 * torch.randn_like(network.speakers),
        "settings": table[END_TOKEN]
        + places[POSITIONS : POSITIONS + SETTINGS]
        + 0.02 * torch.randn_like(network.settings),
        "relations": 0.03 * torch.randn_like(network.relations),
        "asks": 0.1 * torch.randn_like(network.asks),
        "answers.weight": 0.01 * torch.randn_like(network.answers.weight),
        "answers.bias": torch.full((2,), -1.0),
    }
    for kind in ("weight", "bias"):
        start[f"norm.{kind}"] = weights[f"embeddings.LayerNorm.{kind}"]
        for layer in range(len(network.layers)):
            for ours, theirs in PARTS.items():
                start[f"layers.{layer}.{ours}.{kind}"] = weights[f"encoder.layer.{layer}.{theirs}.{kind}"]
    network.load_state_dict(start)
    return network, levels, steps


if __name__ == "__main__":
    print(hf_hub_download(MODEL, "tokenizer.json"))
