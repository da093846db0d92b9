import csv
import gzip
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from gann_dist.errors import GannError
from gann_dist.runtime.tables.formats import is_table
from gann_dist.runtime.tables.read import open_table
from gann_dist.runtime.tables.write import write_csv, write_table
from gann_dist.runtime.variable import Variable

pytestmark = pytest.mark.filterwarnings("error")

ODD_ID = 6917528997577384321  # no float64 holds it
SUFFIXES = [".fits", ".parquet", ".csv", ".ecsv"]
ASTROPY_FORMATS = {
    "t.fits": "fits",
    "t.fits.gz": "fits",
    "t.csv": "ascii.csv",
    "t.tsv": "ascii.tab",
    "t.ecsv": "ascii.ecsv",
    "t.parquet": "parquet",
    "t.vot": "votable",
    "t.mrt": "ascii.mrt",
}


def saved(content, name="t.csv"):
    path = UPath(f"memory://tables/{name}")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def written(suffix, data, variables, step=2):
    rows = len(next(iter(data.values())))
    blocks = ({name: values[n : n + step] for name, values in data.items()} for n in range(0, rows, step))
    widths = {
        name: max((len(text.encode()) for text in values), default=0)
        for name, values in data.items()
        if values.dtype == object
    }
    file = io.BytesIO()
    write_table(file, suffix, blocks, rows, variables, widths)
    return file.getvalue()


def sample_file(folder, name):
    table = Table()
    table["id"] = MaskedColumn([ODD_ID, 1, 7], mask=[False, True, False])
    table["age"] = MaskedColumn([1.5, 2.5, 3.5], mask=[False, False, True], unit="Myr")
    table["name"] = ["007", "08", "9"]
    table.write(folder / name, format=ASTROPY_FORMATS[name])
    return UPath(folder / name)


def test_extensions_decide_without_heavy_imports():
    assert is_table(UPath("s3like/a.b.FITS.gz"))
    assert not is_table(UPath("stars.zarr"))
    code = "import sys, gann_dist.runtime.tables.formats; print({'astropy', 'pyarrow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ASTROPY_FORMATS)
def test_every_format_keeps_long_ids_blanks_and_units(tmp_path, name):
    table = open_table(saved(sample_file(tmp_path, name).read_bytes(), name))
    assert [column.name for column in table.columns] == ["id", "age", "name"]
    assert table.columns[1].unit == ("" if name in ("t.csv", "t.tsv") else "Myr")
    data = table.read(["name", "age", "id"], verbatim=["name"])
    assert data["id"].tolist() == [str(ODD_ID), "", "7"]
    np.testing.assert_array_equal(data["age"], [1.5, 2.5, np.nan])
    assert data["name"].tolist() == ["007", "08", "9"]


@pytest.mark.parametrize("name", ASTROPY_FORMATS)
def test_a_truncated_file_is_refused(tmp_path, name):
    whole = sample_file(tmp_path, name).read_bytes()
    cut = {"t.fits": 2870, "t.fits.gz": 30}.get(name, 3)
    with pytest.raises(GannError, match="truncated"):
        open_table(saved(whole[:-cut], name)).read(["id", "age"])


@pytest.mark.parametrize("name", ["t.fits", "t.ecsv", "t.parquet", "t.vot"])
def test_array_columns(tmp_path, name):
    flux = np.arange(12.0).reshape(3, 4)
    Table({"flux": flux}).write(tmp_path / name, format=ASTROPY_FORMATS[name])
    np.testing.assert_array_equal(open_table(UPath(tmp_path / name)).read(["flux"])["flux"], flux)


def test_arrays_of_varying_length_are_padded(tmp_path):
    rows = [[1.0, 2.0], [3.0]]
    pq.write_table(pa.table({"flux": rows}), tmp_path / "t.parquet")
    fits.BinTableHDU.from_columns([fits.Column("flux", "PD()", array=rows)]).writeto(tmp_path / "t.fits")
    for name in ("t.parquet", "t.fits"):
        flux = open_table(UPath(tmp_path / name)).read(["flux"])["flux"]
        np.testing.assert_array_equal(flux, [[1, 2], [3, np.nan]])


