"""The models that ship in the package, which serve until something else is delivered."""

from pathlib import Path

import guide
from guide._lifecycle.versions import Profile

FOLDER = Path(guide.__file__).with_name("_builtin")

# Known in advance, so that a model nobody asks for never costs a worker.
PROFILE = Profile(executor="EmbeddingNetworkExecutor", tasks=("classify", "run"))
