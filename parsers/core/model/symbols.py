"""Kernel names run to thousands of characters. This keeps the few that tell them apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_NOISE = re.compile(r"\(anonymous namespace\)::|<unnamed>::|(?<!\w)\w++::|\bnccl(?:Dev)?Kernel_")
_RETURN_TYPE = re.compile(r"^(?:void |(?:typename )?std::enable_if<.*?>::type )")
_WRAPPER = re.compile(r"(?:Kernel2?|device_kernel|kentry)<(?:\d+, )?(?:enable_\w+<)?(\w+)")
_LENGTH = re.compile(r"(?<!\d)[1-9]\d?\d?(?=[A-Za-z_])")
_WORD = re.compile(r"\w+")
_SAYS_LITTLE = re.compile(
    r"\d+[ul]*|true|false|const|void|int|unsigned|long|char|bool|operator|lambda|unnamed|detail|gpu_kernel_impl\w*|Tensor\w+|[Aa]rray"
)
_MOST_HINTS = 3
_LONGEST_FUNCTION = 56


def short_names(names: Iterable[str]) -> dict[str, str]:
    """For each name a distinct short one: the function, then as many of its arguments' words as it takes."""
    families: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name in dict.fromkeys(names):
        signature = _demangled(name) if name.startswith("_Z") else name
        function, rest = _cut(_function(signature))
        families[function][name] = rest + _words(signature)
    short = {}
    for function, words in families.items():
        taken: Counter[str] = Counter()
        for name, hints in _telling_words(words, _MOST_HINTS).items():
            text = f"{function}<{', '.join(hints)}>" if hints else function
            taken[text] += 1
            short[name] = text if taken[text] == 1 else f"{text} #{taken[text]}"
    return short


def _demangled(name: str) -> str:
    """Only its identifiers, which the C++ ABI writes after their lengths: those of the function, then the others."""
    path: list[str] = []
    others: list[str] = []
    at = len("_ZN" if name.startswith("_ZN") else "_Z")
    while length := _LENGTH.search(name[at:]):
        start = at + length.end()
        at = start + int(length[0])
        (others if others or length.start() else path).append(name[start:at])
    return f"{path[-1]}<{', '.join(others)}>" if path else name


def _function(name: str) -> str:
    """Without return type, namespaces and arguments. A library's generic entry point stands for what it runs."""
    if name.startswith(("Memcpy", "Memset")):
        return name
    plain = _NOISE.sub("", _RETURN_TYPE.sub("", name))
    wrapper = _WRAPPER.match(plain)
    return wrapper[1] if wrapper else re.split(r"<|(?<! )\(", plain, maxsplit=1)[0].strip() or name


def _cut(function: str) -> tuple[str, list[str]]:
    """Generated kernels spell out every tuning parameter. Those cut off come back if they tell two apart."""
    end = function.rfind("_", 1, _LONGEST_FUNCTION - 8)
    if len(function) <= _LONGEST_FUNCTION or end < 0:
        return function, []
    return f"{function[:end]}…", function[end + 1 :].split("_")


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
