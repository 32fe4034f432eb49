import tempfile
from pathlib import Path

import pytest

from targets.executor import LoadOptions
from targets.families import load


@pytest.fixture
def serve(tmp_path):
    """Loads a model from its bytes. With `tuned`, on the tuned path."""

    def serve(model, tuned=False, **options):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        (folder / "model.tflite").write_bytes(model)
        if tuned:
            options["prepared_folder"] = folder.with_suffix(".prepared")
        return load(folder, LoadOptions(**options))

    return serve
