"""Keys and passwords that programs write among their settings. They are never shown or exported."""

import re

HIDDEN = "(hidden)"
_NAME = (
    r"(?i:(?:api|access|secret|wandb|hf)[_-]?keys?|secret|password|(?:hf|hub|auth|access|api)[_-]token|authorization)"
)
_QUOTE = r"""\\?["']"""
_ASSIGNED = rf"{_NAME}(?:{_QUOTE})? ?(?:[:=]|\.{{3,}}) *"
# They suit both RE2 and Python's `re`. Each has one group: what stands before the value.
_FORMS = (
    rf"({_ASSIGNED}\[)[^\]]+",  # a list
    rf"""({_ASSIGNED}{_QUOTE})[^"'\\]+""",
    rf"({_ASSIGNED}|--[\w-]{{0,20}}{_NAME} )(?:Bearer )?[\w.-]{{8,}}",
    r"\b(hf_|sk-)[A-Za-z0-9][A-Za-z0-9-]{29,}",  # known by its own beginning
)
SECRET = "|".join(_FORMS)
WITHOUT_THE_VALUE = rf"\1\2\3\4{HIDDEN}"

_SECRET = re.compile(SECRET)
_SECRETS_NAME = re.compile(rf"(?:{_NAME}|^token)$")


def without_secrets(text: str) -> str:
    return _SECRET.sub(WITHOUT_THE_VALUE, text)


def is_secret(name: str) -> bool:
    return bool(_SECRETS_NAME.search(name))
