"""Keys and passwords that programs write among their settings. They are never shown or exported."""

import re

HIDDEN = "(hidden)"
_NAME = r"(?i:api[_-]?key|access[_-]key|secret(?:[_-]key)?|password|(?:hf|hub|auth|access)[_-]token|authorization)"
# Both RE2 and Python's `re`. The first group is what stands before the value.
SECRET = rf"""({_NAME}\\?["']?\s*[:= ]\s*(?:\[?\\?["']))[^"'\\]+|({_NAME}=)[\w.-]{{8,}}"""
WITHOUT_THE_VALUE = rf"\1\2{HIDDEN}"

_SECRET = re.compile(SECRET)
_SECRETS_NAME = re.compile(rf"{_NAME}$")


def without_secrets(text: str) -> str:
    return _SECRET.sub(WITHOUT_THE_VALUE, text)


def is_secret(name: str) -> bool:
    return bool(_SECRETS_NAME.search(name))
