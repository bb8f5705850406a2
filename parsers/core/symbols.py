"""Kernel names run to thousands of characters. This keeps the few that tell them apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_NOISE = re.compile(r"^void |\(anonymous namespace\)::|<unnamed>::|\w+::|\bnccl(?:Dev)?Kernel_")
_WORD = re.compile(r"\w+")
_SAYS_LITTLE = re.compile(
    r"\d+[ul]*|true|false|const|void|int|unsigned|long|char|bool|operator|lambda|Tensor\w+|[Aa]rray"
)
_MOST_HINTS = 3


def short_names(names: Iterable[str]) -> dict[str, str]:
    """For each name a distinct short one: the function, then as many of its arguments' words as it takes."""
    families: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        families[_function(name)].append(name)
    short = {}
    for function, members in families.items():
        words = {name: _words(name) for name in members}
        taken: Counter[str] = Counter()
        for name, hints in _telling_words(words, _MOST_HINTS).items():
            text = f"{function}<{', '.join(hints)}>" if hints else function
            taken[text] += 1
            short[name] = text if taken[text] == 1 else f"{text} #{taken[text]}"
    return short


def _function(name: str) -> str:
    if name.startswith(("Memcpy", "Memset")):
        return name
    return re.split(r"[<(]", _NOISE.sub("", name), maxsplit=1)[0].strip() or name


def _words(name: str) -> list[str]:
    """In order, but with the words that say most first."""
    words = _WORD.findall(re.sub(r"at::native::|at::detail::|std::|c10::|\(anonymous namespace\)", "", name))
    return sorted(dict.fromkeys(words), key=lambda word: bool(_SAYS_LITTLE.fullmatch(word)))


def _telling_words(words: dict[str, list[str]], most: int) -> dict[str, list[str]]:
    """Each name's first word that not all have, then the same again among the names that still look alike."""
    if len(words) == 1 or not most:
        return {name: [] for name in words}
    shared = set.intersection(*map(set, words.values()))
    alike: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, own in words.items():
        alike[next((word for word in own if word not in shared), "")][name] = own
    return {
        name: [word, *more] if word else []
        for word, members in alike.items()
        for name, more in _telling_words(members, most - 1 if word else 0).items()
    }
