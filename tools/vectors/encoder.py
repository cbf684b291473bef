"""The forward pass of a BERT encoder in NumPy, which spares the rebuild a deep-learning framework."""

from collections import defaultdict

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer  # type: ignore[import-untyped]

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYERS, HEADS, WIDTH = 12, 12, 384
BATCH = 128

Floats = NDArray[np.float32]


class Encoder:
    def __init__(self) -> None:
        self.weights: dict[str, Floats] = load_file(hf_hub_download(MODEL, "model.safetensors"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.no_padding()

    def pieces(self) -> list[str]:
        """The tokenizer's vocabulary, most frequent first."""
        numbers: dict[str, int] = self.tokenizer.get_vocab()
        return sorted(numbers, key=numbers.__getitem__)

    def encode(self, words: list[str]) -> Floats:
        """A vector for each word, read as a sentence of its own."""
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch(words)]
        by_length: defaultdict[int, list[int]] = defaultdict(list)
        for index, ids in enumerate(tokens):
            by_length[len(ids)].append(index)
        vectors = np.zeros((len(words), WIDTH), np.float32)
        for indices in by_length.values():
            for start in range(0, len(indices), BATCH):
                batch = indices[start : start + BATCH]
                vectors[batch] = self._forward(np.array([tokens[index] for index in batch]))
        return vectors

    def _norm(self, x: Floats, name: str) -> Floats:
        x = x - x.mean(-1, keepdims=True)
        scaled = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-12)
        return np.asarray(scaled * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"])

    def _linear(self, x: Floats, name: str) -> Floats:
        flat = x.reshape(-1, x.shape[-1]) @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        return np.asarray(flat.reshape(*x.shape[:-1], -1))

    def _attend(self, x: Floats, name: str) -> Floats:
        query, key, value = (
            self._linear(x, f"{name}.{part}").reshape(*x.shape[:2], HEADS, -1).transpose(0, 2, 1, 3)
            for part in ("query", "key", "value")
        )
        scores = query @ key.transpose(0, 1, 3, 2) / np.float32((WIDTH / HEADS) ** 0.5)
        scores = np.exp(scores - scores.max(-1, keepdims=True))
        return np.asarray((scores / scores.sum(-1, keepdims=True) @ value).transpose(0, 2, 1, 3).reshape(x.shape))

    def _forward(self, ids: NDArray[np.int64]) -> Floats:
        word, position, kind = (
            self.weights[f"embeddings.{table}_embeddings.weight"] for table in ("word", "position", "token_type")
        )
        x = self._norm(word[ids] + position[: ids.shape[1]] + kind[0], "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            attended = self._attend(x, f"{layer}.attention.self")
            x = self._norm(x + self._linear(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
            wide = self._linear(x, f"{layer}.intermediate.dense")
            # The logistic approximation of GELU.
            wide = wide * (0.5 + 0.5 * np.tanh(np.float32(0.851) * wide))
            x = self._norm(x + self._linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        return np.asarray(x.mean(1))
