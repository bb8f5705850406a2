import pytest

from parsers import load
from parsers.core.secrets import without_secrets
from parsers.core.tables.excerpt import excerpt


@pytest.mark.parametrize(
    "text",
    [
        "{'api_key': ['hush1', 'hush2'], 'port': 1}",
        '{"api_key": "hush"}',
        "serve --api-key hush12345 --port 1",
        "api_key: hush12345",
        "header=['Authorization=Bearer hush12345']",
        "wandb_api_key ........ hush12345",
        "token=hf_" + "hush" * 9,
    ],
)
def test_a_key_is_hidden_in_an_error_and_in_the_log_viewer(write, text):
    path = write(f'Traceback (most recent call last):\n  File "t.py", line 1, in f\nValueError: {text}\n')
    workspace = load(path)
    for shown in (workspace.table("overview.findings"), excerpt(workspace.data("training"), str(path), 1)):
        assert "(hidden)" in shown.to_csv()
        assert "hush" not in shown.to_csv()


@pytest.mark.parametrize("text", ["api_key=None", "pad_token: endoftext", "Authorization required", "hf_dataset_name"])
def test_other_text_stays(text):
    assert without_secrets(text) == text
