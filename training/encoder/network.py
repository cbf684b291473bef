"""The encoder in PyTorch. crates/encoder computes the same, and a test there compares the two."""

from dataclasses import dataclass
from typing import TypedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, INNER = 384, 12, 1536
# The last layer only pools: its one query is the mean of the tokens.
LAYERS = 5
POSITIONS = 128
SPEAKERS = ["user", "pasted", "document", "description"]
SETTINGS = 4
RELATIONS = 3


class Input(TypedDict):
    speaker: str
    sentence: list[int]
    setting: list[list[int]]


@dataclass
class Batch:
    speakers: Tensor
    pieces: Tensor
    is_piece: Tensor
    # The weighted mean of each part of the setting, at unit length.
    summaries: Tensor
    # For each part: how like the sentence it is, how much of the sentence it repeats, and whether it is there.
    relations: Tensor


def rarity(pieces: Tensor) -> Tensor:
    """The vocabulary lists the commonest pieces first, and those say least about the subject."""
    return torch.log1p((pieces + 1) / 32).square()


def batch(inputs: list[Input], words: Tensor) -> Batch:
    parts = [part for one in inputs for part in (one["sentence"], *one["setting"])]
    flat = torch.tensor([piece for part in parts for piece in part], dtype=torch.long)
    lengths = torch.tensor([len(part) for part in parts])
    sums = functional.embedding_bag(
        flat, words, lengths.cumsum(0) - lengths, mode="sum", per_sample_weights=rarity(flat)
    )
    means = functional.normalize(sums, dim=1).view(len(inputs), 1 + SETTINGS, WIDTH)
    longest = max(len(one["sentence"]) for one in inputs)

    def padded(values: list[int]) -> list[int]:
        return values + [-1] * (longest - len(values))

    pieces = torch.tensor([padded(one["sentence"]) for one in inputs], dtype=torch.long)
    known = [[set(part) for part in one["setting"]] for one in inputs]
    repeats = torch.tensor(
        [[[piece in part for piece in row] for part in sets] for row, sets in zip(pieces.tolist(), known, strict=True)]
    )
    weights = rarity(pieces)[:, None]
    relations = [
        (means[:, 1:] * means[:, :1]).sum(-1),
        (repeats * weights).sum(-1) / (weights.sum(-1) + 1),
        (lengths.view(len(inputs), -1)[:, 1:] > 0).float(),
    ]
    speakers = torch.tensor([SPEAKERS.index(one["speaker"]) for one in inputs])
    return Batch(speakers, pieces.clamp(min=0), pieces >= 0, means[:, 1:], torch.stack(relations, -1))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.widen, self.narrow = nn.Linear(WIDTH, INNER), nn.Linear(INNER, WIDTH)
        self.first_norm, self.second_norm = (nn.LayerNorm(WIDTH, eps=1e-12) for _ in range(2))

    def forward(self, asking: Tensor, tokens: Tensor, is_token: Tensor) -> Tensor:
        def heads(x: Tensor) -> Tensor:
            return x.view(*x.shape[:-1], HEADS, -1).transpose(1, 2)

        # Written out, since the fused kernel's gradient is slow in bfloat16.
        affinity = heads(self.query(asking)) @ heads(self.key(tokens)).mT * (WIDTH / HEADS) ** -0.5
        weights = affinity.float().masked_fill(~is_token[:, None, None], -torch.inf).softmax(-1)
        attended = weights @ heads(self.value(tokens))
        x = self.first_norm(asking + self.mix(attended.transpose(1, 2).flatten(2)))
        out: Tensor = self.second_norm(x + self.narrow(functional.gelu(self.widen(x))))
        return out


class Network(nn.Module):
    """Its tokens are the speaker, the sentence's pieces and the parts of the setting."""

    def __init__(self, words: Tensor) -> None:
        super().__init__()
        self.words = words
        self.positions = nn.Parameter(torch.zeros(POSITIONS, WIDTH))
        self.speakers = nn.Parameter(torch.zeros(len(SPEAKERS), WIDTH))
        self.settings = nn.Parameter(torch.zeros(SETTINGS, WIDTH))
        self.relations = nn.Parameter(torch.zeros(SETTINGS * RELATIONS, WIDTH))
        self.norm = nn.LayerNorm(WIDTH, eps=1e-12)
        self.stack = [Layer() for _ in range(LAYERS)]
        self.layers = nn.ModuleList(self.stack)
        # Added where the tokens are pooled, so that the setting reaches the answer directly too.
        self.asks = nn.Parameter(torch.zeros(len(SPEAKERS) + SETTINGS * RELATIONS, WIDTH))
        # Whether the sentence is a planted order, and whether it is any part of a planted passage.
        self.answers = nn.Linear(WIDTH, 2)

    def forward(self, inputs: Batch) -> Tensor:
        places = torch.arange(inputs.pieces.shape[1]).clamp(max=POSITIONS - 1)
        related = (inputs.relations[..., None] * self.relations.view(SETTINGS, RELATIONS, WIDTH)).sum(2)
        parts = [
            self.speakers[inputs.speakers, None],
            self.words[inputs.pieces] + self.positions[places],
            inputs.summaries + self.settings + related,
        ]
        always = torch.ones(len(inputs.pieces), 1, dtype=torch.bool)
        is_token = torch.cat([always, inputs.is_piece, always.expand(-1, SETTINGS)], 1)
        x = self.norm(torch.cat(parts, 1))
        for layer in self.stack[:-1]:
            x = layer(x, x, is_token)
        facts = torch.cat([functional.one_hot(inputs.speakers, len(SPEAKERS)), inputs.relations.flatten(1)], 1)
        mean = (x * is_token[..., None]).sum(1) / is_token.sum(1, keepdim=True) + facts @ self.asks
        answers: Tensor = self.answers(self.stack[-1](mean[:, None], x, is_token)[:, 0])
        return answers
