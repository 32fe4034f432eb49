"""The models that ship in the package, which serve until something else is delivered."""

from pathlib import Path

from guide._lifecycle.versions import ExecutorInfo

FOLDER = Path(__file__).parents[1] / "_builtin"

# Known in advance, so that a model nobody asks for never costs a worker.
PROFILE = ExecutorInfo(executor="EmbeddingNetworkExecutor", tasks=("classify", "run"))