def test_fits_is_read_in_runs_from_its_first_table(tmp_path, monkeypatch):
    monkeypatch.setattr("gann_dist.runtime.tables.fits.RUN_BYTES", 100)
    unsigned = np.arange(50, dtype=np.uint64) + np.uint64(ODD_ID)
    first = fits.table_to_hdu(Table({"id": unsigned, "even": np.arange(50) % 2 == 0}))
    other = fits.table_to_hdu(Table({"other": [1]}))
    hdus = [fits.PrimaryHDU(np.ones((30, 30))), fits.ImageHDU(np.ones(7)), first, other]
    fits.HDUList(hdus).writeto(tmp_path / "t.fits")
    data = open_table(UPath(tmp_path / "t.fits")).read(["id", "even"])
    assert data["id"].tolist() == [ODD_ID + n for n in range(50)]
    assert data["even"].tolist() == [True, False] * 25


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffa,b,c\r\n1,-0.5,x\r\n2,,y\r\n",
        "a,b,c\r1,-0.5,x\r2,NA,y",
        "sep=;\na;b;c\n1;-0,5;x\n2;;y\n\n",
        ' a , b , c \n 1 , −0.5 , x \n+2,#N/A,"y"\n',
        "My stars,,\n,,\na,b,c\n1,-0.5,x\n#3,4,z\n2,null,y\n# end\n",
        "# made by hand\n# a b c\n1   -5e-1 x\n2   nan   y\n",
        "a\tb\tc\n\tdex\t\n--\t----\t-\n1\t-0.5\tx\n2\t\ty\n",
        'a,b,c\n1,"-0,5",x\na,b,c\n2,,y\n',
        gzip.compress(b"a|b|c\n1|-0.5|x\n2|--|y\n"),
    ],
)
def test_csv_as_people_save_it(content):
    data = open_table(saved(content)).read(["a", "b", "c"])
    assert data["a"].tolist() == [1, 2]
    np.testing.assert_array_equal(data["b"], [-0.5, np.nan])
    assert data["c"].tolist() == ["x", "y"]


def test_a_comma_that_may_mark_thousands_is_left_as_text():
    assert open_table(saved('a,b\n"4,664",1\n')).read(["a", "b"])["a"].tolist() == ["4,664"]


def test_quoted_line_breaks_survive_batches(monkeypatch):
    monkeypatch.setattr("gann_dist.runtime.tables.delimited.BATCH_CHARACTERS", 1)
    data = open_table(saved('a,b\n1,"x\n\n# y"\n2,z\n3,z\n')).read(["a", "b"])
    assert data["b"].tolist() == ["x\n\n# y", "z", "z"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "empty"),
        ("t.fits", "<!DOCTYPE html><html>Sign in</html>", "web page"),
        ("t.fits", "a,b\n1,2\n", "not a FITS"),
        ("t.csv", b"PK\x03\x04abc", "workbook"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16"), "UTF-8"),
        ("t.csv", "a,b\n1,é\n".encode("latin-1"), "UTF-8"),
        ("t.csv", "1,2\n3,4\n", "header"),
        ("t.csv", "a,a\n1,2\n", "2 columns are called a"),
        ("t.csv", "a,b\n1,2\n3,4,5\n6,7\n", "3 cells but the header has 2"),
        ("t.csv", 'a,b\n1,"x\n2,y\n', "quotation"),
        ("t.csv", "a,b\nx,1\ny,2\nTotal,3\n", "'Total', not data"),
        ("t.xlsx", "", "kind of table"),
    ],
)
def test_bad_files_get_one_line(name, content, cause):
    with pytest.raises(GannError, match=cause) as caught:
        open_table(saved(content, name)).read(["a"])
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)


