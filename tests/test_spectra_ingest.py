import gzip
import os
import socket

import numpy as np
import pytest
from astropy.io import votable
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.output import Output
from gann_dist.runtime.store import Store
from gann_dist.spectra import instrument
from gann_dist.spectra.basis import Basis
from gann_dist.spectra.readers import text
from gann_dist.spectra.readers.clean import Cleaner
from gann_dist.spectra.readers.files import find_files, read_batches
from gann_dist.workflows.spectra_ingest import ingest_spectra, open_spectra

FIRST_ID = 5853498713190525697  # odd, so no float64 holds it
SOLUTIONS = {release: each for each, release in instrument.solution_releases().items()}
GRID = np.arange(336, 1021, 2.0)


def continuous(rows, release="DR3", first=0):
    rng = np.random.default_rng(first)
    table = Table(
        {"source_id": FIRST_ID + first + np.arange(rows), "solution_id": [SOLUTIONS[release]] * rows}
    )
    for band, size in zip(("bp", "rp"), instrument.band_sizes()[release], strict=True):
        table[f"{band}_coefficients"] = rng.normal(0, 1, (rows, size)) + 900 * 0.4 ** np.arange(size)
        table[f"{band}_coefficient_errors"] = rng.uniform(1, 2, (rows, size)).astype("f4")
    return table


def sampled(rows):
    flux = np.random.default_rng(0).uniform(1e-16, 2e-16, (rows, len(GRID))).astype("f4")
    return Table({"source_id": FIRST_ID + np.arange(rows), "flux": flux, "flux_error": flux / 50})


def archive_text(*tables):
    lines = ["# %ECSV 1.0", ",".join(tables[0].colnames)]
    for table in tables:
        for row in zip(*(column.tolist() for column in table.columns.values()), strict=True):
            lines.append(",".join(f'"{cell}"' if isinstance(cell, list) else str(cell) for cell in row))
    return "\n".join([*lines, ""]).encode()


def save(path, content):
    if isinstance(content, Table) and ".csv" not in path.name:
        content.write(path)
        return path
    content = archive_text(content) if isinstance(content, Table) else content
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path


def read(path, sampled_errors=False):
    cleaner = Cleaner(UPath(path), sampled_errors)
    parts = [cleaner.columns(batch) for batch in read_batches(UPath(path), sampled_errors, {})]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def coefficients(table):
    return np.hstack([table["bp_coefficients"], table["rp_coefficients"]]).astype("f4")


def test_rows_keep_their_order_and_labels_across_files_and_blocks(client, tmp_path):
    tables = [continuous(4500), continuous(3, first=4500), continuous(2, first=4503)]
    tables[2]["teff"] = [4000.0, 5000.0]
    for name, table in zip(("a.csv.gz", "b.fits", "c.parquet"), tables, strict=True):
        save(tmp_path / name, table)
    (tmp_path / "_MD5SUM.txt").write_text("0 a.csv.gz")
    spectra = open_spectra(ingest_spectra(tmp_path, tmp_path / "own.zarr", block_size=4096))
    assert spectra.flux.chunks[0] == (4096, 409)
    np.testing.assert_array_equal(spectra.source_id, FIRST_ID + np.arange(4505))
    np.testing.assert_array_equal(spectra.flux, np.vstack([coefficients(table) for table in tables]))
    np.testing.assert_array_equal(spectra.teff[-3:], [np.nan, 4000, 5000])

    labels = Table({"source_id": [FIRST_ID + 4503, 7], "logg": [2.5, 1.0]})
    labels = save(tmp_path / "labels.fits", labels)
    outcome = ingest_spectra(tmp_path / "c.parquet", tmp_path / "joined.zarr", labels=labels)
    np.testing.assert_array_equal(open_spectra(outcome).logg, [2.5, np.nan])
    assert "teff" not in open_spectra(outcome)
    assert Store.open(outcome.path).facts["labels"]["matched"] == 1


