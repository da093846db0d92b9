import json
import pickle

import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.read import open_table
from gann_dist.spectra.labels import overlay, own_labels, plan_labels
from gann_dist.spectra.settings import LabelSettings

# Neighbours that a float64 cannot tell apart.
A, B, C, D, E, F = (5853498713190525697 + step for step in range(6))
NAN = np.nan


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text("\n".join(text.split()) + "\n")
        return tmp_path / name

    return write


def read(*paths, **settings):
    step, _ = plan_labels(LabelSettings(labels=paths, **settings))
    return pickle.loads(pickle.dumps(step.function()))


def join(labels, *ids):
    return labels.join(np.array(ids))[0]


def test_the_join_is_exact_and_counts_matches(write):
    labels = read(write("a.csv", f"source_id,Teff,[Fe/H] {C},5000,-1 ,4000,0 {A},6000,0.2 0,4100,0"))
    joined, matched = labels.join(np.array([A, B, C, D, 0, A], np.uint64))
    assert_array_equal(joined["teff"], [6000, NAN, 5000, NAN, NAN, 6000])
    assert (matched, labels.variables, joined["fe_h"].dtype) == (3, ["teff", "fe_h"], np.float32)
    facts = json.loads(json.dumps(labels.facts[0]))
    assert (facts["rows_read"], facts["stars"], facts["dropped"]) == (4, 2, {"no Gaia id": 2})


def test_no_table_gives_no_labels():
    assert read().join(np.array([A])) == ({}, 0)


def test_the_key_follows_content_and_choices_but_not_paths(write):
    def key(path, **settings):
        return plan_labels(LabelSettings(labels=path, **settings))[1]

    first = write("a.csv", f"source_id,teff {A},5000")
    assert key(first) == key(write("b.csv", f"source_id,teff {A},5000"))
    assert key(first) != key(write("c.csv", f"source_id,teff {A},5001"))
    assert key(first) != key(first, columns={"teff": "teff"})
    assert key(first) != key(first, neighbourhood=first)
    with pytest.raises(GannError, match=r"gone\.csv: no such file"):
        key(first.with_name("gone.csv"))


def test_apogee_is_flagged_not_blanked_and_keeps_the_best_row(tmp_path):
    rows = [
        (A, 4000, -0.5, -0.4, 0.2, 900, 1 << 23),
        (A, 4100, -0.5, -0.4, 0.2, 50, 0),
        (A, 4200, -0.5, -0.4, 0.2, 80, 1 << 7),
        (B, 4300, -1.0, -1.0, 0.3, 70, 1 << 23),
        (C, 4400, -9999, 0.1, 0.1, 60, 0),
    ]
    names = ["GAIAEDR3_SOURCE_ID", "TEFF", "FE_H", "M_H", "ALPHA_M", "SNR", "ASPCAPFLAG"]
    Table(rows=rows, names=names).write(tmp_path / "allStar.fits")
    labels = read(tmp_path / "allStar.fits")
    joined = join(labels, A, B, C)
    assert_array_equal(joined["teff"], [4200, 4300, 4400])
    assert_allclose(joined["alpha_fe"], [0.3, 0.3, NAN], rtol=1e-5)
    assert_array_equal(joined["label_flag"], [0, 1, 0])
    assert_array_equal(joined["label_snr"], [80, 70, 60])
    assert labels.facts[0]["dropped"] == {"repeated star": 2}
    assert labels.facts[0]["blanked"]["fe_h: sentinel"] == 1


def test_galah_dr4_averages_the_unflagged_elements(write):
    text = f"""gaiadr3_source_id,teff,e_teff,flag_sp,snr,snr_px_ccd2,mg_fe,e_mg_fe,flag_mg_fe,si_fe,e_si_fe
        {A},5000,70,0,1,40,0.1,0.03,0,0.3,0.04 {B},5100,80,0,1,50,0.9,0.03,1,0.3,0.04
        {C},5200,90,4,1,60,0.2,0.03,0,0.4,0.04"""
    joined = join(read(write("dr4.csv", text)), A, B, C)
    assert_allclose(joined["alpha_fe"], [0.2, 0.3, 0.3], rtol=1e-5)
    assert_allclose(joined["alpha_fe_error"], [0.025, 0.04, 0.025], rtol=1e-5)
    assert_array_equal(joined["label_flag"], [0, 0, 1])
    assert_array_equal(joined["label_snr"], [40, 50, 60])
    assert_array_equal(joined["teff_error"], [70, 80, 90])


