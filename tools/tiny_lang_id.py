"""Writes a network in the FlatBuffers form of Android 10's `lang_id.model`."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

from targets.flatbuffer import FlatbufferTable
from targets.memory_image.flatbuffer_model import checksum
from targets.memory_image.model_file import NETWORK_INPUT
from targets.memory_image.network import EmbeddingTable, Floats, Network

Fields = dict[int, Any]
"""A table by slot. Values are 32-bit numbers, strings, arrays, tables or lists of tables."""

NGRAMS = "continuous-bag-of-ngrams(include_terminators=true,id_dim={},size={})"
SCRIPTS = "continuous-bag-of-relevant-scripts(script_detector_name={},num_supported_scripts={})"


def network_fields(network: Network) -> Fields:
    """The hidden layers' weights are cut to bfloat16."""
    chunks = zip(map(_table, network.tables), network.features_per_table, strict=True)
    layers = [{0: _halves(each.weights), 1: _floats(each.bias[:, None])} for each in network.hidden]
    last = {0: _floats(network.softmax.weights), 1: _floats(network.softmax.bias[:, None])}
    return {0: [dict(enumerate(chunk)) for chunk in chunks], 1: [*layers, last]}


def lang_id_model(network: Fields, parameters: Mapping[str, str], has_crc: bool = True) -> bytes:
    data = np.frombuffer(_finish(network, b"NS00"), np.uint8)
    model: Fields = {
        0: [dict(enumerate(pair)) for pair in parameters.items()],
        1: [{0: NETWORK_INPUT, 1: "flatbuffer", 2: "EmbeddingNetwork", 3: data}],
    }
    if has_crc:
        model[2] = checksum(FlatbufferTable.root(_finish(model, b"SM00")))
    return _finish(model, b"SM00")


def _table(table: EmbeddingTable) -> Fields:
    if table.scales is None:
        return _floats(table.values.astype(np.float32))
    return {0: table.rows, 1: table.width, 2: table.per_byte, 4: table.values, 5: table.scales}


def _floats(values: Floats) -> Fields:
    return {0: len(values), 1: values.shape[1], 3: values}


def _halves(values: Floats) -> Fields:
    halves = (values.view(np.uint32) >> 16).astype("<u2")
    return {0: len(values), 1: values.shape[1], 2: 3, 4: halves.view(np.uint8)}


def _finish(root: Fields, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, root), file_identifier=identifier)
    return bytes(builder.Output())


def _write(builder: Any, value: Any) -> Any:
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value.ravel())
    if isinstance(value, list):
        items = [_write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    children = {
        slot: _write(builder, each) for slot, each in value.items() if type(each) is not int
    }
    builder.StartObject(max(value) + 1)
    for slot, each in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            builder.PrependUint32Slot(slot, each, 0)
    return builder.EndObject()
