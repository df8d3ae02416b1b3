import csv
import io
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from faultgraph.bench.tables.formats import to_csv, to_latex
from faultgraph.bench.tables.plain import to_markdown, to_text
from faultgraph.bench.tables.table import Cell, Column, Table, table_of, words
from faultgraph.bench.tables.text import one_line

LABELS = ["50%_a&b", "[x]", "*y", "a|b", r"\input{z}", "$#~^", "<b>", "λ=5 → 90°", "__init__", "1e3", "--x"]


def labelled(labels):
    numbers = [Cell("97.5 ± 0.3", {"mean": 97.5, "sd": 0.3}, best=True)] * len(labels)
    return Table("t", f"On {labels[0]}.", [words("Model", labels), Column(labels[0], numbers)], [labels[-1]])


def test_latex_compiles_and_prints_labels_as_they_are(compiled):
    _, text = compiled([to_latex(labelled(LABELS))])
    for label in ["50%", "a&b", "[x]", "*y", "a|b", "input{z}", "<b>", "1e3", "--x", "97.5±0.3"]:
        assert label in text.replace(" ", "")


@pytest.mark.parametrize("layout", ["onecolumn", "twocolumn"])
@pytest.mark.parametrize("columns", [2, 3, 4, 13])
def test_a_wide_latex_table_keeps_one_number_and_fits_the_page(compiled, layout, columns):
    cells = [Column(f"{n}hp → {n + 1}hp", [Cell("100.0 ± 10.0", best=True)] * 6) for n in range(columns)]
    log, text = compiled([to_latex(Table("t", "Wide.", [words("Model", ["SA-LGCN"] * 6), *cells]))], layout)
    assert "Overfull" not in log
    assert (text.count("Table "), text.count("100.0")) == (1, 6 * columns)


def test_wide_and_long_latex_tables_go_on_in_further_floats(compiled):
    names = [f"a long name for model {number} of many" for number in range(50)]
    columns = [Column(f"{n}hp → {n + 1}hp", [Cell("100.0 ± 10.0", best=True)] * 50) for n in range(13)]
    log, text = compiled([to_latex(Table("t", "Wide.", [words("Model", names), *columns]))])
    assert "Overfull" not in log
    assert "too large" not in log
    assert text.count("100.0") == 13 * 50


class CellTexts(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.cells, self.tags, self._inside = [], set(), False
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "td":
            self.cells.append("")
            self._inside = True

    def handle_endtag(self, tag):
        self._inside &= tag != "td"

    def handle_data(self, data):
        if self._inside:
            self.cells[-1] += data


@given(st.lists(st.text(r"ab1_*|\`<>[]()&;#!~$= 正" + "\n", min_size=1), min_size=1, max_size=4))
def test_markdown_renders_labels_as_they_are(labels):
    labels = [f"x{labels[0]}", *labels[1:], "note"]
    page = CellTexts(MarkdownIt().enable(["table", "strikethrough"]).render(to_markdown(labelled(labels))))
    assert page.cells[::2] == [one_line(label) for label in labels]
    assert page.tags == {"p", "table", "thead", "tbody", "tr", "th", "td", "strong"}


def test_csv_has_numbers_and_no_formulas():
    labels = ["=1+1", "@a", "-x", "正常"]
    content = to_csv(labelled(labels))
    assert content.startswith(b"\xef\xbb\xbf")
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    assert header == ["Model", "'=1+1 mean", "'=1+1 sd", "Notes"]
    assert [row[0] for row in rows] == ["'=1+1", "'@a", "'-x", "正常"]
    assert rows[0][1:] == ["97.5", "0.3", "On =1+1. 正常"]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=15), st.integers(20, 120))
def test_split_keeps_every_column_in_order(widths, width):
    columns = [Column(str(index), [Cell("x" * size)]) for index, size in enumerate(widths)]
    parts = Table("t", "", [words("Model", ["m"]), *columns]).split(width, gap=2, widest=30)
    assert [column for part in parts for column in part.columns[1:]] == columns
    for part in parts:
        assert len(part.columns) == 2 or sum(column.width + 2 for column in part.columns) - 2 <= width


def test_plain_text_aligns_words_left_and_numbers_right_and_keeps_each_row_on_a_line():
    table = table_of(["file", "n"], [["a\nb", "007"], ["c\x1b", 12345]], "Files.", ["A note."])
    lines = to_text(table).splitlines()
    assert [lines[0], *lines[3:]] == ["Files.", "a b       007", "c       12345", "A note."]
    assert to_text(table_of(["file", "n"], [])).split()[:2] == ["file", "n"]


def test_a_latex_table_spans_both_columns_only_if_it_has_to(compiled):
    headers = ["Model", "Rank", "Accuracy", "95% interval", "Test samples"]
    tables = [
        table_of(headers, [["n" * size, 1, "99.4 ± 0.6", "96.1 to 100.0", 220]]) for size in range(6, 20)
    ]
    sources = list(map(to_latex, tables))
    assert "{table*}" not in sources[2]
    assert "Overfull" not in compiled(sources, "twocolumn")[0]
