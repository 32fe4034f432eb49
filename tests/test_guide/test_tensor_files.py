import json

import numpy as np
import pytest

from guide import EmptyOrInvalidInput
from guide._results import RunResult
from guide._tensor_files import as_json, read_inputs, write_outputs
from targets.tensors import InputSpec

SPECS = [InputSpec("x", np.dtype("float32"), (-1,)), InputSpec("ids", np.dtype("uint8"), (-1,))]


@pytest.fixture
def read(tmp_path):
    def read(content, prefix=""):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        tensors = read_inputs([f"{prefix}{path}"], lambda: SPECS)
        return [(each.name, each.array.dtype.name, each.array.tolist()) for each in tensors]

    return read


def result(**outputs):
    return RunResult(version="1", digest="", outputs=outputs, lod={})


def test_json_takes_the_models_types(read):
    assert read("[1, 2]") == [(None, "float32", [1, 2])]
    assert read("[1.0]", "ids=") == [("ids", "uint8", [1])]
    assert read('{"ids": [3], "x": [4]}') == [("ids", "uint8", [3]), ("x", "float32", [4])]
    assert read('{"values": [1], "dtype": "int16"}') == [(None, "int16", [1])]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(read, encoding):
    assert read("[1,\r\n2]\r\n".encode(encoding)) == [(None, "float32", [1, 2])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not .npy, .npz or JSON"),
        ("[[1], [2, 3]]", "different lengths"),
        ('[1, "n/a"]', "text where float32 is expected"),
        ("[null]", "holds null"),
        ('{"ids": [256]}', "uint8 cannot hold"),
        ('{"ids": [1.5]}', "uint8 cannot hold"),
        ('{"x": [1e300]}', "float32 cannot hold"),
        ('{"values": [1], "dtype": "real"}', "unknown dtype"),
        ('{"values": [1], "dtype": "i4,i4"}', "unknown dtype"),
        (b"\x93NUMPY\x01\x00\x04\x00{(((", "damaged"),
        ('{"values": [1], "lod": [0, 1]}', "lod that is not lists"),
        (b"\x93NUMPY\x01", "cut short"),
        (b"PK\x03\x04", "cut short"),
    ],
)
def test_unreadable_file_is_named_with_the_cause(read, content, cause):
    with pytest.raises(EmptyOrInvalidInput, match=f"input .*{cause}"):
        read(content)


@pytest.mark.parametrize("suffix", [".npz", ".json", ".NPY"])
def test_what_is_written_can_be_read(read, tmp_path, suffix):
    path, x = tmp_path / f"out{suffix}", np.float32([0.1, 3e-12])
    write_outputs(result(x=x), path)
    assert read(path.read_bytes(), "x=") == [("x", "float32", x.tolist())]


def test_unnamed_members_go_by_position(read, tmp_path):
    np.savez(tmp_path / "both.npz", np.int8([1]), np.int8([2]))
    assert read((tmp_path / "both.npz").read_bytes()) == [(None, "int8", [1]), (None, "int8", [2])]


def test_printed_json_is_strict_and_short():
    outputs = result(a=np.float32([0.1, np.nan]), b=np.array([b"hi"]), c=np.float32(2).reshape(()))
    assert json.loads(as_json(outputs)) == {"a": [0.1, None], "b": ["hi"], "c": 2}


def test_an_output_keeps_its_link_and_its_mode(tmp_path):
    (real := tmp_path / "real.json").touch(0o600)
    (link := tmp_path / "link.json").symlink_to(real)
    write_outputs(result(x=np.int8([1])), link)
    assert (json.loads(real.read_text()), real.stat().st_mode & 0o777) == ({"x": [1]}, 0o600)
