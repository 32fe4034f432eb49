"""Where a command's texts come from: its arguments, a file, or standard input."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from guide._cli.options import Encoding, HasHeader
from guide._cli.output import progress_bar, say
from guide._cli.parameters import Argument, Option, UsageError
from guide._cli.tally import Tally
from guide._tables.table import Row, Table
from guide._tables.texts import Entry, Texts, open_texts

Batches = Iterable[list[Entry]]


@dataclass(frozen=True)
class TextSource:
    noun: ClassVar[str] = "text"

    texts: Annotated[
        list[str] | None, Argument(help="Without any, they come from --file or standard input.")
    ] = None
    file: Annotated[
        Path | None,
        Option(
            "--file",
            "-f",
            exists=True,
            dir_okay=False,
            allow_dash=True,
            help="One text per line, or a table: CSV, TSV or JSON Lines.",
        ),
    ] = None
    column: Annotated[
        str | None,
        Option("--column", "-c", help="The table's column of texts: a name, or a number from 1."),
    ] = None
    has_header: HasHeader = None
    encoding: Encoding = None

    def __post_init__(self) -> None:
        if self.texts and (self.file or self.column):
            option = "--file" if self.file else "--column"
            raise UsageError(f"give {self.noun}s or {option}, not both.")

    def new_tally(self) -> Tally:
        return Tally(self.noun, is_from_file=not self.texts)

    @contextmanager
    def opened(self, activity: str) -> Iterator[tuple[Table | None, Batches]]:
        """The table, if it is one, and the texts. `activity` is the progress bar's title."""
        if self.texts:
            numbered = enumerate(self.texts, 1)
            yield None, [[Entry(text, Row(number, [text])) for number, text in numbered]]
            return
        with open_texts(self.file, self.column, self.encoding, self.has_header) as texts:
            for note in texts.table.notes if texts.table else ():
                say(note)
            # Closed before any error is shown, or the bar would be drawn over it.
            with closing(self._with_progress(texts, activity)) as batches:
                yield texts.table, batches

    def _with_progress(self, texts: Texts, activity: str) -> Generator[list[Entry], None, None]:
        if texts.reader.is_typed:
            say(f"Type one {self.noun} per line. Ctrl-D ends.")
        with progress_bar(activity, texts.reader.size) as show_progress:
            for batch in texts.batches():
                yield batch
                show_progress(texts.reader.bytes_read)
