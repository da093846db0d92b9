import json

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.stars.catalogue.read import read_catalogue

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
GAIA_ID = 6917528997577384320


def read(table, columns=None, **options):
    """Read a dict of columns as a CSV file."""
    lines = [table, *zip(*table.values(), strict=True)]
    path = UPath("memory://catalogues/stars.csv")
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines), encoding="utf-8")
    return read_catalogue(path, columns or {}, **options)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["fe_h", "FE_H", "FeH", "[Fe/H]", "__Fe_H_", "Fe/H (dex)", "mh_gspphot"])
def test_spellings_of_iron(name):
    stars = read({name: [-1.5, 0.25], "H": [11.0, 12.0]})
    assert list(stars.data) == ["id", "fe_h"]
    assert stars.data["id"].tolist() == [0, 1]
    assert stars.data["fe_h"].tolist() == [-1.5, 0.25]
    assert stars.data["fe_h"].dtype == np.float32


@pytest.mark.parametrize(("one", "other"), [("feh", "[Fe/H]"), ("feh", "m_h"), ("FE_H", "Fe_H")])
def test_two_candidates_are_an_error_that_a_column_option_settles(one, other):
    table = {one: [-1.0], other: [-2.0]}
    with pytest.raises(GannError, match="--column") as caught:
        read(table)
    assert one in str(caught.value)
    assert other in str(caught.value)
    assert read(table, {"fe_h": other}).data["fe_h"] == [-2]


def test_own_names_win_and_surveys_have_an_order():
    assert read({"feh": [-1], "fe_h": [-2], "[Fe/H]": [-3]}).data["fe_h"] == [-2]
    stars = read({"apogee_id": ["a"], "m_h": [-1], "feh": [-2], "alpha_m": [0.25]})
    assert stars.data["fe_h"] == [-2]
    assert stars.facts["mapping"]["alpha_fe"] == "alpha_m ([alpha/M] standing in)"


def test_errors_and_flags_of_the_survey_do_not_attach_to_the_users_column():
    table = {"ASPCAPFLAG": [1 << 23], "FE_H": [-1], "FE_H_ERR": [0.1], "MINE": [-2], "ALPHA_M": [0.1]}
    stars = read(table, {"fe_h": "mine"})
    assert stars.data["fe_h"] == [-2]
    assert np.isnan(stars.data["alpha_fe"]).all()
    assert "fe_h_error" not in stars.data


def test_new_and_extra_variables():
    table = {"fe_h": [0, 0, 0], "ECC": [0.5, -999, 1e20], "Pop": ["a", "b", ""], "snr": [99.0, 80.5, 200]}
    stars = read(table, {"group": "pop"}, extra=["ecc", "snr", "absent"])
    assert_close(stars.data["ecc"], [0.5, NAN, NAN])
    assert stars.data["snr"][0] == 99
    assert stars.data["group"].tolist() == ["a", "b", ""]
    assert stars.variables["group"].dtype == "str"
    assert "absent" not in stars.data
    with pytest.raises(GannError, match="letters, digits"):
        read(table, {"../x": "pop"})
    with pytest.raises(GannError, match="did you mean ECC"):
        read(table, {"e": "ecce"})


def test_sentinels_and_impossible_values_are_counted():
    iron = [-1, -999, -9999, -9999.99, 99, 1e20, "inf", 7, "", 0.25]
    stars = read({"fe_h": iron, "age": [74.2, 99, -1, -1, -1, -1, -1, -1, 3, 5]})
    assert_close(stars.data["fe_h"], [-1, *[NAN] * 8, 0.25])
    assert_close(stars.data["age"], [74.2, *[NAN] * 7, 3, 5])
    assert stars.facts["blanked"] == {
        "fe_h: sentinel": 6,
        "fe_h: impossible value": 1,
        "age: sentinel": 1,
        "age: impossible value": 6,
    }


def test_a_code_among_its_neighbours_is_a_measurement():
    lz = [-999, -1010, -950, 1500]
    assert read({"fe_h": [0] * 4, "lz": lz}, extra=["lz"]).data["lz"].tolist() == lz


AGES = np.linspace(1, 13, 12)


