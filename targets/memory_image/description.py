"""What `guide model inspect` shows of a memory image."""

from collections import Counter

from targets.memory_image.executor import OUTPUTS, input_specs
from targets.memory_image.network import Network
from targets.memory_image.reader import Model
from targets.memory_image.task import FEATURES


def describe_model(model: Model) -> dict[str, object]:
    is_quantised = any(table.scales is not None for table in model.network.tables)
    description: dict[str, object] = {
        "kind": "text classifier" if FEATURES in model.parameters else "embedding network",
        **_describe_network(model.network),
        "quantisation": "uint8 tables, one scale per row" if is_quantised else "none",
    }
    if model.labels:
        description["labels"] = list(model.labels)
    if model.parameters:
        description["parameters"] = dict(sorted(model.parameters.items()))
    if len(model.networks) > 1:
        description["signatures"] = {
            name: _describe_network(network) for name, network in model.networks.items()
        }
    return description


def _describe_network(network: Network) -> dict[str, object]:
    layers = [*network.hidden, network.softmax]
    operators = Counter(
        EMBEDDING_SUM=len(network.slots),
        FULLY_CONNECTED=len(layers),
        RELU=len(network.hidden),
        SOFTMAX=1,
    )
    return {
        "inputs": [
            {"name": spec.name, "dtype": spec.dtype.name, "shape": list(spec.shape or ())}
            for spec in input_specs(network)
        ],
        "outputs": [
            {"name": name, "dtype": "float32", "shape": [-1, network.classes]} for name in OUTPUTS
        ],
        "operators": dict(operators),
        "tables": [[table.rows, table.width] for table in network.tables],
        "layers": [list(layer.weights.shape) for layer in layers],
    }
