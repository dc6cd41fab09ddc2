"""Where the checkout and the optional public sample data are."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def shared_data(name):
    """A public sample file. The samples belong to others, so they sit beside the checkout and not in it."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public sample {name} is not in ../shared/data")
    return path
