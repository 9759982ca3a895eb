"""The manual's examples."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
MANUAL = "".join((ROOT / "docs" / page).read_text() for page in ("python.md", "numba.md"))


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", MANUAL, re.S))
def test_the_manuals_examples_print_what_they_say(run_python, example):
    said = re.findall(r"print\(.*\)  # (.*)", example)
    assert said and run_python(example, DEV="CPU", CC="clang-22", CACHELEVEL="0").splitlines() == said