def test_galah_dr3_uses_its_dr3_ids_and_every_flag(write):
    text = f"""dr2_source_id,dr3_source_id,fe_h,alpha_fe,flag_sp,flag_fe_h,flag_alpha_fe
        {D},{A},0,0.1,0,0,0 {E},{B},0,0.1,0,1,0 {F},{C},0,0.1,0,0,1"""
    assert_array_equal(join(read(write("dr3.csv", text)), A, B, C, D)["label_flag"], [0, 1, 1, NAN])


def test_a_star_takes_all_its_labels_from_the_first_table_that_has_any(write):
    labels = read(
        write("xp_summary.csv", f"source_id,bp_n_transits,rp_n_transits {A},20,21 {D},30,"),
        write("first.csv", f"star,MY_TEFF,bad {A},5000,true {B},,false"),
        write("second.csv", f"source_id,teff,fe_h,rp_n_transits {A},4000,-1,9 {B},4100,-2,8 {D},4200,0,7"),
        columns={"teff": "my_teff", "source_id": "star", "label_flag": "bad"},
    )
    joined = join(labels, A, B, D)
    assert_array_equal(joined["teff"], [5000, 4100, 4200])
    assert_array_equal(joined["fe_h"], [NAN, -2, 0])
    assert_array_equal(joined["label_flag"], [1, NAN, NAN])
    assert_array_equal(joined["rp_n_transits"], [21, 8, 7])


def test_transits_count_as_matches_only_when_alone(write):
    summary = write("xp_summary.csv", f"source_id,bp_n_transits,mh_gspphot {A},20,0 {B},30,0")
    assert read(summary).variables == ["bp_n_transits"]
    assert read(summary).join(np.array([A, B, C]))[1] == 2
    assert read(summary, write("a.csv", f"source_id,teff {A},5000")).join(np.array([A, B, C]))[1] == 1


def test_sentinels_and_impossible_values_are_counted(write):
    labels = read(write("a.csv", f"source_id,teff,logg {A},9999,4 {B},5000,-999 {C},0,2 {D},6000,3"))
    assert_array_equal(join(labels, A, B, C, D)["teff"], [NAN, 5000, NAN, 6000])
    assert labels.facts[0]["blanked"] == {
        "teff: sentinel": 1,
        "teff: impossible value": 1,
        "logg: sentinel": 1,
    }


@pytest.mark.parametrize("among_labels", [False, True])
def test_dr2_ids_keep_only_safe_matches(write, among_labels):
    galah = write("dr2.csv", "gaia_dr2_id,teff,flag_cannon " + " ".join(f"{n},500{n},0" for n in range(1, 9)))
    pairs = write(
        "pairs.csv",
        f"""dr2_source_id,dr3_source_id,angular_distance,magnitude_difference
        1,{B},900,4 1,{A},1,0.01 1,{A},1,0.01   2,{C},1,2.5   3,{D},1500,0
        4,{E},1,0 4,{F},200,0.1   5,55,1,0 6,55,90,0.1   7,7,1,-0.02""",
    )
    labels = read(galah, pairs) if among_labels else read(galah, neighbourhood=pairs)
    assert_array_equal(join(labels, A, 7, 1, B, C, D, E, F, 55)["teff"], [5001, 5007, *[NAN] * 7])
    assert labels.facts[0]["dropped"] == {
        "DR2 id not in the neighbourhood table": 1,
        "nearest DR3 source too far or of another magnitude": 2,
        "ambiguous DR3 match": 3,
    }


