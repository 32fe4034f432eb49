"""`guide model export`."""

from pathlib import Path
from typing import Annotated

from guide._cli.output import say, spell_size
from guide._cli.output_file import check_output
from guide._cli.parameters import Argument, Option, UsageError
from guide._cli.sources import local_copy


def export(
    checkpoint: Annotated[
        str, Argument(help="A Hugging Face classifier's folder, or hf:owner/name.")
    ],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="A .tflite file.")],
    max_tokens: Annotated[
        int | None,
        Option(min=3, help="Cut texts sooner than the model does. MediaPipe pads to this."),
    ] = None,
) -> None:
    """Write a BERT checkpoint as one TFLite classifier, which MediaPipe also loads."""
    from guide._model_io import as_guide_errors, write_model
    from guide._settings.card import read_card
    from guide._settings.toml_file import TomlError
    from targets import families
    from targets.checkpoint import layout
    from targets.checkpoint.export import export_classifier
    from targets.errors import InvalidModel

    if output.exists() and output.suffix != ".tflite":
        raise UsageError(f"{output} would be replaced. Give a name ending in .tflite.")
    check_output(output)
    with local_copy(checkpoint) as path, as_guide_errors(checkpoint):
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
        main_file = families.identify(path)[0] if path.is_dir() else path
        if not layout.first_match([main_file.name], layout.SAFETENSORS + layout.UNREAD):
            raise InvalidModel("only a checkpoint in safetensors can be exported. Give its folder.")
        try:
            labels = read_card(main_file.parent).labels
        except TomlError as error:
            raise InvalidModel(str(error)) from None
        model = export_classifier(main_file, labels, max_tokens)
    write_model(output, model)
    say(f"Wrote {output} ({spell_size(len(model))}).")
