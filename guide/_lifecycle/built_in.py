"""The built-in model, which serves from the package itself while the cache cannot take a copy."""

from guide._lifecycle.damage import ModelFiles
from guide._paths import BUILT_IN_MODELS
from guide._worker.opening import ExecutorInfo
from model_cache.checksums import sums_in
from model_cache.chrome import ModelInfo
from model_cache.errors import SnapshotLost
from model_cache.intake import SnapshotInfo, digest_of
from model_cache.snapshot_copy import SnapshotCopy
from model_cache.store import OpenSnapshot

# Known in advance, so that a model nobody asks for never costs a worker.
PROFILE = ExecutorInfo(executor="EmbeddingNetworkExecutor", tasks=("classify", "run"))


def read_in_place() -> SnapshotInfo:
    """Blocks."""
    digest = digest_of(sums_in(BUILT_IN_MODELS))
    return SnapshotInfo(digest, ModelInfo(), signers=(), has_card=False, may_grow=False)


def open_in_place(digest: str) -> ModelFiles:
    """Blocks. Raises SnapshotLost for the model of another release."""
    installed = SnapshotCopy(BUILT_IN_MODELS, digest)
    if not installed.is_intact():
        raise SnapshotLost(digest)
    return ModelFiles(OpenSnapshot(installed.folder, None, installed.is_intact))