def test_the_user_can_state_the_release(write):
    galah = write("galah.csv", f"source_id,teff,flag_sp {A},5000,0")
    assert join(read(galah, columns={"dr3_source_id": "source_id"}), A)["teff"] == 5000
    labels = read(
        write("mine.csv", "source_id,teff 1,5000"),
        write("xp_summary.csv", f"source_id,bp_n_transits {A},20"),
        neighbourhood=write(
            "pairs.csv", f"dr2_source_id,dr3_source_id,angular_distance,magnitude_difference 1,{A},1,0"
        ),
        columns={"dr2_source_id": "source_id"},
    )
    assert join(labels, A) == {"teff": 5000, "bp_n_transits": 20}


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        (f"gaia_dr2_id,teff {A},5000", {}, "DR2 ids.*--neighbourhood"),
        (f"source_id,teff,flag_sp {A},5000,0", {"source_id": "source_id"}, "DR2 ids"),
        ("source_id,teff 5.85349871319053E+18,5000", {}, "rounded by a float"),
        ("source_id,teff HD1,5000", {}, "not Gaia ids"),
        ("source_id,teff ,5000 0,4000", {}, "blank in every row"),
        ("sobject_id,teff 1,5000", {}, "no Gaia id.*--column source_id="),
        (f"source_id,ra {A},10", {}, "no label among source_id, ra"),
        (f"source_id,teff {A},-9999", {}, "every value of teff"),
        ("source_id,teff", {}, "no rows"),
        (f"source_id,teff {A},3.7 {B},3.6", {}, "looks like logarithms"),
        (f"source_id,logTeff,logg {A},3.7,4", {}, "logTeff is a logarithm"),
        (f"source_id,logg {A},27400 {B},300", {}, "not logg in dex"),
        (f"source_id,teff,my_teff {A},5000,5100", {"teff": "my_tef"}, "did you mean my_teff"),
        (f"dr2_source_id,dr3_source_id {A},{A}", {}, "only pairs"),
    ],
)
def test_bad_tables_get_one_line(write, text, columns, cause):
    with pytest.raises(GannError, match=rf"^\S*bad\.csv: .*{cause}.*$"):
        read(write("bad.csv", text), columns=columns)


def test_float_ids_and_unknown_choices_are_refused(tmp_path):
    Table({"source_id": [float(A)], "teff": [5000]}).write(tmp_path / "a.fits")
    with pytest.raises(GannError, match="rounded by a float"):
        read(tmp_path / "a.fits")
    with pytest.raises(GannError, match="feh is not a label"):
        read(tmp_path / "a.fits", columns={"feh": "teff"})


def test_own_labels_keep_every_row_and_leave_the_spectrums_snr(write):
    data, facts = own_labels(
        open_table(UPath(write("a.csv", "source_id,T,snr 1,5000,9 1,,9"))), {"teff": "T"}
    )
    assert (list(data), facts["stars"]) == (["teff"], 1)
    assert_array_equal(data["teff"], [5000, NAN])
    assert own_labels(open_table(UPath(write("b.csv", "source_id,snr 1,300"))), {}) == ({}, {})


def test_overlay_never_mixes_surveys():
    own = {"teff": [1, 2], "fe_h": [3, 4], "label_flag": [1, 1], "g_mag": [10, 11], "snr": [7, 8]}
    own = {name: np.float32(values) for name, values in own.items()}
    merged = overlay(own, {"teff": np.float32([5, NAN]), "g_mag": np.float32([NAN, 12])})
    assert sorted(merged) == ["g_mag", "snr", "teff"]
    assert_array_equal(merged["teff"], [5, NAN])
    assert_array_equal(merged["g_mag"], [10, 12])
    assert sorted(overlay(own, {"bp_n_transits": np.float32([5, 6])})) == sorted([*own, "bp_n_transits"])


@pytest.mark.reference
def test_the_library_gives_the_same_labels_either_way(reference_data):
    path = reference_data / "xp/apogee/sample.fits"
    table = Table.read(path)
    own, _ = own_labels(open_table(UPath(path)), {})
    assert_array_equal(own["alpha_fe"], table["alpha_m"].filled(NAN))
    ids = np.array(table["gaiaedr3_source_id"])
    joined, matched = read(path).join(ids)
    assert (matched, list(joined)) == (2500, list(own))
    assert "label_snr" not in joined
    _, first, counts = np.unique(ids, return_index=True, return_counts=True)
    assert_array_equal(joined["teff"][first[counts == 1]], table["teff"][first[counts == 1]])


@pytest.mark.reference
def test_real_apogee_dr16_needs_its_ids_translated(reference_data):
    path = reference_data / "milky_way/raw/apogee_sgr.fits"
    with pytest.raises(GannError, match="GAIA_SOURCE_ID holds Gaia DR2 ids"):
        read(path)
    facts = read(path, columns={"dr3_source_id": "GAIA_SOURCE_ID"}).facts[0]
    assert facts["mapping"]["alpha_fe"] == "ALPHA_M + M_H - FE_H"
    assert facts["mapping"]["label_snr"] == "SNR"
    assert facts["stars"] + sum(facts["dropped"].values()) == len(Table.read(path))
