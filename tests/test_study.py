"""`gann run`: reading a study file, and running and resuming it as a whole."""

import inspect
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from commands import error_line, flip_a_bit, gann, rewritten, stamps, succeeds
from made_up_spectra import write_library

import gann_dist
from gann_dist import GannError
from gann_dist.cli.commands import gann as cli
from gann_dist.runtime.files import locate
from gann_dist.workflows.study.commands import COMMANDS
from gann_dist.workflows.study.file import read_study
from gann_dist.workflows.study.settings import StudySettings

STUDIES = Path(__file__).parents[1] / "studies"
STUDY = """
out = "out"

[inputs]
spectra = "toys-*.fits"

[stage.estimates]
command = "spectra predict"
model = "@forest"
store = "@store"
out = "estimates.csv"

[stage.store]
command = "spectra ingest"
files = "@spectra"

[stage.forest]
command = "spectra train"
store = "@store"
trees = 4
folds = 2
min-samples-split = 20

[stage.mock]
command = "stars mock"
stars = 5000
"""


def write(folder, text=STUDY):
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def interrupt(*_, **__):
    raise KeyboardInterrupt


def read(path, **settings):
    return read_study(locate(path), StudySettings(**settings))


@pytest.fixture(scope="module")
def finished(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study [x]")
    for seed in range(2):
        write_library(folder / f"toys-{seed}.fits", 100, 0, seed)
    gann_dist.run_study(write(folder))
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def test_stages_give_what_their_commands_give(finished, tmp_path):
    store = gann_dist.ingest_spectra(sorted(finished.glob("toys-*")), tmp_path / "store.zarr")
    model = gann_dist.train_spectra(store, tmp_path / "model", trees=4, folds=2, min_samples_split=20)
    table = gann_dist.predict_spectra(model, store, tmp_path / "estimates.csv")
    assert table.path.read_bytes() == (finished / "out/estimates.csv").read_bytes()
    assert len(pd.read_csv(table.path)) == 200
    links = re.findall(r'href="([^"#:]+\.html)"', (finished / "out/report.html").read_text())
    assert set(links) == {"estimates.html", "forest/report.html"}


def test_a_finished_study_that_has_moved_redoes_nothing(folder):
    before = stamps(folder / "out")
    assert "report.html" in succeeds(gann("run", folder / "study.toml"))
    assert rewritten(before, folder / "out") <= {"_gann/stages.json"}
    assert str(gann_dist.status(folder / "out")) == "This study is finished: 4 of 4 stages done."


def test_a_changed_stage_is_refused_until_it_is_redone_with_all_that_reads_it(folder):
    study, before = write(folder, STUDY.replace("trees = 4", "trees = 6")), stamps(folder / "out")
    with pytest.raises(GannError, match=r"stage forest: .*trees was 4, now 6\); add --redo forest .* 2 of 4"):
        gann_dist.run_study(study)
    status = gann_dist.status(folder / "out")
    assert (status.sealed, list(status.failed), status.waiting) == (False, ["forest"], [])
    assert rewritten(before, folder / "out") <= {"_gann/stages.json"}
    gann_dist.run_study(study, redo="forest")
    assert json.loads((folder / "out/forest/model.json").read_text())["members"] == 6
    changed = {name.split("/")[0] for name in rewritten(before, folder / "out")}
    assert changed >= {"forest", "estimates.csv", "report.html"}
    assert changed.isdisjoint({"store.zarr", "mock"})


@pytest.mark.parametrize("again", [{}, {"redo": "forest"}])
def test_a_redo_that_is_broken_off_resumes(folder, monkeypatch, again):
    study = write(folder, STUDY.replace("trees = 4", "trees = 6"))
    with monkeypatch.context() as patch:
        patch.setattr("gann_dist.workflows.spectra.plan_validation", interrupt)
        with pytest.raises(KeyboardInterrupt):
            gann_dist.run_study(study, redo="forest")
    sample, table = stamps(folder / "out/forest/_gann/scratch"), (folder / "out/estimates.csv").read_bytes()
    monkeypatch.setattr("gann_dist.runtime.output.Output.tidy", lambda _: None)
    gann_dist.run_study(study, **again)
    assert sample
    assert rewritten(sample, folder / "out/forest/_gann/scratch") == set()
    assert (folder / "out/estimates.csv").read_bytes() != table


def test_a_report_that_is_broken_off_can_be_drawn_again(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gann_dist.runtime.jobs.run_graph", interrupt)
        with pytest.raises(KeyboardInterrupt):
            gann_dist.write_report(folder / "out/forest")
    assert not gann_dist.status(folder / "out/forest").sealed
    gann_dist.write_report(folder / "out/forest")
    assert "a whole study" in gann_dist.verify(folder / "out").summary[0]


def test_verify_names_the_stage_and_a_rerun_mends_it(folder):
    whole = (damaged := folder / "out/store.zarr/flux/c/0/0").read_bytes()
    flip_a_bit(damaged)
    with pytest.raises(GannError, match="stage store: flux/c/0/0 fails its checksum"):
        gann_dist.verify(folder / "out")
    before = stamps(folder / "out/forest")
    gann_dist.run_study(folder / "study.toml")
    assert (damaged.read_bytes(), stamps(folder / "out/forest")) == (whole, before)
    assert "a whole study" in gann_dist.verify(folder / "out").summary[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "trees =",
            "tress =",
            "stage forest: tress is not a setting of `gann spectra train`; did you mean trees",
        ),
        ("[inputs]", "[input]", "input is not a setting; did you mean inputs"),
        ("[stage.mock]", "[stages.mock]", "did you mean stage"),
        ('"stars mock"', '"star mock"', "did you mean stars mock"),
        ('command = "stars', 'comand = "stars', "did you mean command"),
        ('"@forest"', '"@forrest"', "did you mean forest"),
        ('"@forest"', '"forest"', 'a stage goes by "@forest"'),
        ('"@spectra"', '"@estimates"', "estimates needs store needs estimates"),
        ('model = "@forest"', "", "needs model"),
        ('model = "@forest"', "model = 3", "give a path"),
        ('model = "@forest"', 'model = "@spectra"', "takes one path, and was given 2"),
        ("trees = 4", "trees = 1", "stage forest: trees = 1"),
        ("trees = 4", "workers = 4", r"move it to \[cluster\]"),
        ("trees = 4", "min_samples_split = 4", "given twice"),
        ("[inputs]", "[cluster]\nworker = 2\n[inputs]", r"\[cluster\]: worker .* did you mean workers"),
        ("toys-*", "tots-*", "does not exist; .* --input spectra=PATH"),
        ('"estimates.csv"', '"Forest"', "would both write"),
        ('"estimates.csv"', '".."', "would hold the whole study"),
        ("[stage.mock]", '[stage."../mock"]', "name it with letters"),
        ('"out"', "“out”", "not valid TOML.* line 2"),
    ],
)
def test_a_slip_anywhere_is_named_before_anything_runs(tmp_path, old, new, message):
    for seed in range(2):
        (tmp_path / f"toys-{seed}.fits").touch()
    with pytest.raises(GannError, match=message):
        gann_dist.run_study(write(tmp_path, STUDY.replace(old, new)))
    assert not (tmp_path / "out").exists()


