"""What the tests of Paddle's models share."""

from pathlib import Path

import pytest

from models.paddle_exports import exported, has_paddle_2

needs_paddle_2 = pytest.mark.skipif(
    not has_paddle_2(), reason="Paddle 2 needs Python 3.12 or older"
)
GENERATIONS = [pytest.param(2, marks=needs_paddle_2, id="legacy"), pytest.param(3, id="pir")]


def case_folders(major: int) -> list[Path]:
    """One for each case in paddle_cases.py."""
    return sorted(exported(Path(__file__).with_name("paddle_cases.py"), major).iterdir())


def graph_in(folder: Path) -> Path:
    return next(path for path in folder.iterdir() if path.suffix in (".json", ".pdmodel"))
