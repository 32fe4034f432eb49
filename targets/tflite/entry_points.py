"""Runs a TFLite file's main graph, or one of its signatures, on callers' tensors."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from targets.errors import InvalidInput
from targets.runtimes.litert.kernels import Kernels
from targets.runtimes.litert.session import RUNTIME_ERRORS, Session, TensorSpec
from targets.tensors import InputSpec, Tensor, match_inputs
from targets.tflite.format.structure import Structure


class _LostOutput(ValueError):
    def __init__(self) -> None:
        super().__init__("it ran, but left an output without a value")


class EntryPoints:
    """Each is named by its signature's key. None is the main graph."""

    def __init__(self, model: Path, kernels: Kernels) -> None:
        self._model, self._kernels = model, kernels
        self._signatures = {each.key: each for each in Structure(model).signatures()}
        self._sessions: dict[str | None, Session] = {}

    @property
    def signatures(self) -> list[str]:
        return list(self._signatures)

    def inputs(self, signature: str | None) -> list[InputSpec]:
        specs = self._session(signature).inputs
        return [
            InputSpec(name, spec.dtype, spec.signature)
            for name, spec in zip(_distinct_names(specs, "input"), specs, strict=True)
        ]

    def answer(self, inputs: Sequence[Tensor], signature: str | None) -> list[Tensor]:
        """Check a caller's tensors, and run on them. Raises InvalidInput."""
        if signature is not None and signature not in self._signatures:
            known = ", ".join(self._signatures) or "none, so leave it out"
            raise InvalidInput(f"There is no signature {signature[:100]!r}. The model has {known}.")
        specs = self.inputs(signature)
        aliases = self._aliases(specs) if signature is None else {}
        named = [replace(each, name=aliases.get(each.name or "", each.name)) for each in inputs]
        matched = match_inputs(named, specs)
        for tensor, spec in zip(matched, specs, strict=True):
            if not tensor.array.size and 0 not in (spec.shape or ()):
                raise InvalidInput(f"The input {spec.name} is empty. The model takes {spec}.")

        try:
            return self.run(matched, signature)
        except RUNTIME_ERRORS as error:
            failure = error
        # A delegate may accept a graph and then fail on some of its shapes.
        if self._kernels.delegate != "none":
            try:
                plain = Session(self._model, Kernels("none", self._kernels.num_threads), signature)
                return _outputs(plain, matched)
            except RUNTIME_ERRORS as error:
                failure = error
        if isinstance(failure, _LostOutput):
            raise InvalidInput(
                "The model ran on these inputs, but LiteRT left an output without a value, as it "
                "does for a string that a loop only passes on. Keep the other outputs, with "
                "`guide model extract`."
            )
        raise InvalidInput(
            f"The model{_failed_operator(failure)} cannot take these inputs. Check that their "
            f"sizes suit each other and that ids are in range. It takes "
            f"{', '.join(map(str, specs))}."
        )

    def run(self, inputs: Sequence[Tensor], signature: str | None) -> list[Tensor]:
        """Run on tensors in the order of `inputs()`. Raises one of RUNTIME_ERRORS."""
        session = self._session(signature)
        del self._sessions[signature]  # One that has failed cannot be relied on.
        outputs = _outputs(session, inputs)
        self._sessions[signature] = session
        return outputs

    def _session(self, signature: str | None) -> Session:
        if signature not in self._sessions:
            self._sessions[signature] = Session(self._model, self._kernels, signature)
        return self._sessions[signature]

    def _aliases(self, specs: Sequence[InputSpec]) -> dict[str, str]:
        """The main graph's inputs also answer to their shorter names in its signature."""
        tensors = self._session(None).inputs
        names = {tensor.index: spec.name for tensor, spec in zip(tensors, specs, strict=True)}
        return {
            alias: names[index]
            for signature in self._signatures.values()
            for alias, index in signature.inputs.items()
            if signature.subgraph == 0 and index in names and alias not in names.values()
        }


def _outputs(session: Session, inputs: Sequence[Tensor]) -> list[Tensor]:
    session.run([tensor.array for tensor in inputs])
    try:
        arrays = session.read_all()
    except ValueError:
        raise _LostOutput from None
    return list(map(Tensor, arrays, _distinct_names(session.outputs, "output")))


def _distinct_names(specs: Sequence[TensorSpec], stem: str) -> list[str]:
    names = [spec.name for spec in specs]
    return [
        name if name and names.count(name) == 1 else f"{name or stem}_{position}"
        for position, name in enumerate(names)
    ]


def _failed_operator(error: Exception) -> str:
    """The rest of LiteRT's message may quote an input."""
    found = re.search(r"Node number \d+ \((\w+)\)", str(error))
    return f"'s {found[1]} operator" if found else ""
