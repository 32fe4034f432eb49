"""Commands that look inside a model, or make a new file from it: inspect, extract and pack."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from guide._cli import model_edits
from guide._cli.inputs import (
    AsJson,
    Encoding,
    InputFile,
    ModelPath,
    OutputFile,
    card_labels,
    read_settings,
    unpacked_model,
)
from guide._cli.output import check_output, print_json, print_table, say, spell_size
from guide._cli.parsing import Option
from guide._errors import EmptyOrInvalidInput, ModelFileNotValid
from guide._model_io import as_guide_errors, write_model
from guide._tables.lines import read_lines
from targets.errors import IncompleteModel

if TYPE_CHECKING:
    from guide._worker.reader import Reader

_REPORTED = ("kind", "inputs", "outputs", "labels")
_MOST_LISTED = 12

Output = Annotated[Path, OutputFile(help="The new file.")]


def inspect(
    path: ModelPath,
    as_json: AsJson = False,
    tensors: Annotated[
        bool, Option("--tensors", help="List a TFLite graph's tensors, to choose a cut.")
    ] = False,
    subgraph: Annotated[int, Option(min=0, help="Whose tensors to list.")] = 0,
) -> None:
    """Describe a model of any format. It is run only to choose among a folder's versions."""
    from guide._settings.toml_file import read_card

    if tensors:
        with _private_copy(path) as folder:
            graph = _reader().call(model_edits.list_graph, folder, path, subgraph, read=[folder])
        (print_json if as_json else _print_tensors)(graph)
        return
    with _private_copy(path) as folder:
        description = _reader().describe(folder, card_labels(folder))
        if "most_tokens" in description and (length := read_card(folder).max_tokens):
            description["most_tokens"] = length
    if as_json:
        print_json(description)
    else:
        _print_summary(description)


def extract(
    path: ModelPath,
    outputs: Annotated[list[str], Option(help="Tensors by name or index, as in A,B.")],
    output: Output,
    inputs: Annotated[
        list[str] | None, Option(help="The default is those of the model that are needed.")
    ] = None,
    subgraph: Annotated[
        int | None, Option(min=0, help="Cut this one, and keep only it and what it calls.")
    ] = None,
    shape_signatures: Annotated[
        bool, Option(help="Keep the marks on dimensions that can be resized.")
    ] = True,
) -> None:
    """Cut a TFLite graph, keeping only what the chosen outputs need."""
    check_output(output, path)
    _edit(model_edits.extract, path, output, inputs, outputs, subgraph, shape_signatures)


def pack(
    path: ModelPath,
    vocabulary: Annotated[
        Path, InputFile("--vocabulary", "--vocab", help="A WordPiece vocab.txt.")
    ],
    labels: Annotated[Path, InputFile(help="One per line, in the scores' order.")],
    output: Output,
    input_order: Annotated[
        str | None,
        Option(help="Such as ids,mask,segment_ids, if the inputs' names do not tell it."),
    ] = None,
    name: Annotated[str, Option(help="For the metadata.")] = "",
    description: Annotated[str, Option(help="For the metadata.")] = "",
    version: Annotated[str, Option(help="For the metadata.")] = "",
    author: Annotated[str, Option(help="For the metadata.")] = "",
    license: Annotated[str, Option("--license", help="For the metadata.")] = "",
    encoding: Encoding = None,
) -> None:
    """Make a bare BERT graph a text classifier, by adding a vocabulary, labels and metadata."""
    check_output(output, path, vocabulary, labels)
    # Other white space is a word piece in some vocabularies.
    pieces = [line.strip(" \t") for line in read_lines(vocabulary, encoding)]
    if "" in pieces:
        raise EmptyOrInvalidInput(
            f"{vocabulary}, line {pieces.index('') + 1} is empty, so the ids after it are in "
            "doubt. Delete the line, or if it stands for an id, write [unused] on it."
        )
    classes = list(filter(None, map(str.strip, read_lines(labels, encoding))))
    metadata = {"name": name, "description": description, "version": version}
    metadata |= {"author": author, "license": license}
    _edit(model_edits.pack, path, output, pieces, classes, input_order, metadata)


def _edit(edit: Callable[..., object], path: Path, output: Path, *arguments: object) -> None:
    with _private_copy(path) as folder:
        graph, described = _reader().make(edit, folder, path, *arguments, read=[folder])
    write_model(output, graph)
    say(f"Wrote {output} ({spell_size(len(graph))}).")
    _print_summary({key: each for key, each in described.items() if key in _REPORTED})


def _reader() -> "Reader":
    from guide._worker.reader import Reader

    return Reader(read_settings().defaults)


@contextmanager
def _private_copy(path: Path) -> Iterator[Path]:
    """A folder with the model's files. What the block finds wrong with them is told of `path`."""
    with as_guide_errors(path):
        try:
            with unpacked_model(path) as folder:
                yield folder
        except IncompleteModel as error:
            advice = "" if path.is_dir() else " If that lies beside this file, give their folder."
            raise ModelFileNotValid(f"{path}: {str(error).rstrip('.')}.{advice}") from None


def _print_summary(description: Mapping[str, Any]) -> None:
    """Keys that mean nothing here are shown too, so that a family can add its own."""
    rows = []
    for key, value in description.items():
        if key in ("inputs", "outputs"):
            rows += [(key.removesuffix("s"), _spell_tensor(tensor)) for tensor in value]
        elif key == "signatures" and isinstance(value, Mapping):
            rows += [("signature", _spell_signature(*named)) for named in value.items()]
        elif text := spell_size(value) if key == "size" else _spell(value):
            rows.append((key.replace("_", " "), text))
    print_table(["", ""], rows)


def _print_tensors(graph: Mapping[str, Any]) -> None:
    origins = {tensor["index"]: "constant" for tensor in graph["tensors"] if tensor["is_constant"]}
    for operator in graph["operators"]:
        call = f"{operator['kind']}({', '.join(map(str, operator['inputs']))})"
        origins |= dict.fromkeys(operator["outputs"], call)
    keys = ["index", "name", "dtype", "shape"]
    rows = [[*map(tensor.get, keys), origins.get(tensor["index"])] for tensor in graph["tensors"]]
    print_table([*keys, "from"], rows)


def _spell_tensor(tensor: Mapping[str, Any]) -> str:
    rest = dict(tensor)
    name, dtype, shape = (rest.pop(key, None) for key in ("name", "dtype", "shape"))
    form = f"{name or 'unnamed'}: {dtype} {'of any shape' if shape is None else shape}"
    return f"{form} ({extra})" if (extra := _spell(rest)) else form


def _spell_signature(name: str, signature: Mapping[str, Any]) -> str:
    inputs, outputs = (
        ", ".join(tensor["name"] for tensor in signature[key]) for key in ("inputs", "outputs")
    )
    return f"{name}({inputs}) -> {outputs}"


def _spell(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {text}" for key, each in value.items() if (text := _spell(each)))
    if isinstance(value, list | tuple):
        listed = ", ".join(map(_spell_item, value[:_MOST_LISTED]))
        return f"{listed}, ... ({len(value):,} in all)" if len(value) > _MOST_LISTED else listed
    return "" if value is None else str(value)


def _spell_item(item: object) -> str:
    return f"[{_spell(item)}]" if isinstance(item, Mapping | list | tuple) else _spell(item)
