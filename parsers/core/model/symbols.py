"""Short names for kernels, whose own run to thousands of characters."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_NAMESPACE = re.compile(r"\(anonymous namespace\)::|<unnamed>::|(?<!\w)\w++::|\bnccl(?:Dev)?Kernel_")
_RETURN_TYPE = re.compile(r"^(?:void |(?:typename )?std::enable_if<.*?>::type )")
_WRAPPER = re.compile(r"(?:Kernel2?|device_kernel|kentry)<(?:\d+, )?(?:enable_\w+<)?(\w+)")
_MANGLED_LENGTH = re.compile(r"(?<!\d)[1-9]\d?\d?(?=[A-Za-z_])")
_ARGUMENTS = re.compile(r"<|(?<! )\(")
_COMMON_NAMESPACE = re.compile(r"at::native::|at::detail::|std::|c10::|\(anonymous namespace\)")
_WORD = re.compile(r"\w+")
_SAYS_LITTLE = re.compile(
    r"\d+[ul]*|true|false|const|void|int|unsigned|long|char|bool|"
    r"operator|lambda|unnamed|detail|gpu_kernel_impl\w*|Tensor\w+|[Aa]rray"
)
_MOST_HINTS = 3
_LONGEST_FUNCTION = 56
_CUT_FUNCTION = 48  # a longer one is cut to this, which leaves room for a hint


def short_names(names: Iterable[str]) -> dict[str, str]:
    """For each name a distinct short one: the function, then as many hints from its arguments as it takes."""
    by_function: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name in dict.fromkeys(names):
        signature = _demangled(name) if name.startswith("_Z") else name
        function, cut_words = _cut(_function(signature))
        by_function[function][name] = cut_words + _words(signature)
    short = {}
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for function, words_by_name in by_function.items():
        for name, hints in _hints(words_by_name, _MOST_HINTS).items():
            text = f"{function}<{', '.join(hints)}>" if hints else function
            short[name] = text
            while short[name] in taken:
                repeats[text] += 1
                short[name] = f"{text} #{repeats[text] + 1}"
            taken.add(short[name])
    return short


def _demangled(name: str) -> str:
    """A mangled name as `function<other identifiers>`. The C++ ABI writes each identifier after its length."""
    path: list[str] = []  # the namespaces and the function, which follow each other directly
    others: list[str] = []
    end = len("_ZN" if name.startswith("_ZN") else "_Z")
    while length := _MANGLED_LENGTH.search(name[end:]):
        start = end + length.end()
        end = start + int(length[0])
        if others or length.start() > 0:
            others.append(name[start:end])
        else:
            path.append(name[start:end])
    return f"{path[-1]}<{', '.join(others)}>" if path else name


def _function(name: str) -> str:
    """The name without return type, namespaces and arguments. A library's entry point gives way to what it runs."""
    if name.startswith(("Memcpy", "Memset")):
        return name
    plain = _NAMESPACE.sub("", _RETURN_TYPE.sub("", name))
    if wrapper := _WRAPPER.match(plain):
        return wrapper[1]
    return _ARGUMENTS.split(plain, maxsplit=1)[0].strip() or name


def _cut(function: str) -> tuple[str, list[str]]:
    """Cuts a long name at an underscore, and returns the words cut off too. Generated kernels list every parameter."""
    end = function.rfind("_", 1, _CUT_FUNCTION)
    if len(function) <= _LONGEST_FUNCTION or end < 0:
        return function, []
    return f"{function[:end]}…", function[end + 1 :].split("_")


def _words(name: str) -> list[str]:
    """The name's distinct words in order, except that those which say little come last."""
    words = _WORD.findall(_COMMON_NAMESPACE.sub("", name))
    return sorted(dict.fromkeys(words), key=lambda word: bool(_SAYS_LITTLE.fullmatch(word)))


def _hints(words_by_name: dict[str, list[str]], most: int) -> dict[str, list[str]]:
    """Each name's first word that not all have, then the same again among the names that still look alike."""
    if len(words_by_name) == 1 or not most:
        return {name: [] for name in words_by_name}
    shared = set.intersection(*map(set, words_by_name.values()))
    by_hint: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, words in words_by_name.items():
        hint = next((word for word in words if word not in shared), "")
        by_hint[hint][name] = words
    hints: dict[str, list[str]] = {}
    for first, alike in by_hint.items():
        if not first:
            hints |= {name: [] for name in alike}
        else:
            hints |= {name: [first, *more] for name, more in _hints(alike, most - 1).items()}
    return hints
