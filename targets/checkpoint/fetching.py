"""Which of a Hugging Face repository's files to download, and in what order."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from targets.checkpoint import files, layout
from targets.checkpoint.architectures import read_architecture
from targets.checkpoint.files import CONFIG, MODULE_WEIGHTS, MODULES, SHARD_INDEX, Settings
from targets.errors import InvalidModel


def fetch_needed(names: Collection[str], fetch: Callable[[str], Path]) -> None:
    """Fetch what serves, into one folder. Raises InvalidModel.

    Settings come first, so that a model that cannot serve costs no large download.
    """
    names = set(filter(files.is_inside, names))

    def fetch_any(*wanted: str) -> dict[str, Path]:
        return {name: fetch(name) for name in wanted if name in names}

    config = fetch_any(CONFIG).get(CONFIG)
    weights = layout.choose_weights(names, config)
    is_export = bool(weights and weights.endswith(".onnx"))
    if MODULES not in names and not is_export:
        # Then sentence-transformers ignores them, and a delivery would wait.
        names -= set(files.ENCODER_SETTINGS)
    modules = fetch_any(*files.OPTIONAL_SETTINGS, "guide.toml").get(MODULES)
    module_weights = fetch_modules(modules, names, fetch) if modules else []

    if not weights:
        raise InvalidModel(
            "it has no safetensors or ONNX weights. Download the model's file, and add that."
        )
    is_vit = config is not None and layout.is_vit(config)
    if is_export or is_vit:
        fetch_any(files.IMAGE_SETTINGS, files.PROCESSOR_SETTINGS)
    if config and is_vit and not is_export:
        from targets.checkpoint.images.loading import VitSetup

        layout.refuse_unread(weights, names)
        if not layout.processor_folder(config.parent, names):
            raise InvalidModel(f"it has no {files.IMAGE_SETTINGS}. Use a model that has one.")
        VitSetup(config.parent)
    elif not is_export:
        layout.refuse_unread(weights, names)
        _refuse_by_settings(config)
        if not files.tokenizer_files(names):
            raise InvalidModel(f"it has no {files.A_TOKENIZER}")

    fetch_any(*files.tokenizer_files(names))
    for name in module_weights:
        fetch(name)
    main = fetch(weights)
    if weights == SHARD_INDEX:
        rest = list(filter(files.is_inside, files.shard_names(main)))
    else:  # Where exporters put external data: model.onnx_data, model.onnx.data.
        rest = sorted(n for n in names if n.startswith((f"{weights}_data", f"{weights}.data")))
    for name in rest:
        fetch(name)


def fetch_modules(
    modules: Path, names: set[str], fetch: Callable[[str], Path], first: str = "Transformer"
) -> list[str]:
    """Fetch their settings, and check them. Returns the names of their weights."""
    from targets.checkpoint.modules import WITH_WEIGHTS, Modules

    weights = []
    for kind, folder in dict.fromkeys(files.modules(modules)):
        config = f"{folder}/{CONFIG}"
        if files.is_inside(config) and (config in names or kind in ("Pooling", *WITH_WEIGHTS)):
            fetch(config)
        if kind in WITH_WEIGHTS:
            inside = [name.removeprefix(f"{folder}/") for name in names if name.startswith(folder)]
            files.refuse_pickled_module(folder, inside)
            weights.append(f"{folder}/{MODULE_WEIGHTS}")
    Modules(modules.parent, first)
    return weights


def _refuse_by_settings(config_file: Path | None) -> None:
    from targets.checkpoint.heads import suitable_heads, unsuitable
    from targets.checkpoint.text_setup import TextSetup

    if not config_file:
        raise InvalidModel(f"it has no {CONFIG}. Use a model that transformers can load.")
    config = Settings.read(config_file)
    setup = TextSetup(config_file.parent, config, read_architecture(config).most_tokens)
    if not suitable_heads(setup):
        raise unsuitable(setup)


def essential_files(folder: Path) -> set[str]:
    """Given some of a repository's files, those that it should be taken to have, if in doubt.

    A model would serve without any of them, and most likely with other answers.
    """
    names = files.names_in(folder)
    essential = {CONFIG, files.TOKENIZER_SETTINGS, MODULES}
    with suppress(InvalidModel):
        classes = Settings.optional(folder / CONFIG).texts("architectures")
        if any(
            name.endswith(("ForSequenceClassification", "ForTokenClassification"))
            for name in classes
        ):
            essential.remove(MODULES)
    if layout.is_vit(folder / CONFIG) or files.IMAGE_SETTINGS in names:
        essential = {CONFIG, files.IMAGE_SETTINGS}
    elif not files.tokenizer_files(names):
        essential.add("tokenizer.json")
    if not layout.choose_weights(names, folder / CONFIG):
        essential.add(layout.SAFETENSORS[0])
    return essential
