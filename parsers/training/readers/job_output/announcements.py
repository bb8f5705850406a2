"""Lines that say that training begins, pauses or ends. The patterns suit both RE2 and Python's `re`."""

import re

from parsers.training.records import Event

_ANNOUNCEMENTS = {
    Event.END: r"\[after training is done\]|INFO - Training completed|Training completed\. Do not forget",
    Event.LIKELY_END: (
        r"(?i:\btraining (?:is |has |was )?(?:complete|finished|done|ended)|"
        r"\b(?:finished|done|completed|end of) training)(?i:d?[.!*= ]*$|d? (?:in|successfully|after)\b)|"
        r"\bTraining time \d+(?: days?, \d+)?:\d\d:\d\d|`Trainer\.fit` stopped|Total training time: |"
        r"\d epochs completed in |^State: COMPLETED|^Successfully completed\.$"
    ),
    Event.LAUNCH: (
        r"\[before the start of training step\]|successfully loaded checkpoint from|Training starts at step \d|"
        r"\*\*\* Running training \*\*\*|Continuing training from|Starting training from iteration \d|"
        r"(?i:\bresum(?:ed|ing) (?:training )?(?:from|at) )"
    ),
    Event.BANNER: (
        r"Setting OMP_NUM_THREADS environment variable|will restart worker group|\[runner\.py:\d+:main\] cmd = |"
        r"^nohup: ignoring input|values were not passed to `accelerate launch`"
    ),
    Event.PAUSE: (
        r"(?i:\b(?:sav(?:ing|ed)|writing|wrote|staging|uploading)\b.{0,40}(?:checkpoint|ckpt|model|state|snapshot)|"
        r"checkpoint.{0,40}\b(?:saved|written)\b|\bcheckpoint(?:ing\.\.|(?:ing)? (?:at|took|done)\b)|"
        r"\b(?:evaluat|validat)(?:ing|ion)\b|\b(?:val|valid|eval|test) (?:loss|results?|set)\b|generating samples|"
        r"\b(?:running|starting|start|begin) (?:\w+ )?(?:eval|validation|prediction|inference)|"
        r"dumping (?:profiler|memory))"
    ),
}
ANY_ANNOUNCEMENT = "|".join(_ANNOUNCEMENTS.values())
_PATTERNS = {event: re.compile(pattern) for event, pattern in _ANNOUNCEMENTS.items()}


def announcement_in(text: str) -> Event | None:
    for event, pattern in _PATTERNS.items():
        if pattern.search(text):
            return event
    return None
