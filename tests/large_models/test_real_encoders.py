"""The real MPNet, ModernBERT and DeBERTa give the answers of transformers."""

import pytest

from targets.executor import LoadOptions
from targets.families import load
from tests.support.checkpoints import real_model
from tests.support.encoders import RECORDED, assert_close, assert_recorded
from tools.bench.processes import peak_mb, tree
from tools.record_encoders import (
    EVERY_NTH_DIMENSION,
    LONGEST_TEXT,
    MODERNBERT,
    REAL_MODELS,
)


@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_encoder_matches_transformers(tmp_path, name):
    task, recorded = REAL_MODELS[name], RECORDED[name]
    with real_model(name, recorded["revision"]) as folder:
        executor = load(folder, LoadOptions(prepared_folder=tmp_path, num_threads=1))
        assert_recorded(executor, task, recorded, EVERY_NTH_DIMENSION if task == "embed" else 1)


@pytest.mark.timeout(600)
def test_modernbert_reads_8192_tokens_with_default_settings_in_under_2_gb(home):
    recorded = RECORDED[MODERNBERT]
    with real_model(MODERNBERT, recorded["revision"]) as folder:
        client = home.start().client
        client.add("long", folder)
    (vector,) = client.embed("long", [LONGEST_TEXT]).embeddings
    assert_close(vector[::EVERY_NTH_DIMENSION], recorded["longest"])
    assert sum(peak_mb(process.pid) for process in tree(home.pid)) < 2000