@pytest.mark.parametrize(
    ("name", "unit", "ages"),
    [
        ("age_myr", "Myr", AGES * 1e3),
        ("Age [yr]", "yr", AGES * 1e9),
        ("log_age_yr", "dex(yr)", np.log10(AGES) + 9),
    ],
)
def test_ages_are_converted_only_from_a_stated_unit(tmp_path, name, unit, ages):
    iron = np.zeros(12)
    assert_close(read({"fe_h": iron, name: ages}).data["age"], AGES)
    Table({"fe_h": iron, "age": ages}, units={"age": unit}).write(tmp_path / "t.ecsv")
    assert_close(read_catalogue(UPath(tmp_path / "t.ecsv")).data["age"], AGES)
    with pytest.raises(GannError, match="state the unit"):
        read({"fe_h": iron, "age": ages})


def test_an_error_takes_its_values_unit_and_two_sides_are_averaged():
    assert_close(read({"fe_h": [0], "age_myr": [5000], "age_err": [400]}).data["age_error"], [0.4])
    assert read({"fe_h": [0], "Age": [5], "e_Age": [1], "E_Age": [3]}).data["age_error"] == [2]
    assert read({"fe_h": [0], "age": [5], "age_err_lo": [-1], "age_err_hi": [3]}).data["age_error"] == [2]


def test_linear_ratios():
    ratios = [0.01, 0.1, 1.0, 1.5]
    with pytest.raises(GannError, match="linear ratios"):
        read({"fe_h": ratios})
    with pytest.raises(GannError, match="linear ratios"):
        read({"alpha_fe": [1.1, 1.3, 1.9]})
    assert_close(read({"Fe/H (linear)": ratios}).data["fe_h"], np.log10(ratios))
    assert_close(read({"fe_h": [0.1, 0.3, 0.45]}).data["fe_h"], [0.1, 0.3, 0.45])


@pytest.mark.parametrize(
    ("columns", "radius"),
    [
        ({"R_kpc": [3], "z_kpc": [-4]}, 5),
        ({"R_kpc": [3], "z_kpc": [-4], "r_kpc": [6]}, 6),
        ({"r_kpc": [3], "z_kpc": [-4]}, 5),
        ({"R [pc]": [3000], "z [pc]": [4000]}, 5),
        ({"radius": [7]}, 7),
        ({"radius": [7], "logg": [2]}, None),
        ({"R": [12], "z": [11]}, None),
    ],
)
def test_radius_is_spherical_and_galactic(columns, radius):
    assert read({"fe_h": [0], **columns}, extra=["radius"]).data.get("radius", [None])[0] == radius


def test_truth_comes_from_simulations_only():
    assert "ACCRETED" not in read({"fe_h": [0], "accreted": [1]}, extra=["ACCRETED"]).data
    stars = read({"fe_h": [0] * 3, "accreted": [True, False, ""], "source": [4, -1, ""], "mass": [5e4] * 3})
    assert stars.data["accreted"].tolist() == [1, 0, -1]
    assert stars.data["source"].tolist() == [4, -1, -1]
    assert stars.data["mass"].tolist() == [5e4] * 3
    for survey in ({"source": ["APOGEE"]}, {"source": [2], "teff": [4800]}, {"Source": [GAIA_ID]}):
        assert "source" not in read({"fe_h": [0], **survey}, extra=["source"]).data
    with pytest.raises(GannError, match="recode"):
        read({"fe_h": [0], "accreted": [0.7]})


def test_apogee_flags_and_repeats():
    table = {
        "APOGEE_ID": ["a", "b", "a", "a", "c", "d"],
        "ASPCAPFLAG": [1 << 23, 1 << 7, 0, 0, (1 << 23) + 1, 0],
        "SNR": [900, 50, 70, 80, 60, 60],
        "FE_H": [-1, -2, -3, -4, -5, -6],
        "FE_H_FLAG": [0, 0, 0, 0, 0, 256],
    }
    stars = read(table)
    assert stars.data["name"].tolist() == ["b", "a", "c", "d"]
    assert_close(stars.data["fe_h"], [-2, -4, NAN, NAN])
    assert stars.facts["dropped"] == {"repeated star": 2}
    assert stars.facts["blanked"] == {"fe_h: flagged by ASPCAPFLAG": 1, "fe_h: flagged by FE_H_FLAG": 1}
    assert read(table, quality_flags=False).data["fe_h"].tolist() == [-1, -2, -5, -6]
    assert_close(read(table, keep_rows=True).data["fe_h"], [NAN, -2, -3, -4, NAN, NAN])


