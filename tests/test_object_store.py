"""Both analyses on a real S3 server."""

import json

import pytest
from commands import error_line, finish, gann, started, succeeds, wait_for
from numpy.testing import assert_array_equal
from small_study import contents, differences, files_of, receipts, write_study

import gann_dist
from gann_dist import GannError
from gann_dist.runtime import lease
from gann_dist.runtime.files import locate


@pytest.fixture(scope="module")
def bucket(object_store):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in object_store.environment.items():
            patch.setenv(name, value)
        yield locate(f"s3://{object_store.bucket}")


@pytest.fixture(scope="module")
def interrupted(bucket, object_store):
    """The study, whose server was killed while a store was being written; and what was done by then."""
    folder = bucket / "a study"
    study = write_study(folder)
    with started("run", study, "--workers=2") as process:
        wait_for((folder / "study/stars.zarr/age/c/0").exists, process)
        object_store.kill()
        stopped = finish(process)
    object_store.start()
    return folder, stopped, receipts(folder), gann("run", study, "--workers=2")


def test_a_study_is_the_local_one_though_the_server_stopped(interrupted, local_study):
    folder, stopped, done, resumed = interrupted
    assert "the object store cannot be reached" in error_line(stopped)
    succeeds(resumed)
    assert differences(contents(folder), local_study) == []
    now = receipts(folder)
    assert [name for name in done if now.get(name, done[name]) != done[name]] == []
    assert "layout" in " ".join(done)


def test_no_secret_reaches_a_log_a_report_or_a_record(interrupted, object_store):
    folder, stopped, _, resumed = interrupted
    written = [folder.fs.cat_file(path) for path in files_of(folder).values()]
    written += [(each.stdout + each.stderr).encode() for each in (stopped, resumed)]
    secrets = (object_store.secret, object_store.key, "PRIVATE KEY")
    assert len(written) > 200
    assert not [secret for secret in secrets for data in written if secret.encode() in data]


def test_stores_open_and_damage_is_named_and_mended(interrupted):
    study = interrupted[0] / "study"
    ages = gann_dist.open_stars(study / "stars.zarr").age.compute(scheduler="sync")
    shard, before = study / "stars.zarr/age/c/1", receipts(study)
    shard.write_bytes(shard.read_bytes()[::-1])
    with pytest.raises(GannError, match="stage stars: age/c/1 fails its checksum"):
        gann_dist.verify(study)
    succeeds(gann("run", study.with_suffix(".toml"), "--workers=1"))
    redone = {name.rpartition("/")[2] for name in differences(receipts(study), before)}
    assert redone == {"block-1.json", "seal.json"}
    assert_array_equal(gann_dist.open_stars(study / "stars.zarr").age.compute(scheduler="sync"), ages)
    assert gann_dist.status(study).sealed


def test_overwrite_keeps_a_users_file_and_a_refusal_keeps_the_old_store(interrupted, bucket):
    library, store = interrupted[0] / "library.fits", bucket / "mine [1].zarr"
    gann_dist.ingest_spectra(library, store, workers=1)
    (store / "notes.txt").write_text("mine")
    before = contents(store)
    (bucket / "empty.csv").write_text("nothing,here\n1,2\n")
    with pytest.raises(GannError, match=r"empty\.csv"):
        gann_dist.ingest_spectra(bucket / "empty.csv", store, overwrite=True, workers=1)
    assert contents(store) == before
    gann_dist.ingest_spectra(library, store, overwrite=True, workers=1)
    assert contents(store) == before
    assert json.loads((store / "zarr.json").read_bytes())["attributes"]["kind"] == "spectra store"


def test_a_second_command_is_refused(bucket):
    from gann_dist.runtime.output import Output

    with lease.holding(Output(bucket / "busy", "mock galaxy")):
        assert "is being written by process" in error_line(gann("stars", "mock", bucket / "busy"))
    assert files_of(bucket / "busy") == {}


def test_a_frozen_server_is_a_message(bucket, object_store):
    impatient = "from gann_dist.runtime import lease; lease._OUTAGE_SECONDS = 3; import gann_dist.__main__"
    with started("stars", "mock", bucket / "halo", "--workers=1", program=["-c", impatient]) as process:
        wait_for((bucket / "halo/_gann/plan.json").exists, process)
        object_store.freeze()
        try:
            assert "has not answered" in error_line(finish(process))
        finally:
            object_store.thaw()


@pytest.mark.parametrize(
    ("url", "changes", "message"),
    [
        ("s3://misspelt/halo", {}, "there is no bucket misspelt"),
        ("s3://gann-tests/halo", {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, "access is refused"),
        ("s3://gann-tests/halo", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no S3 credentials"),
        ("s3://key:a-wrong-secret@gann-tests/halo", {}, "holds no keys"),
    ],
)
def test_a_wrong_bucket_or_key_is_named_at_once(bucket, monkeypatch, url, changes, message):
    for name, value in changes.items():
        monkeypatch.setenv(name, value)
    line = error_line(gann("stars", "mock", url))
    assert message in line
    assert "a-wrong-secret" not in line
    assert bucket.fs.ls("") == ["gann-tests"]
