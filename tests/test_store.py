"""Stores, read back by ourselves and by plain Zarr and xarray."""

import json
import warnings
from functools import partial

import numpy as np
import pytest
import xarray as xr
import zarr
from commands import flip_a_bit, rewritten, stamps, truncate
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gann_dist
from gann_dist import GannError
from gann_dist.runtime.blocks import Layout, choose_block_rows, spans
from gann_dist.runtime.files import locate
from gann_dist.runtime.jobs import Step, scatter
from gann_dist.runtime.output import Output
from gann_dist.runtime.settings import ClusterSettings
from gann_dist.runtime.store import Store, plan_store
from gann_dist.runtime.variable import Variable
from gann_dist.stars.schema import STAR_STORE
from gann_dist.workflows.outcome import writing

pytestmark = pytest.mark.usefixtures("client")

VARIABLES = {
    "id": Variable("int64", "an identifier"),
    "flag": Variable("int8", "always the fill value"),
    "position": Variable("float32", "a place", "kpc", ("axis", 3)),
    "name": Variable("str", "some text"),
}


def table(rows=10_000, words=("α Cen", "", "HD 1")):
    rng = np.random.default_rng(rows)
    position = rng.normal(size=(rows, 3)).astype(np.float32)
    position[::7] = np.nan
    return {
        "id": rng.integers(-(2**63), 2**63, rows),
        "flag": np.zeros(rows, np.int8),
        "position": position,
        "name": np.array(words, object)[rng.integers(len(words), size=rows)],
    }


def write(path, columns, block_size=4096, failing=None):
    output, rows = Output.reserve(locate(path), STAR_STORE), len(columns["id"])

    def produce(start, stop):
        if start == failing:
            raise OSError("no space left")
        return {name: values[start:stop] for name, values in columns.items()}

    def producers(layout):
        return [Step(partial(produce, *span)) for span in spans(rows, layout.block_rows)]

    plan = plan_store(
        output, Layout("star", rows, choose_block_rows(rows, block_size), VARIABLES), {}, producers
    )
    with writing(output, ClusterSettings(), False) as cluster:
        scatter(cluster, output, [plan.seal], "Writing")
    return Store.open(output.path)


def assert_holds(dataset, columns):
    for name, values in columns.items():
        found = np.asarray(dataset[name][:])
        np.testing.assert_array_equal(found.astype(object) if name == "name" else found, values, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "stars.zarr"


@settings(max_examples=8)
@given(st.integers(1, 20_000), st.integers(1, 13_000), st.lists(st.text(), min_size=1, max_size=4))
@example(8192, 4096, ["星", " padded "])
@example(12_289, 12_288, [""])
def test_round_trip(tmp_path_factory, rows, block_size, words):
    path, columns = tmp_path_factory.mktemp("store"), table(rows, words)
    blocks = [block.read(*VARIABLES) for block in write(path, columns, block_size).blocks()]
    assert_holds({name: np.concatenate([block[name] for block in blocks]) for name in VARIABLES}, columns)
    assert_holds(zarr.open_group(path, mode="r"), columns)
    assert_holds(gann_dist.open_stars(path).compute(scheduler="synchronous"), columns)


def test_plain_readers_see_sharded_zarr_3_and_do_not_warn(path):
    write(path, table())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        dataset = xr.open_zarr(path).compute(scheduler="synchronous")
        assert_holds(dataset, table())
        assert_holds(zarr.open_group(path, mode="r"), table())
        assert gann_dist.open_stars(path).position.chunks == ((4096, 4096, 1808), (3,))
        ours = gann_dist.open_stars(path).compute()
    xr.testing.assert_identical(ours, dataset)
    assert (dataset.position.dims, dataset.position.units) == (("star", "axis"), "kpc")
    for name in VARIABLES:
        metadata = json.loads((path / name / "zarr.json").read_text())
        assert (metadata["zarr_format"], metadata["codecs"][0]["name"]) == (3, "sharding_indexed")


def test_nothing_opens_an_unsealed_store_and_resuming_keeps_its_blocks(path):
    with pytest.raises(GannError, match=r"no space left \[job block-1\]"):
        write(path, table(), failing=4096)
    for read in (xr.open_zarr, partial(zarr.open_group, mode="r")):
        with pytest.raises(FileNotFoundError):
            read(path)
    for read in (gann_dist.open_stars, gann_dist.verify):
        with pytest.raises(GannError, match="is not sealed"):
            read(path)
    before = stamps(path / "id")
    write(path, table(), block_size=8192)
    assert rewritten(before, path / "id") == set()
    assert_holds(zarr.open_group(path, mode="r"), table())


def test_the_digest_follows_the_contents_and_not_the_block_size(tmp_path):
    columns = table()
    (digest,) = {write(tmp_path / str(size), columns, size).digest for size in (4096, 8192, 2**20)}
    swapped = columns | {"id": columns["id"][np.r_[4096:8192, :4096, 8192:10_000]]}
    renamed = columns | {"name": np.append(columns["name"][:-1], "another")}
    assert len({digest, write(tmp_path / "a", swapped).digest, write(tmp_path / "b", renamed).digest}) == 3


def swap(shard):
    other = shard.with_name("0")
    first, second = other.read_bytes(), shard.read_bytes()
    shard.write_bytes(first)
    other.write_bytes(second)


@pytest.mark.parametrize(
    ("harm", "fault", "blocks"),
    [
        pytest.param(lambda shard: shard.unlink(), "is missing", "1", id="missing"),
        (truncate, "has .* bytes, not", "1"),
        (flip_a_bit, "fails its checksum", "1"),
        (swap, "fails its checksum", "01"),
    ],
)
def test_a_damaged_shard_is_refused_named_and_rebuilt(path, harm, fault, blocks):
    write(path, table())
    harm(path / "id/c/1")
    with pytest.raises(GannError, match=f"id/c/1 {fault}"):
        Store.open(locate(path)).blocks()[1].read("id")
    with pytest.raises(GannError, match=f"id/c/[{blocks}] {fault}"):
        gann_dist.open_stars(path).id.compute()
    with pytest.raises(GannError, match="damaged: " + "[^;]*; ".join(f"id/c/{b} {fault}" for b in blocks)):
        gann_dist.verify(path)
    assert "is damaged" in str(gann_dist.status(path))
    before = stamps(path)
    write(path, table())
    assert {name.split("/")[2] for name in rewritten(before, path) if "/c/" in name} == set(blocks)
    assert_holds(zarr.open_group(path, mode="r"), table())
    gann_dist.verify(path)


def test_mended_metadata_match_the_shards_whatever_block_size_is_asked_for(path):
    write(path, table())
    flip_a_bit(path / "id/zarr.json")
    with pytest.raises(GannError, match=r"id/zarr\.json fails its checksum"):
        gann_dist.verify(path)
    write(path, table(), block_size=8192)
    assert_holds(zarr.open_group(path, mode="r"), table())


def test_sealing_removes_the_drafts_of_killed_writers(path):
    with pytest.raises(GannError):
        write(path, table(), failing=0)
    drafts = [path / folder / ".0.gann-partial" for folder in (".", "id/c")]
    for draft in drafts:
        draft.touch()
    write(path, table())
    assert not any(draft.exists() for draft in drafts)
