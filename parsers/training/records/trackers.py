"""What TensorBoard's and W&B's files have in common."""

import re

from parsers.core.sources.file_names import folder_in, is_event_file
from parsers.training.records import Level

TENSORBOARD, WANDB = "TensorBoard", "W&B"  # as formats
TRACKERS = (TENSORBOARD, WANDB)
GPU_USE = re.compile(r"gpu\.\d+\.(?:gpu|memoryAllocated)")  # W&B's, in percent
TRAINERS_END = "train/train_runtime"
# The Trainer's closing figures, and Lightning's placeholder.
_SUMMARIES = re.compile(
    r"(?:train/)?train_(?:runtime|s\w+_per_second)|train/train_loss|(?:train/)?total_flos|hp_metric"
)


def run_of(file: str) -> str:
    """A folder of event files is one run, and any other log is one by itself."""
    return folder_in(file) if is_event_file(file) else file


def level_of(metric: str) -> Level:
    if _SUMMARIES.fullmatch(metric):
        return Level.SUMMARY
    # Megatron writes most curves twice, the second time with samples for steps.
    return Level.OTHER_LOOP if metric.endswith(" vs samples") else Level.STEP
