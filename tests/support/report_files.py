"""Reads a report back as its reader sees it."""

from decimal import Decimal
from functools import lru_cache
from html.parser import HTMLParser
from io import BytesIO

import openpyxl

from tieout import report


class Page(HTMLParser):
    """The words and table rows of an HTML file, by the id of the section or figure they are in."""

    def __init__(self, path):
        super().__init__()
        self.path, self.tags, self.links = path, set(), []
        self._open, self._words, self._rows, self._cell = [], {}, {}, None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.add(tag)
        self.links += [given["href"]] if tag == "a" else []
        if tag in ("main", "section", "figure"):
            self._open.append(given.get("id") or given.get("class", "main").split()[-1])
        elif tag == "tr":
            self._rows.setdefault(self._open[-1], []).append([])
        elif tag in ("td", "th"):
            self._cell = ""
        elif tag in ("br", "div", "li"):
            self.handle_data(" ")

    def handle_endtag(self, tag):
        if tag in ("main", "section", "figure"):
            self._open.pop()
        elif tag in ("td", "th"):
            self._rows[self._open[-1]][-1].append(" ".join(self._cell.split()))
            self._cell = None

    def handle_data(self, data):
        for name in self._open:
            self._words.setdefault(name, []).append(data)
        if self._cell is not None:
            self._cell += data

    def text(self, section="main"):
        return " ".join("".join(self._words.get(section, [])).split())

    def rows(self, section):
        return self._rows.get(section, [])

    def row(self, section, first):
        """The cells after the first, of the one row that starts with `first`."""
        (found,) = [row for row in self.rows(section) if row[0] == first]
        return found[1:]


def figure(cell):
    return Decimal(cell.split()[-1].replace(",", "").replace("−", "-"))


def reported(books, period="2026-11", **options):
    """Closes a month, and gives the page that the close writes."""
    return Page(report.write_for(books.project, books.close(period, **options)))


@lru_cache(maxsize=2)
def _loaded(content, formulas):
    return openpyxl.load_workbook(BytesIO(content), data_only=not formulas)


def sheet(path, name, formulas=False):
    """A sheet's rows under its header, as dictionaries, and then its rows of totals."""
    found = _loaded(path.read_bytes(), formulas)[name]
    header, *rows = found.iter_rows(min_row=int(found.freeze_panes[1:]) - 1, values_only=True)
    gap = next((at for at, row in enumerate(rows) if not any(row)), len(rows))
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    return rows[:gap], rows[gap + 1 :]
