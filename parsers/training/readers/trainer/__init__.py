"""The Hugging Face Trainer: its trainer_state.json, and what it prints."""

from parsers.training.readers.trainer.state import TrainerState
from parsers.training.readers.trainer.stdout import TrainerStdout

__all__ = ["TrainerState", "TrainerStdout"]