VARIABLES = {
    "id": Variable("int64", "an id"),
    "name": Variable("str", "a name"),
    "verdict": Variable("int8", "1, 0 or -1"),
    "flag": Variable("uint8", "bits"),
    "age": Variable("float32", "an age", "Gyr"),
    "alpha": Variable("float32", "[α/Fe]", "dex"),
}
DATA = {
    "id": np.array([ODD_ID, -1, 3]),
    "name": np.array(["ω Cen", 'a, "b"', "#c"], object),
    "verdict": np.array([-1, 0, 1], np.int8),
    "flag": np.array([0, 4, 255], np.uint8),
    "age": np.array([0.1, np.nan, 1e-30], np.float32),
    "alpha": np.zeros(3, np.float32),
}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_astropy_reads_what_is_written(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    path.write_bytes(written(suffix, DATA, VARIABLES))
    table = Table.read(path)
    assert table.colnames == list(VARIABLES)
    for name in ("id", "name", "verdict", "flag"):
        assert list(table[name]) == DATA[name].tolist()
    assert table["verdict"].dtype.kind == "i"
    np.testing.assert_array_equal(np.ma.filled(table["age"], np.nan).astype("float32"), DATA["age"])
    if suffix != ".csv":
        assert table["age"].unit == "Gyr"
        assert open_table(UPath(path)).columns[4].description == "an age"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_rows_and_array_columns_are_written(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    path.write_bytes(written(suffix, {name: values[:0] for name, values in DATA.items()}, VARIABLES))
    assert open_table(UPath(path)).read(["id"])["id"].shape == (0,)
    position = np.arange(9, dtype=np.float32).reshape(3, 3) / 7
    path.write_bytes(written(suffix, {"x": position}, {"x": Variable("float32", "x", "kpc", ("axis", 3))}))
    table = Table.read(path)
    found = np.transpose([table[f"x_{n}"] for n in range(3)]) if suffix == ".csv" else table["x"]
    np.testing.assert_array_equal(found.astype("float32"), position)


@given(st.lists(st.floats(width=32), min_size=1, max_size=30))
def test_float32_round_trips_through_text(numbers):
    values = np.array(numbers, np.float32)
    lines = written(".csv", {"x": values}, {"x": Variable("float32", "x")}).split()[1:]
    np.testing.assert_array_equal(np.array([float(line) for line in lines], np.float32), values)


def test_formulas_stay_text_and_numbers_stay_numbers():
    names = np.array(["=1+1", "+12 345", "-x", "@a", "a=b"], object)
    variables = {"name": VARIABLES["name"], "verdict": VARIABLES["verdict"]}
    streamed = written(".csv", {"name": names, "verdict": np.full(5, -1)}, variables)
    tidy = io.BytesIO()
    write_csv(tidy, [{"name": name, "verdict": -1} for name in names])
    for content in (streamed, tidy.getvalue()):
        rows = list(csv.reader(content.decode().splitlines()))
        assert rows[1:] == [[name, "-1"] for name in ("'=1+1", "+12 345", "'-x", "'@a", "a=b")]
        assert open_table(saved(content)).read(["name"])["name"].tolist() == names.tolist()


def test_tidy_rows_may_differ_in_their_keys():
    file = io.BytesIO()
    write_csv(file, [{"a": np.float32(0.1)}, {"b": np.float64(0.25), "a": None}])
    assert file.getvalue() == b"a,b\n0.1,\n,0.25\n"


def test_a_wrong_row_count_is_not_written_silently():
    with pytest.raises(ValueError, match="4 rows were announced"):
        write_table(io.BytesIO(), ".fits", [DATA], 4, VARIABLES, {"name": 6})


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_writing_holds_few_blocks_at_a_time(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("gann_dist.runtime.tables.write.ROW_GROUP_BYTES", 500_000)
    variables = {"x": Variable("float64", "x")}
    written(suffix, {"x": np.zeros(1)}, variables)  # imports
    tracemalloc.start()
    with (tmp_path / "t").open("wb") as file:
        write_table(file, suffix, ({"x": np.zeros(10_000)} for _ in range(100)), 10**6, variables, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6  # of 8e6 bytes written
