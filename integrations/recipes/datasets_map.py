"""Sanitizes a column of a Hugging Face dataset before it is used for training or evaluation.

To persist the cleaned histories, call `save_to_disk` or `to_parquet` on the result. The cache of `datasets` keeps the
original.
"""

from typing import Any

from datasets import Dataset

import unplant


def sanitize_dataset(
    dataset: Dataset, sanitizer: unplant.Sanitizer, column: str = "messages", num_proc: int | None = None
) -> Dataset:
    """Adds the columns `decision` and `report`, and raises on a row that cannot be made safe."""

    def sanitize(histories: list[Any], rows: list[int]) -> dict[str, list[Any]]:
        # One process uses every core, and several share them.
        outcomes = sanitizer.sanitize_many(histories, jobs=1 if num_proc else None)
        if unsafe := [row for row, outcome in zip(rows, outcomes, strict=True) if not outcome.clean]:
            raise unplant.WithheldError(f"rows {unsafe} are still unsafe")
        return {
            column: [outcome.output for outcome in outcomes],
            "decision": [outcome.decision for outcome in outcomes],
            "report": ["\n".join(report.json for report in outcome.reports) for outcome in outcomes],
        }

    return dataset.map(sanitize, input_columns=column, batched=True, with_indices=True, num_proc=num_proc)
