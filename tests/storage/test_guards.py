"""Whichever way Zarr reads, a lost chunk is an error and a write does not depend on what was there."""

import json
from functools import partial

import numpy as np
import pytest
import zarr
from zarr.core import codec_pipeline

import veduta
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.storage.files import places
from veduta.storage.files.chunks import ChunkFile
from veduta.storage.schema import Variable

SHARDED, PLAIN = schema.CELLS.of("hog"), Variable("plain", ("row", "column"), "uint8", "One chunk")
VALUES = np.arange(40_000 * 4).reshape(-1, 4) % 100 + 1


@pytest.fixture(params=[name for name in vars(codec_pipeline) if name.endswith("edCodecPipeline")])
def group(request, tmp_path):
    with zarr.config.set({"codec_pipeline.path": f"{codec_pipeline.__name__}.{request.param}"}):
        Group(str(tmp_path), "").update(format="test")
        yield Group(str(tmp_path), "g")


@pytest.mark.parametrize("rows", [slice(None), slice(5, 9), slice(-3, None), ...])
@pytest.mark.parametrize("variable", [SHARDED, PLAIN], ids=["sharded", "plain"])
def test_a_lost_chunk_is_an_error(group, tmp_path, variable, rows):
    group.add(variable, VALUES)
    assert (group.read(variable, rows) == VALUES[rows]).all()
    for lose in (lambda file: file.write_bytes(b""), lambda file: file.unlink()):
        lose(tmp_path / "g" / variable.name / "c/0/0")
        with pytest.raises(veduta.StoreError, match="missing or empty"):
            group.read(variable, rows)


def test_a_file_that_is_lost_after_its_index_was_read_is_an_error(group, tmp_path, monkeypatch):
    group.add(SHARDED, VALUES)
    get, file = zarr.storage._local._get, tmp_path / "g/hog/c/0/0"

    def get_and_lose(path, *rest):
        value = get(path, *rest)
        if path == file:
            file.unlink()
        return value

    monkeypatch.setattr(zarr.storage._local, "_get", get_and_lose)
    with pytest.raises(veduta.StoreError, match="missing or empty"):
        group.read(SHARDED, np.arange(5, 9))


@pytest.mark.parametrize("variable", [SHARDED, PLAIN], ids=["sharded", "plain"])
def test_a_damaged_chunk_is_replaced_without_being_read(group, tmp_path, variable):
    group.add(variable, VALUES)
    (tmp_path / "g" / variable.name / "c/0/0").write_bytes(b"damage")
    group.add(variable, 0 * VALUES)
    assert not group.read(variable).any()


@pytest.mark.parametrize("variable", [SHARDED, PLAIN], ids=["sharded", "plain"])
def test_the_direct_read_gives_what_zarr_gives(group, tmp_path, variable):
    group.add(variable, VALUES)
    folder = tmp_path / "g" / variable.name
    file, array = group.layout(variable), zarr.open_array(folder)
    fetch = partial(places.read, str(folder), variable.file)
    for ends in [(0, 0), (16383, 16385), (16384, 32768), (39_999, 50_000), (9, 5), (3, 20_000, 7)]:
        assert np.array_equal(file.read(fetch, slice(*ends)), VALUES[slice(*ends)])
    assert np.array_equal(file.read(fetch, slice(None)), array[:])


def test_one_changed_bit_is_noticed(group, tmp_path):
    group.add(SHARDED, VALUES)
    data = bytearray((file := tmp_path / "g/hog/c/0/0").read_bytes())
    data[100] ^= 1
    file.write_bytes(data)
    with pytest.raises(veduta.StoreError, match="checksum"):
        group.read(SHARDED, slice(None))


def test_an_array_that_another_tool_compressed_is_still_read(group, tmp_path):
    zarr.create_array(tmp_path / "g/plain", data=VALUES.astype("uint8"), chunks=(999, 3))
    assert (group.read(PLAIN) == VALUES).all()


@pytest.mark.parametrize("bug", [TypeError, AttributeError])
@pytest.mark.parametrize(
    ("reader", "method", "rows"), [(ChunkFile, "read", slice(None)), (zarr.Array, "__getitem__", ...)]
)
def test_a_bug_in_a_reader_is_neither_hidden_nor_called_damage(group, monkeypatch, bug, reader, method, rows):
    def broken(*_):
        raise bug("a bug")

    group.add(PLAIN, VALUES[:5])
    monkeypatch.setattr(reader, method, broken)
    with pytest.raises(bug, match="a bug"):
        group.read(PLAIN, rows)


@pytest.mark.parametrize("field", ["shape", "data_type", "chunk_grid", "codecs"])
@pytest.mark.parametrize("value", [None, "x", [{}]], ids=str)
def test_metadata_of_the_wrong_form_is_damage(group, tmp_path, field, value):
    group.add(PLAIN, VALUES[:5])
    file = tmp_path / "g/plain/zarr.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {field: value}))
    with pytest.raises(veduta.StoreError, match="damaged"):
        group.read(PLAIN)
