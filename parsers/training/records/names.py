"""What a metric's name says about it."""

import re
from functools import lru_cache
from typing import Literal

LOSS = "loss"
NAN_ITERATIONS = "number of nan iterations"  # Megatron's
SKIPPED_ITERATIONS = "number of skipped iterations"  # Megatron's, on each of its iteration lines
_CACHE_SIZE = 4096  # readers ask about the same few names on every line

# In each list, the earlier pattern is the better choice.
_TRAINING_LOSSES = (
    r"loss",
    r"lm[ _]loss",
    r"(?:train(?:ing)?|trn?)[ _./-]?(?:iteration_|lm[ _]|total[ _]|batch[ _])?loss(?:_step)?",
    r"loss(?:[_/]| ?\()(?:train|total|all)\)?",
    r"(?:average|avg\.?|mean|total|reduced_train)[ _](?:train(?:ing)?[ _])?loss",
    r"(?:step|batch|iter|running|current)[ _]loss|loss_step",
    r"loss_metrics/global_avg_loss",
    r"(?:train[ _/])?(?:loss_epoch|epoch[ _]loss)",
)
ACCURACIES = (
    r"eval_accuracy",
    r"(?:eval|val|valid|validation|test)[ _./](?:top_?1|acc1?|accuracy)",
    r"accuracy|acc|top_?1|hr@10",
)
THROUGHPUTS = (
    r"train[ _./]throughput",
    r"train_epoch_items/sec",
    r"train[ _./](?:total_)?ips",
    r"(?!.*(?:eval|val[ _./]|test)).*(?:throughput|(?:items|samples|sequences|tokens|images)[ _/](?:per[ _])?s).*",
    r"ips|tps|wps|speed|tok/s|frames/s",
)

_EVALUATION = re.compile(
    r"(?:^|[ _./(-])(?:eval(?:uat(?:e|ing|ion))?|val|valid(?:at(?:e|ing|ion))?|test(?:ing)?|dev)(?:$|[ _./)-])|"
    r"loss value|ppl",
    re.I,
)
_LOSS = re.compile(r"loss(?![ _]?(?:scal|weight|coef|fn|less|y\b))|perplexity|(?<![a-z])ppl", re.I)
_LOSS_OF_A_SECTION = re.compile(r"[\w -]+/(?:lm|train|total)[ _]loss", re.I)
_VALIDATION = ("validation", "valid", "val", "eval")
_SIDE_LOSS = re.compile(r"aux|balanc|z[ _]loss|final|best|min|max|perplexity", re.I)
_ACCURACY = re.compile(r"accuracy|(?<![a-z])(?:acc\d?|top_?\d|bleu|f1|auc|hr@\d+|ndcg)(?![a-z])", re.I)
_SPEED = re.compile(r"throughput|per[ _]sec|/s(?:ec)?\b|tflop|(?<![a-z])(?:[itw]ps|mfu|speed)(?![a-z])", re.I)
_COST = re.compile(r"time per iteration|(?:iter|step)_time|(?<![a-z])[wc]er(?![a-z])", re.I)
# Results whose direction depends on the task.
_OTHER_RESULT = re.compile(
    r"(?<![a-z])(?:rewards?|r?mse|mae|nll|elbo|m?iou|dice|psnr|ssim|fid|map|bpb|cost|score)(?![a-z])", re.I
)
_HYPERPARAMETER = re.compile(
    r"^(?:args|opt|input|model|preproc|submission)_|_hp_|^eval_(?:target|size|offset|samples)$|target|threshold|seed"
)


def best_of(names: list[str], patterns: tuple[str, ...]) -> str | None:
    """The first name that fits the earliest pattern that any of them fits."""
    for pattern in patterns:
        for name in names:
            if re.fullmatch(pattern, name, re.I):
                return name
    return None


def usual_training_loss(names: list[str]) -> str | None:
    return best_of(names, _TRAINING_LOSSES)


def training_loss(names: list[str]) -> str | None:
    """The training loss among the names: one of the usual ones, or else the only loss that could be it."""
    if usual := usual_training_loss(names):
        return usual
    possible = [name for name in names if is_loss(name) and not is_evaluation(name) and not _SIDE_LOSS.search(name)]
    if len(possible) > 1:
        possible = [name for name in possible if _LOSS_OF_A_SECTION.fullmatch(name)]
    return possible[0] if len(possible) == 1 else None


@lru_cache(_CACHE_SIZE)
def is_loss(name: str) -> bool:
    return bool(_LOSS.search(name))


@lru_cache(_CACHE_SIZE)
def is_evaluation(name: str) -> bool:
    return bool(_EVALUATION.search(name))


def is_validations_folder(folder: str, tag: str) -> bool:
    """Keras and `add_scalars` tell validation from training by the folder alone: `validation`, or `<tag>_val`."""
    before, _, last_word = folder.rpartition("_")
    is_of_this_tag = before == tag.replace("/", "_") and last_word in (*_VALIDATION, "test")
    return is_of_this_tag or folder in _VALIDATION


@lru_cache(_CACHE_SIZE)
def is_accuracy(name: str) -> bool:
    return bool(_ACCURACY.search(name))


def is_hyperparameter(name: str) -> bool:
    return bool(_HYPERPARAMETER.search(name))


def worse_direction(name: str) -> Literal["higher", "lower"] | None:
    """Which way the metric gets worse. None for what has no better or worse, such as a learning rate."""
    if is_hyperparameter(name):
        return None
    if _LOSS.search(name) or _COST.search(name):
        return "higher"
    if _ACCURACY.search(name) or _SPEED.search(name):
        return "lower"
    return None


@lru_cache(_CACHE_SIZE)
def is_measured(name: str) -> bool:
    """Whether the name alone shows a result, and not a setting."""
    return worse_direction(name) is not None


@lru_cache(_CACHE_SIZE)
def is_result(name: str) -> bool:
    """Whether a number of this name shows that something was being trained or evaluated."""
    return is_measured(name) or _LOSS.match(name) is not None or bool(_OTHER_RESULT.search(name))
