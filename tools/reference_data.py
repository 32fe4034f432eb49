"""Finds the real models and golden answers, which are other people's work and not in this tree."""

import os
from pathlib import Path

SETTING = "GUIDE_REFERENCE_DATA"


def reference_folder() -> Path:
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    return Path(os.environ.get(SETTING) or beside_checkout).resolve()
