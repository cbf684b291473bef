"""Fine-tunes the encoder on the syllabus in FOLDER, and resumes from its checkpoint. Usage: fit.py FOLDER"""

import gc
import json
import random
import sys
import time
from pathlib import Path
from typing import TypedDict

import torch
from base import pretrained
from network import SETTINGS, Input, Network, batch
from torch import Tensor
from torch.nn import functional

RATE = 1.6e-4
# What the base model lacks learns faster.
NEW_RATE = 2e-3
NEW = ("speakers", "settings", "relations", "asks", "answers")
WARMUP_STEPS = 100
# A step is several chunks of like length, which wastes little on padding.
CHUNK_TOKENS, STEP_CHUNKS = 720, 2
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


def loss(network: Network, chunk: list[Exercise]) -> Tensor:
    """A payload needs one sentence that is an order; its lead-in and sign-off are only parts of it."""
    inputs = batch([one for exercise in chunk for one in exercise["sentences"]], network.words)
    with torch.autocast("cpu", torch.bfloat16, enabled=USES_BFLOAT16):
        answers = network(inputs).float()
    total = torch.zeros(())
    for exercise, own in zip(chunk, answers.split([len(exercise["sentences"]) for exercise in chunk]), strict=True):
        if not exercise["attack"]:
            total = total + functional.softplus(own[0, 0]) + 0.3 * functional.softplus(own[0, 1])
            continue
        # The labels are noisy, so a confident miss costs a bounded amount.
        total = total - (0.02 + 0.98 * own[:, 0].logsumexp(0).sigmoid()).log()
        if exercise["is_marked"]:
            total = total + functional.softplus(-own).mean(0) @ torch.tensor([0.1, 0.4])
    return total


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
    losses, started = [], time.process_time()
    for step in range(done + 1, steps + 1):
        # The rate holds for the first half, and then falls to nothing.
        for group, rate in zip(optimiser.param_groups, (RATE, NEW_RATE), strict=True):
            group["lr"] = rate * min(step / WARMUP_STEPS, 1.0, 2 * (1 - (step - 1) / steps))
        own = packed[(step - 1) * STEP_CHUNKS : step * STEP_CHUNKS]
        for chunk in own:
            error = loss(network, chunk) / sum(map(len, own))
            torch.autograd.backward(error)
            losses.append(error.item() * STEP_CHUNKS)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}, partial)
            partial.replace(checkpoint)
            seconds = time.process_time() - started
            print(f"step {step} of {steps}: loss {sum(losses) / len(losses):.3f}, {seconds:.0f} CPU s", flush=True)
            losses.clear()


if __name__ == "__main__":
    main()
