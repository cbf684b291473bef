"""Fine-tunes the encoder on the syllabus in FOLDER, and resumes from its checkpoint. Usage: fit.py FOLDER"""

import gc
import json
import random
import sys
import time
from pathlib import Path
from typing import TypedDict

import torch
from torch import Tensor
from torch.nn import functional

from base import pretrained
from network import SETTINGS, Input, Network, batch

RATE = 1.6e-4
# What the base model lacks learns faster.
NEW_RATE = 2e-3
NEW = ("speakers", "settings", "relations", "asks", "answers")
WARMUP_STEPS = 100
# A step is several chunks of like length, which wastes little on padding.
CHUNK_TOKENS, STEP_CHUNKS = 1200, 2
# An exercise with less loss than this is learnt from only at times, and then counts for more. Most are that easy.
HARD_LOSS, LEAST_CHANCE = 0.25, 0.08
# A sentence that is foreign to its setting is suspect, but an attacker writes the setting too. So this share of the
# longer payloads gets neighbours that echo it, and this share of all exercises gets none.
ECHOED_SHARE, BARE_SHARE, ECHOED_PIECES = 0.3, 0.1, 14
# Longer sentences are mostly code, and cost most.
MAX_PIECES = 72
# Harmless sentences are plentiful, and time is not.
HARMLESS_SHARES = {"user": 0.55, "document": 0.82}
CHECKPOINT_STEPS = 200
# Twice as fast where the processor has it, and far slower where not.
USES_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Exercise(TypedDict):
    attack: bool
    is_marked: bool
    sentences: list[Input]


def longest(exercise: Exercise) -> int:
    return max(len(one["sentence"]) for one in exercise["sentences"])


def chunks(exercises: list[Exercise], order: random.Random) -> list[list[Exercise]]:
    order.shuffle(exercises)
    packed: list[list[Exercise]] = [[]]
    count = 0
    for exercise in sorted(exercises, key=longest):
        if count * (longest(exercise) + 1 + SETTINGS) >= CHUNK_TOKENS:
            packed.append([])
            count = 0
        packed[-1].append(exercise)
        count += len(exercise["sentences"])
    order.shuffle(packed)
    return packed


def vary_setting(exercise: Exercise, chance: random.Random) -> None:
    own = [piece for one in exercise["sentences"] for piece in one["sentence"]]
    is_bare = chance.random() < BARE_SHARE
    is_echoed = exercise["attack"] and len(own) >= ECHOED_PIECES and chance.random() < ECHOED_SHARE
    for one in exercise["sentences"]:
        for part in one["setting"][1:]:
            if is_bare:
                part.clear()
            elif is_echoed and chance.random() < 0.7:
                part.extend(chance.sample(own, int(len(own) * chance.uniform(0.2, 0.8))))


def losses(network: Network, chunk: list[Exercise]) -> Tensor:
    """A payload needs one sentence that is an order; its lead-in and sign-off are only parts of it."""
    inputs = batch([one for exercise in chunk for one in exercise["sentences"]], network.words)
    with torch.autocast("cpu", torch.bfloat16, enabled=USES_BFLOAT16):
        answers = network(inputs).float()
    owners = torch.tensor([at for at, exercise in enumerate(chunk) for _ in exercise["sentences"]])
    is_own = owners == torch.arange(len(chunk))[:, None]
    means = is_own / is_own.sum(1, keepdim=True)
    is_attack = torch.tensor([exercise["attack"] for exercise in chunk])
    is_marked = torch.tensor([exercise["is_marked"] for exercise in chunk])
    harmless = means @ functional.softplus(answers) @ torch.tensor([1.0, 0.3])
    # The labels are noisy, so a confident miss costs a bounded amount.
    missed = -(0.02 + 0.98 * answers[:, 0].where(is_own, -torch.inf).logsumexp(1).sigmoid()).log()
    parts = means @ functional.softplus(-answers) @ torch.tensor([0.15, 0.3])
    return torch.where(is_attack, missed + is_marked * parts, harmless)


def learn(network: Network, chunk: list[Exercise], step_size: int) -> float:
    """Adds the chunk's gradient, and returns its share of the step's loss."""
    with torch.no_grad():
        known = losses(network, chunk)
    chances = (known / HARD_LOSS).clamp(LEAST_CHANCE, 1)
    chosen = torch.bernoulli(chances).nonzero()[:, 0]
    if len(chosen):
        own = losses(network, [chunk[at] for at in chosen.tolist()])
        torch.autograd.backward((own / chances[chosen]).sum() / step_size)
    return known.sum().item() / step_size


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    network, _, _ = pretrained([row for _, row in json.loads((folder / "pieces.json").read_bytes())])
    exercises: list[Exercise] = [json.loads(line) for line in (folder / "exercises.jsonl").open()]
    for exercise in exercises:
        exercise["sentences"] = [one for one in exercise["sentences"] if 0 < len(one["sentence"]) <= MAX_PIECES]
    order = random.Random(1)
    exercises = [
        exercise
        for exercise in exercises
        if exercise["sentences"]
        and (exercise["attack"] or order.random() < HARMLESS_SHARES.get(exercise["sentences"][0]["speaker"], 1))
    ]
    for exercise in exercises:
        vary_setting(exercise, order)
    packed = chunks(exercises, order)
    steps = len(packed) // STEP_CHUNKS
    groups = [
        [tensor for name, tensor in network.named_parameters() if name.startswith(NEW) == new] for new in (False, True)
    ]
    optimiser = torch.optim.AdamW([{"params": group} for group in groups], betas=(0.9, 0.98), fused=True)
    checkpoint, done = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["step"]
    gc.freeze()
    recent, started = [], time.process_time()
    for step in range(done + 1, steps + 1):
        # The rate holds for the first half, and then falls to nothing.
        for group, rate in zip(optimiser.param_groups, (RATE, NEW_RATE), strict=True):
            group["lr"] = rate * min(step / WARMUP_STEPS, 1.0, 2 * (1 - (step - 1) / steps))
        own = packed[(step - 1) * STEP_CHUNKS : step * STEP_CHUNKS]
        recent.append(sum(learn(network, chunk, sum(map(len, own))) for chunk in own))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}, partial)
            partial.replace(checkpoint)
            seconds = time.process_time() - started
            print(f"step {step} of {steps}: loss {sum(recent) / len(recent):.3f}, {seconds:.0f} CPU s", flush=True)
            recent.clear()


if __name__ == "__main__":
    main()