def test_replacing_a_truncated_download_redoes_only_that_file(client, tmp_path):
    files = [save(tmp_path / f"{n}.csv.gz", continuous(30, first=30 * n)) for n in range(3)]
    whole, out = files[0].read_bytes(), tmp_path / "out.zarr"
    files[0].write_bytes(whole[:-5000])
    with pytest.raises(GannError, match=r"0\.csv\.gz: the file is truncated"):
        ingest_spectra(files, out)
    with pytest.raises(GannError, match="not sealed"):
        open_spectra(out)
    files[0].write_bytes(whole)
    ingest_spectra(files, out)
    np.testing.assert_array_equal(open_spectra(out).source_id, FIRST_ID + np.arange(90))

    # A second bad file stops the run again, which leaves the receipts to be looked at.
    out, spare = tmp_path / "again.zarr", save(tmp_path / "3.csv.gz", b"")
    files[0].write_bytes(whole[:-5000])
    times = []
    for _ in range(2):
        with pytest.raises(GannError):
            ingest_spectra([*files, spare], out)
        times.append({p.name: p.stat().st_mtime_ns for p in Output.find(UPath(out)).ledger.glob("pieces/*")})
        files[0].write_bytes(whole)
    assert (len(times[0]), len(times[1])) == (2, 3)
    assert times[0].items() <= times[1].items()


def changed(table, **columns):
    table.update(columns)
    return table


