"""The files beside a Topics model. Every classifier's load imports this, so it parses nothing."""

import os
from pathlib import Path

from targets.held_file import HeldFile

MODEL_INFO = "model-info.pb"
OVERRIDE_LIST = "override_list.pb.gz"


class TopicsFiles:
    """Each is optional. One that is there but cannot be opened raises OSError."""

    def __init__(self, folder: Path) -> None:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in entries if not entry.is_dir())
        self.model_info = HeldFile(folder / MODEL_INFO) if MODEL_INFO in names else None
        self.overrides = HeldFile(folder / OVERRIDE_LIST) if OVERRIDE_LIST in names else None
        self.taxonomies = [HeldFile(folder / name) for name in names if "taxonomy" in name.lower()]
