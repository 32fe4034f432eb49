"""Labelled examples, from a table or from a folder of inputs."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from guide._tables import UnreadableFile
from guide._tables.labelled import LabelledTable, Reading, read_rows
from guide._tables.lines import read_lines
from guide._tables.opening import has_table_suffix
from guide._tables.several_labels import LabelCells
from guide._tables.table import FILE_NAMES, label_key, name_key

_TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml")
_TENSOR_SUFFIXES = (".npy", ".npz")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp")


@dataclass(frozen=True, slots=True)
class Example:
    content: str | Path
    """A text, or a file of tensors or of an image."""
    label: str
    """Empty for a text that has none."""
    other_labels: tuple[str, ...] = ()
    """These are right too."""

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label, *self.other_labels) if self.label else ()

    @property
    def is_image(self) -> bool:
        return isinstance(self.content, Path) and self.content.suffix.lower() in _IMAGE_SUFFIXES


def examples_in(table: LabelledTable) -> list[Example]:
    """Also those without a label, since the model decides whether they count."""
    return [Example(text, cell) for text, cell in table.pairs(keep_unlabelled=True)]


def read_labels(path: Path, encoding: str | None) -> list[str]:
    """One a line. Their order is all that ties them to anything, so none may be blank."""
    text = unicodedata.normalize("NFC", _read_text(path, encoding))
    labels = [line.strip() for line in text.split("\n")]
    if "" in labels:
        raise UnreadableFile(f"{path}, line {labels.index('') + 1}: It is blank. Add its label.")
    return labels


def read_folder(
    folder: Path, labels: Path | None, reading: Reading, *, ignored: Path | None = None
) -> list[Example]:
    """`labels` has one label a line in the order of the files' names, or is a table of both.

    Without such a file, each subfolder holds the inputs of the label that it is named after.
    """
    files = sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
    others = {path.resolve() for path in (labels, ignored) if path}
    inputs = _inputs_among([path for path in files if path.resolve() not in others])
    has_own_inputs = labels or (inputs and any(map(_is_named_labels, files)))
    if has_own_inputs or not (labelled := _by_subfolder(folder, reading)):
        labels = labels or _file_of_labels(folder, files)
        if not inputs:
            kinds = ", ".join(_TEXT_SUFFIXES + _TENSOR_SUFFIXES + _IMAGE_SUFFIXES)
            raise UnreadableFile(
                f"{folder} holds no inputs. Each must be a file of its own: {kinds}."
            )
        label_inputs = _by_name if has_table_suffix(labels) or reading.label_column else _by_order
        labelled = label_inputs(inputs, labels, reading)
    return [
        Example(
            _read_text(path, reading.encoding) if path.suffix.lower() in _TEXT_SUFFIXES else path,
            label,
        )
        for path, label in labelled
    ]


def relabelled(
    examples: Sequence[Example], cells: LabelCells, renamings: Mapping[str, str]
) -> list[Example]:
    """With each cell split into its labels, and those renamed. An empty name is no label."""
    names = {label_key(old): new for old, new in renamings.items()}

    def relabel(example: Example) -> Example:
        renamed = (names.get(label_key(old), old) for old in cells.labels_in(example.label))
        first, *others = list(filter(None, renamed)) or [""]
        return Example(example.content, first, tuple(others))

    return list(map(relabel, examples))


def _read_text(path: Path, encoding: str | None) -> str:
    return "\n".join(read_lines(path, encoding)).rstrip()


def _file_of_labels(folder: Path, files: Sequence[Path]) -> Path:
    found = [path for path in files if _is_named_labels(path)]
    if len(found) != 1:
        count = "several files" if found else "no file"
        raise UnreadableFile(
            f"{folder} has {count} of labels. Name one with --labels, or give each label a "
            "subfolder."
        )
    return found[0]


def _is_named_labels(path: Path) -> bool:
    return path.stem.lower() == "labels" and path.suffix.lower() not in _TENSOR_SUFFIXES


def _inputs_among(files: Sequence[Path]) -> list[Path]:
    """Those of one kind. Text beside tensors is a README, as is the odd one among images."""
    tensors, texts, images = (
        [path for path in files if path.suffix.lower() in suffixes and not _is_named_labels(path)]
        for suffixes in (_TENSOR_SUFFIXES, _TEXT_SUFFIXES, _IMAGE_SUFFIXES)
    )
    return tensors or max(texts, images, key=len)


def _by_subfolder(folder: Path, reading: Reading) -> list[tuple[Path, str]]:
    labels = {
        path: unicodedata.normalize("NFC", subfolder.name)
        for subfolder in sorted(folder.iterdir())
        for path in sorted(subfolder.rglob("*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    }
    inputs = _inputs_among(list(labels))
    if inputs and (others := sorted(labels.keys() - set(inputs))):
        reading.notify(f"Left out {len(others):,} files of other kinds, such as {others[0]}.")
    return [(path, labels[path]) for path in inputs]


def _by_order(inputs: Sequence[Path], path: Path, reading: Reading) -> list[tuple[Path, str]]:
    labels = read_labels(path, reading.encoding)
    if len(labels) != len(inputs):
        raise UnreadableFile(
            f"{path} has {len(labels):,} labels for {len(inputs):,} inputs. "
            "Give one a line, in the order of the files' names."
        )
    as_people_sort = sorted(inputs, key=_natural_order)
    for ours, theirs in zip(inputs, as_people_sort, strict=True):
        if ours != theirs:
            reading.notify(
                f"Sorted by name, {ours.name} comes before {theirs.name}. If the labels are in "
                "another order, give them as a CSV file with the columns file and label."
            )
            break
    return list(zip(inputs, labels, strict=True))


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold())


def _by_name(inputs: Sequence[Path], path: Path, reading: Reading) -> list[tuple[Path, str]]:
    known = {name_key(name): file for file in inputs for name in (file.stem, file.name)}
    known |= {file.name: file for file in inputs}
    labels: dict[Path, str] = {}
    pairs = (table := read_rows(path, reading, FILE_NAMES)).pairs()
    table.note_left_out()
    for number, (cell, label) in enumerate(pairs, 1):
        name = re.split(r"[/\\]", cell.strip())[-1]
        file = known.get(name) or known.get(name_key(name))
        if file is None:
            raise UnreadableFile(
                f"{path}: row {number} names no input in {inputs[0].parent}. Correct or remove it."
            )
        if labels.setdefault(file, label) != label:
            raise UnreadableFile(f"{path} gives {file.name} two labels. Keep one.")
    if unlabelled := len(inputs) - len(labels):
        reading.notify(f"Left out {unlabelled:,} of {len(inputs):,} inputs for lack of a label.")
    return sorted(labels.items())