def test_galah_dr4_alpha_is_the_mean_of_unflagged_elements():
    table = {
        "sobject_id": [1, 2, 3],
        "gaiadr3_source_id": [11, 12, 13],
        "flag_sp": [0, 0, 4],
        "fe_h": [-1, -1, -1],
        "e_fe_h": [0.1, 0.1, 0.1],
        "mg_fe": [0.4, 0.4, 0.4],
        "si_fe": [0.2, 0.2, 0.2],
        "flag_si_fe": [0, 1, 0],
    }
    stars = read(table)
    assert stars.facts["survey"] == "GALAH"
    assert stars.data["id"].tolist() == [11, 12, 13]
    assert_close(stars.data["alpha_fe"], [0.3, 0.4, NAN])
    assert_close(stars.data["fe_h_error"], [0.1, 0.1, NAN])


def test_gaia_prefers_gspspec_and_reads_its_flags():
    table = {
        "mh_gspphot": [-2, -2],
        "mh_gspspec": [-1, -1],
        "mh_gspspec_lower": [-1.1, -1.1],
        "mh_gspspec_upper": [-0.7, -0.7],
        "flags_gspspec": ["0" * 13 + "9" * 28, "0" * 12 + "1" + "0" * 28],
    }
    stars = read(table)
    assert stars.facts["survey"] == "Gaia"
    assert_close(stars.data["fe_h"], [-1, NAN])
    assert_close(stars.data["fe_h_error"], [0.2, NAN])


def test_unmatched_ids_are_distinct_and_never_merged():
    stars = read({"source_id": [GAIA_ID + 1, 0, "", 0, GAIA_ID + 1, GAIA_ID], "fe_h": [0] * 6})
    assert stars.data["id"].tolist() == [GAIA_ID + 1, -2, -3, -4, GAIA_ID]
    assert read({"id": [0, -5, 2], "fe_h": [0] * 3}).data["id"].tolist() == [0, -5, 2]


LONG_IDS = [GAIA_ID - 128 * 1001 * n for n in range(30)]


@pytest.mark.parametrize(
    "damage", ["{:.2E}".format, float, "{}.0".format, lambda n: int(float(n)), lambda n: round(n, -4)]
)
def test_rounded_ids_are_not_passed_off(damage):
    table = {"source_id": [damage(n) for n in LONG_IDS], "fe_h": [0] * 30}
    stars = read(table)
    assert stars.data["id"].tolist() == list(range(30))
    assert "name" not in stars.data
    assert "rounded" in stars.facts["notes"][0]
    with pytest.raises(GannError, match="rounded"):
        read(table, {"id": "source_id"})
    assert read(table | {"source_id": LONG_IDS}).data["id"].tolist() == LONG_IDS


def test_an_empty_row_keeps_its_number():
    table = {"fe_h": [-1, "", -2], "alpha_fe": [0.1, "", 0.2]}
    assert_close(read(table, keep_rows=True).data["fe_h"], [-1, NAN, -2])
    stars = read(table)
    assert stars.data["id"].tolist() == [0, 2]
    assert stars.facts["dropped"] == {"empty row": 1}


def test_a_spoilt_numeric_column_is_pointed_out():
    stars = read({"fe_h": [0] * 3, "ecc": [0.1, 0.2, "high"]}, extra=["ecc"])
    assert stars.facts["notes"] == ["ecc is read as text: it holds 'high' in data row 3"]


