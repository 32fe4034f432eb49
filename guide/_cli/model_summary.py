"""How `guide model inspect` shows what a family says about a model."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from guide._cli.output import print_json, print_table, spell_size

if TYPE_CHECKING:
    from guide.tflite import ModelWriter

_MOST_LISTED = 12


def print_summary(description: Mapping[str, Any]) -> None:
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


def print_tensors(writer: "ModelWriter", subgraph: int, *, as_json: bool) -> None:
    tensors, operators = writer.tensors(subgraph), writer.operators(subgraph)
    if as_json:
        keys = ("index", "kind", "inputs", "outputs")
        steps = [{key: getattr(operator, key) for key in keys} for operator in operators]
        print_json({"tensors": list(map(asdict, tensors)), "operators": steps})
        return
    origins = {tensor.index: "constant" for tensor in tensors if tensor.is_constant}
    for operator in operators:
        call = f"{operator.kind}({', '.join(map(str, operator.inputs))})"
        origins |= dict.fromkeys(operator.outputs, call)
    print_table(
        ["index", "name", "dtype", "shape", "from"],
        [(t.index, t.name, t.dtype, list(t.shape), origins.get(t.index)) for t in tensors],
    )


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
