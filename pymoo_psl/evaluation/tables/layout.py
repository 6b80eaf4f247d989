"""Where a table's header is, what separates its cells, and which column is which."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from pymoo_psl.model.columns import listed

DELIMITERS = ",;\t|"
# Titles and notes may take this many lines above the header.
HEAD_LINES = 50
# The longest line that is searched for a header.
MOST_CHARACTERS = 20_000_000


def opened(path: Path, mode: str = "r") -> TextIO:
    """Bytes that are not UTF-8 pass unchanged, so a note in another encoding does no harm."""
    encoding = "utf-8-sig" if mode == "r" else "utf-8"
    return path.open(mode, encoding=encoding, errors="surrogateescape", newline="")  # type: ignore[return-value]


def plain(name: str) -> str:
    """A name without what spreadsheets and typists change: case, spacing and a leading mark."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()).lstrip("'#")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    #: The lines above the header.
    n_titles: int
    header: list[str]
    #: The place of each column that was looked for.
    places: dict[str, int]

    @classmethod
    def of(cls, file: TextIO, names: Sequence[str], source: str) -> "Layout":
        """Reads `file` up to and with the header, which is the first line that has all `names`."""
        best = cls(",", 0, [], {})
        for number in range(HEAD_LINES):
            line = file.readline(MOST_CHARACTERS)
            for delimiter in DELIMITERS if line.strip() else "":
                try:
                    header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                except csv.Error:
                    continue
                found = cls(delimiter, number, header, _places(header, names))
                if len(found.places) == len(names):
                    found._check_doubles(source)
                    return found
                if len(found.places) > len(best.places) or not best.header:
                    best = found
        missing = [name for name in names if name not in best.places]
        has = listed([name[:40] for name in best.header]) if best.header else "no header"
        raise ValueError(
            f"{source} has no column {listed(missing)}; it has {has}. It needs one for each "
            "variable, objective and constraint, under the problem's names, as CSV in UTF-8."
        )

    def _check_doubles(self, source: str) -> None:
        others = self.others
        loose = set(map(plain, others))
        for name, place in self.places.items():
            if name in others or (self.header[place].strip() != name and plain(name) in loose):
                raise ValueError(f"{source} has two columns for {name!r}. Rename or delete one.")

    @property
    def others(self) -> dict[str, int]:
        """The other columns that have a name."""
        taken = set(self.places.values())
        return {n.strip(): i for i, n in enumerate(self.header) if i not in taken and n.strip()}


def _places(header: list[str], names: Sequence[str]) -> dict[str, int]:
    """The exact spelling first, since `r` and `R` may both be variables."""
    exact = {cell.strip(): place for place, cell in reversed(list(enumerate(header)))}
    places = {name: exact[name] for name in names if name in exact}
    taken, free, wanted = set(places.values()), defaultdict(list), defaultdict(list)
    for place, cell in enumerate(header):
        if place not in taken:
            free[plain(cell)].append(place)
    for name in names:
        if name not in places:
            wanted[plain(name)].append(name)
    return places | {
        alike[0]: free[key][0] for key, alike in wanted.items() if len(alike) == 1 and key in free
    }