def test_text_ids_become_names_and_a_clusters_name_merges_nothing():
    assert read({"ID": ["HD 1", "HD 2"], "fe_h": [0, 0]}).data["name"].tolist() == ["HD 1", "HD 2"]
    assert len(read({"name": ["M 54"] * 30, "fe_h": [0] * 30}).data["id"]) == 30


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(1, 4)), max_size=25))
def test_repeats_agree_with_a_plain_loop(rows):
    rows = [(9, False, 1), *rows]
    best = {}
    for row, (star, flagged, snr) in enumerate(rows):
        best.setdefault(star or f"unmatched {row}", []).append((flagged, -snr, row))
    ids, flags, snr = zip(*rows, strict=True)
    table = {"source_id": ids, "flag_sp": map(int, flags), "snr": snr, "row": range(len(rows))}
    stars = read(table | {"fe_h": [0] * len(rows)}, extra=["row"])
    assert stars.data["row"].tolist() == sorted(min(options)[2] for options in best.values())


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"ra": [1], "dec": [2]}, "no abundance column among ra, dec"),
        ({"fe_h": [], "age": []}, "no rows"),
        ({"fe_h": [-9999, ""], "age": [1, 2]}, "every value of fe_h"),
        ({"fe_h": [-1], "flag_sp": [1]}, "--no-quality-flags"),
        ({"fe_h": [-1, "<-3"], "age": [1, 2]}, "'<-3' in data row 2"),
        ({"fe_h": [7.1, 7.5, 6.2]}, "another unit"),
    ],
)
def test_unusable_tables_get_one_line(table, cause):
    with pytest.raises(GannError, match=rf"stars\.csv: .*{cause}"):
        read(table)


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "rows", "iron", "ids"),
    [
        ("apok2.csv", 7672, "fe_h", "gaia_source"),
        ("eccentric.csv", 1612, "fe_h", "dr3_source_id"),
        ("giants.csv.gz", 19674, "fe_h", "gaiaedr3_source_id"),
        ("sagittarius.csv", 343, "fe_h", None),
        ("raw/apo_k2_public_catalog.csv", 7672, "feh", "gaia_source"),
    ],
)
def test_real_csv_files_agree_with_pandas(reference_data, name, rows, iron, ids):
    path = reference_data / "milky_way" / name
    stars, frame = read_catalogue(UPath(path)), pd.read_csv(path)
    assert json.loads(json.dumps(stars.facts))["rows_read"] == rows
    assert stars.facts["survey"] == "APOGEE"
    assert stars.data["id"].tolist() == list(frame[ids] if ids else range(rows))
    assert_close(stars.data["fe_h"], frame[iron])
    assert "mass" not in stars.data
    if "R_kpc" in frame:
        np.testing.assert_allclose(stars.data["radius"], np.hypot(frame["R_kpc"], frame["z_kpc"]), rtol=1e-4)
    elif name == "sagittarius.csv":
        assert "radius" not in stars.data
    else:
        assert stars.facts["mapping"]["radius"].startswith("from ra, dec")


@pytest.mark.reference
def test_real_apogee_file_keeps_each_stars_best_spectrum(reference_data):
    path = reference_data / "milky_way/raw/apogee_sgr.fits"
    stars, rows = read_catalogue(UPath(path)), fits.getdata(path, memmap=False)
    best = {row["APOGEE_ID"]: row["FE_H"] for row in rows[np.argsort(rows["SNR"])]}
    assert dict(zip(stars.data["name"], stars.data["fe_h"], strict=True)) == best
    assert stars.facts["dropped"] == {"repeated star": 57}
    assert np.isfinite(stars.data["mn_fe"]).sum() == 34
    assert "hydrogen" not in stars.data


@pytest.mark.reference
def test_real_journal_table_agrees_with_its_bytes(reference_data):
    path = reference_data / "milky_way/raw/t1_apok2_rgb_ages.txt"
    stars, lines = read_catalogue(UPath(path), keep_rows=True), path.read_text().splitlines()[-4661:]

    def field(first, last):
        return np.array([float(line[first - 1 : last]) for line in lines])

    assert stars.data["id"].tolist() == [int(line[29:48]) for line in lines]
    assert_close(stars.data["age"], field(220, 223))
    assert_close(stars.data["age_error"], (field(225, 228) + field(230, 234)) / 2)
    assert_close(stars.data["radius"], np.hypot(field(84, 89), field(91, 96)))