def test_the_command_ends_in_one_line(tmp_path):
    assert "--redo forst is not in the file; did you mean forest?" in error_line(
        gann("run", write(tmp_path), "--redo", "forst")
    )


def test_a_file_saved_on_windows_reads_the_same(folder):
    clean = read(folder / "study.toml")
    (folder / "study.toml").write_text(STUDY, "utf-8-sig", newline="\r\n")
    assert read(folder / "study.toml") == clean
    assert [stage.name for stage in clean.stages] == ["store", "forest", "estimates", "mock"]


def test_every_command_that_computes_is_a_stage_with_the_same_settings():
    groups = {name: group for name, group in cli.commands.items() if hasattr(group, "commands")}
    found = {
        f"{name} {each}": group.commands[each] for name, group in groups.items() for each in group.commands
    }
    assert found.keys() == COMMANDS.keys()
    for name, command in COMMANDS.items():
        assert command.settings.model_fields.keys() <= {option.name for option in found[name].params}
        assert f"gann_dist.{command.workflow}(" in inspect.getsource(found[name].callback)


@pytest.mark.parametrize("name", ["tronrud2022", "gavel2021", "chain"])
def test_the_shipped_studies_are_sound(name):
    import tomllib

    file = tomllib.loads((STUDIES / f"{name}.toml").read_text())
    study = read(STUDIES / f"{name}.toml", inputs=dict.fromkeys(file.get("inputs", ()), __file__))
    assert [stage.name for stage in study.stages] == list(file["stage"])
