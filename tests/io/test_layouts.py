"""Irregular lines, titles and footers give the table's rows, or a refusal whose option works."""

import csv
import random
import re

import openpyxl
import pandas as pd
import pytest

import sqlcat
from sqlcat import ReadOptions, SqlcatError

SPEC = sqlcat.Spec(keep="all", features={"c": "count"})
TABLE = "c;sex;n\n" + "".join(f"g{i % 4};{'MF'[i % 2]};{i + 1}\n" for i in range(20))


def read(path, text=None, **options):
    if text is not None:
        path.write_bytes(text.encode())
    rows = SPEC.fit_transform(path, read=ReadOptions(**options)).drop(columns="c_count")
    return rows.astype(object).where(rows.notna(), None).values.tolist()


def advised_footer(path, text=None):
    with pytest.raises(SqlcatError, match="--skip-footer") as refusal:
        read(path, text)
    return int(re.search(r"--skip-footer (\d+)", str(refusal.value))[1])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.csv"


@pytest.mark.parametrize("delimiter", [None, ","])
@pytest.mark.parametrize(
    "text",
    [
        'c,d,"long\nname"\r\np,q,1\r\nr,s,2\r\n',
        'c,d,"long\r\nname"\np,q,1\nr,s,2\n',
        "c,d,e\r\np,q,1\nr,s,2\r\n",
        "c,d,e\np,q,1\nr,s,2\r\n",
        "c,d,e\rp,q,1\rr,s,2\r",
        "c,d,e\np,q,1\nc,d,e\nr,s,2\n",
        "Title\nc,d,e\r\np,q,1\r\nr,s,2\r\n",
        '"Two\nlines"\nc,d,e\np,q,1\nr,s,2\n',
        '5" pipes\nc,d,e\np,q,1\nr,s,2\n',
        "  \nc,d,e\np,q,1\n   \nr,s,2\n\t\n",
    ],
)
def test_irregular_lines(path, text, delimiter):
    assert read(path, text, delimiter=delimiter) == [["p", "q", 1], ["r", "s", 2]]


def test_any_mix_of_line_endings_keeps_every_cell(path):
    chance = random.Random(0)
    cells = ["a", "b c", "x,y", 'q"q', "l\nf", "cr\r\nlf"]
    for _ in range(25):
        rows = [chance.choices(cells, k=2) for _ in range(chance.randint(1, 4))]
        with path.open("w", newline="") as file:
            for row in [["c", chance.choice(cells)], *rows]:
                ending = chance.choice(["\n", "\r\n"])
                csv.writer(file, lineterminator=ending).writerow(row)
        assert read(path) == rows, path.read_bytes()


def test_a_single_column_whose_labels_hold_a_delimiter(path):
    assert read(path, "c\na|b\nc\nd|e\ng|h\n") == [["a|b"], ["c"], ["d|e"], ["g|h"]]
    with pytest.raises(SqlcatError, match="--delimiter tab"):
        read(path, "c\nSmith, John\nBob\n")
    assert read(path, delimiter="tab") == [["Smith, John"], ["Bob"]]


def test_short_rows(path):
    text = "c;n;spare\np;1;\nq;2\nr;3;x\n"
    with pytest.raises(SqlcatError, match=r"line 3 has fewer.*--short-rows"):
        read(path, text)
    assert read(path, short_rows=True) == [["p", 1, None], ["q", 2, None], ["r", 3, "x"]]


@pytest.mark.parametrize(
    "footer",
    [
        "____\nSource: office\n",
        "____;;\nSource: office;;\n",
        ";;\nProvisional;;\n;;\n",
        "Figures are provisional;;\n",
        "1) Rounded;;\n* Estimated;;\n",
        "Total;;210\n",
        "Total;all;210\n\nSource: office\n",
        ";;210\n",
        "Yhteensä;;210\n",
    ],
)
def test_notes_and_totals_under_a_table(path, footer):
    clean = read(path, TABLE)
    assert len(clean) == 20
    assert (
        read(path, skip_footer=advised_footer(path, f"Table 1\nStaff;;\n{TABLE}{footer}")) == clean
    )


def test_a_total_in_one_file_of_a_glob(tmp_path):
    (tmp_path / "1.csv").write_text(TABLE + "Total;;210\n")
    (tmp_path / "2.csv").write_text(TABLE)
    with pytest.raises(SqlcatError, match=r"1\.csv seems to end in"):
        read(tmp_path / "*.csv")


def test_last_rows_that_are_data(path):
    assert read(path, TABLE + "g1;;\n")[-1] == ["g1", None, None]
    assert read(path, "c,n\nTotal,1\nShell,2\nBP,4\nTotal,5\n")[-1] == ["Total", 5]
    assert read(path, TABLE + "Total;M;3\n", skip_footer=0)[-1] == ["Total", "M", 3]


def test_notes_under_a_table_in_a_workbook(path):
    clean = read(path, TABLE)
    book = openpyxl.Workbook()
    for row in [["Staff"], ["c", "sex", "n"], *clean, [], ["Provisional"], ["Office", 2024]]:
        book.active.append(row)
    book.save(path := path.with_suffix(".xlsx"))
    assert read(path, skip_footer=advised_footer(path)) == clean


def test_a_row_of_empty_cells_is_not_dropped_on_a_guess(path):
    with pytest.raises(SqlcatError, match="--empty-rows keep"):
        read(path, "c,d\nx,p\n,\ny,q\n")
    assert read(path, empty_rows="keep") == [["x", "p"], [None, None], ["y", "q"]]
    assert read(path, empty_rows="skip") == [["x", "p"], ["y", "q"]]


def test_empty_text_and_null_survive_an_export(path):
    rows = pd.DataFrame({"c": ["", "", None, "a"], "d": ["p"] * 4})
    fit = sqlcat.Spec(keep=["c", "d"], features={"c": "count"}).fit(rows)
    SPEC.fit_write(rows, path)
    path.write_text(re.sub(r",[^,]*\n", "\n", path.read_text()))  # without the generated column
    assert fit.transform(path)["c_count"].tolist() == [2, 2, 1, 1]


def test_a_writer_that_quotes_every_cell_writes_null_as_empty_quotes(path):
    assert read(path, '"c","d"\n"","p"\n') == [[None, "p"]]