PAGE = b"<!DOCTYPE html>\n<html><body>503 Service Unavailable</body></html>\n"
FAULTS = {
    "cut in an array": ({"a.csv": archive_text(continuous(3))[:-200]}, "truncated"),
    "cut after a comma": ({"a.csv": archive_text(continuous(3)).rpartition(b'"[')[0]}, "truncated"),
    "cut in an id": ({"a.csv": archive_text(continuous(3)) + b"58534"}, "row 4 has 1 cells"),
    "only a header": ({"a.csv": b"source_id,flux\n"}, "no spectra"),
    "page as bulk": ({"a.csv.gz": PAGE}, "web page"),
    "page as fits": ({"a.fits": PAGE}, "web page"),
    "page as avro": ({"a.avro": PAGE}, "web page"),
    "releases in a file": ({"a.csv": archive_text(continuous(2), continuous(2, "DR4"))}, "mixes DR3 and DR4"),
    "lengths in a file": (
        {"a.csv": archive_text(*(changed(continuous(2, r), solution_id=[0, 0]) for r in ("DR3", "DR4")))},
        "mixes DR3 and DR4",
    ),
    "releases": (
        {"a.csv": continuous(2), "b.fits": continuous(2, "DR4")},
        "106 DR4 coefficients but .* 110 DR3",
    ),
    "bases": (
        {"a.csv": continuous(2), "b.csv": sampled(2)},
        "343 DR3 calibrated samples but .* coefficients",
    ),
    "float ids": ({"a.fits": changed(sampled(1), source_id=[float(FIRST_ID)])}, "rounded by a float"),
    "float ids as text": ({"a.csv": changed(sampled(1), source_id=[float(FIRST_ID)])}, "rounded by a float"),
    "words": ({"a.csv": b'source_id,flux\n1,"[1,two]"\n'}, "other than numbers"),
    "another length": ({"a.fits": changed(sampled(1), flux=np.ones((1, 99)))}, "99 samples"),
    "another grid": ({"a.fits": changed(sampled(1), wavelength=GRID[None] + 5)}, "not the archive's"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gets_one_line_and_leaves_no_store(client, tmp_path, fault):
    contents, message = FAULTS[fault]
    files = [save(tmp_path / name, content) for name, content in contents.items()]
    with pytest.raises(GannError, match=message) as caught:
        ingest_spectra(files, tmp_path / "out.zarr")
    assert str(files[-1]) in str(caught.value)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "out.zarr" / "zarr.json").exists()
    with pytest.raises(GannError):
        open_spectra(tmp_path / "out.zarr")


@given(
    st.lists(st.lists(st.floats(), max_size=5), min_size=1, max_size=4), st.sampled_from(["r", ".9E", ".25f"])
)
def test_arrays_are_read_as_python_reads_them(rows, style):
    words = [[repr(x) if style == "r" else format(x, style) for x in row] for row in rows]
    found = text.parse_arrays(UPath("a"), "flux", [f"({', '.join(row)})".encode() for row in words])
    for values, row in zip(found, words, strict=True):
        np.testing.assert_allclose(values[: len(row)], [float(word) for word in row], rtol=5e-16)
        assert np.isnan(values[len(row) :]).all()


def test_streaming_takes_joined_files_nulls_and_windows_line_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BUFFER_BYTES", 10_000)
    table = continuous(20)
    lacking = archive_text(table[:1]).split(b'"')
    lacking = lacking[0] + b'null,,"' + b'"'.join(lacking[5:])
    found = read(save(tmp_path / "a.csv", (archive_text(table) + lacking).replace(b"\n", b"\r\n").strip()))
    np.testing.assert_array_equal(found["flux"][:20], coefficients(table))
    np.testing.assert_array_equal(found["flux"][20], [*[np.nan] * 55, *coefficients(table)[0, 55:]])
    assert found["flag"].tolist() == [0] * 20 + [1]


def test_a_table_for_each_source(tmp_path):
    stars, document = sampled(3), votable.tree.VOTableFile()
    document.resources.append(votable.tree.Resource())
    for star in stars:
        table = Table({"wavelength": GRID, "flux": star["flux"], "flux_error": star["flux_error"]})
        element = votable.tree.TableElement.from_table(document, table)
        value = str(star["source_id"])
        element.params.append(votable.tree.Param(document, name="source_id", datatype="long", value=value))
        document.resources[0].tables.append(element)
    document.to_xml(str(tmp_path / "combined.xml"))
    alone = read(save(tmp_path / f"XP_SAMPLED-Gaia DR3 {FIRST_ID + 2}.fits", table))
    for name in stars.colnames:
        np.testing.assert_array_equal(read(tmp_path / "combined.xml")[name], stars[name])
        np.testing.assert_array_equal(alone[name], stars[name][2:])


def test_units_are_scaled_and_rows_without_ids_are_kept(client, tmp_path):
    table = changed(sampled(3), source_id=[0, FIRST_ID, 0])["source_id", "flux"]
    table["flux"].unit = "erg / (s cm2 Angstrom)"
    spectra = open_spectra(ingest_spectra(save(tmp_path / "a.fits", table), tmp_path / "out.zarr"))
    np.testing.assert_allclose(spectra.flux, table["flux"].value / 100, rtol=1e-6)
    np.testing.assert_array_equal(spectra.wavelength, GRID)
    assert spectra.source_id.values.tolist() == [-1, FIRST_ID, -3]
    assert spectra.flux_error.isnull().all()


@pytest.mark.parametrize("release", ["DR3", "DR4"])
def test_matrices_give_what_gaiaxpy_does_in_silence(tmp_path, monkeypatch, capfd, release):
    import gaiaxpy
    import pandas as pd

    table = continuous(2, release)
    flux = read(save(tmp_path / "a.fits", table))["flux"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("GaiaXPy went to the network"))
    instrument._sample.cache_clear()
    source = Basis("coefficients", release, flux.shape[1])
    ours = {name: instrument.conversion(source, name) for name in ("calibrated", "internal")}
    assert (capfd.readouterr(), os.listdir()) == (("", ""), ["a.fits"])  # noqa: PTH208

    frame = pd.DataFrame({name: list(table[name].value) for name in table.colnames})
    for band, size in zip(("bp", "rp"), instrument.band_sizes()[release], strict=True):
        frame[f"{band}_n_parameters"], frame[f"{band}_standard_deviation"] = size, 1.0
        frame[f"{band}_coefficient_correlations"] = [np.zeros(size * (size - 1) // 2)] * 2
    for name, function in (("internal", gaiaxpy.convert), ("calibrated", gaiaxpy.calibrate)):
        (basis, matrix), (theirs, grid) = ours[name], function(frame.copy(), save_file=False)
        theirs = np.stack(theirs["flux"]).reshape(2, basis.size)
        np.testing.assert_allclose(flux @ matrix, theirs, atol=1e-6 * theirs.max(), rtol=0)
    np.testing.assert_array_equal(instrument.wavelengths(release), grid)


def test_samples_convert_to_nothing_else():
    samples = Basis("calibrated", "DR3", 343)
    assert instrument.conversion(samples, "calibrated") == (samples, None)
    with pytest.raises(GannError, match="ingest XP_CONTINUOUS"):
        instrument.converted_basis(samples, "internal")


@pytest.mark.reference
def test_every_real_file_ingests_and_a_star_has_one_answer(client, reference_data, tmp_path):
    files = find_files([UPath(reference_data / "xp" / name) for name in ("bulk", "datalink", "wide")])
    assert len(files) == 26
    for kind, chosen in (("sampled", True), ("continuous", False)):
        group = [path for path in files if ("SAMPLED" in path.name) == chosen]
        spectra = open_spectra(ingest_spectra(group, tmp_path / kind)).compute()
        _, first, star = np.unique(spectra.source_id, return_index=True, return_inverse=True)
        assert len(star) - len(first) >= 8
        for name in ("flux", "flux_error", "snr", "flag"):
            np.testing.assert_allclose(spectra[name], spectra[name].values[first[star]], rtol=2e-7)
    assert set(spectra.source_id.values[spectra.flag == 1]) == {5405570973190252288}


@pytest.mark.reference
def test_the_library_is_stored_in_physical_units_with_its_labels(client, reference_data, tmp_path):
    table = Table.read(reference_data / "xp/apogee/sample.fits")
    spectra = open_spectra(ingest_spectra(reference_data / "xp/apogee", tmp_path / "out.zarr"))
    np.testing.assert_array_equal(spectra.source_id, table["gaiaedr3_source_id"])
    for name in ("flux", "flux_error"):
        np.testing.assert_allclose(spectra[name], table[name] * table["medflux"][:, None], rtol=1e-6)
    np.testing.assert_array_equal(spectra.alpha_fe, np.ma.filled(table["alpha_m"], np.nan))


@pytest.mark.reference
@pytest.mark.parametrize(
    "name",
    [
        "datalink/XP_CONTINUOUS_RAW_with_missing_BP.csv",
        "datalink/XP_CONTINUOUS_RAW_colour_eq_dr3int6.csv",
        "datalink/XP_CONTINUOUS_RAW.fits",
        "datalink/MeanSpectrumSolutionWithCov.avro",
    ],
)
def test_calibrated_fluxes_and_errors_match_gaiaxpy(reference_data, tmp_path, name):
    import gaiaxpy

    path = reference_data / "xp" / name
    ours = read(path, sampled_errors=True)
    # The Avro file must give what the archive published for the same stars.
    twin = path.with_name("XP_CONTINUOUS_RAW.csv") if path.suffix == ".avro" else path
    theirs, _ = gaiaxpy.calibrate(twin, save_file=False)
    for variable in ("flux", "flux_error"):
        expected = np.stack(theirs[variable])
        expected[np.ix_(ours["flag"] == 1, GRID < 643)] = np.nan
        peak = np.nanmax(expected, axis=1, keepdims=True)
        np.testing.assert_allclose(ours[variable] / peak, expected / peak, atol=1e-5, rtol=0)
    # The same stars as samples, whose S/N must be on the same scale.
    samples = Table({key: ours[key][ours["flag"] == 0] for key in ("source_id", "flux", "flux_error")})
    snr = read(save(tmp_path / "samples.fits", samples))["snr"]
    np.testing.assert_allclose(snr, ours["snr"][ours["flag"] == 0], rtol=0.25)
