"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

NO_VALUE = {"", "-", "na", "n/a", "<na>", "null", "none", "failed", "error"}
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# With one mark and three digits after it, the mark may be a decimal one or group thousands.
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED = r"[+-]?[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}}(\{mark}\d*)?"
# Typographic minus signs, and the spaces and apostrophes that group digits.
_TIDY = str.maketrans("\u2212\u2013", "--", " '\u2019")


@dataclass(frozen=True)
class Notation:
    #: The decimal marks that a table's unambiguous numbers show.
    marks: frozenset[str] = frozenset()

    def seeing(self, cells: Iterable[str]) -> "Notation":
        found = {_decimal_mark(_tidied(cell)) for cell in cells}
        return Notation(self.marks | found - {""})

    @property
    def mark(self) -> str:
        return "," if self.marks == {","} else "."

    def number(self, cell: str) -> float:
        """NaN for a missing value. The error says what else the cell is."""
        text = _tidied(cell)
        if text in NO_VALUE or text.startswith("#"):  # such as #N/A or #DIV/0!
            return np.nan
        if text in TRUTHS:
            return TRUTHS[text]
        text = re.sub(r"^\((.*)\)$|^(\d.*)-$", r"-\1\2", text)  # accountants' negative numbers
        mark = _decimal_mark(text) or self.mark
        unsure = len(self.marks) > 1 or (not self.marks and "," in text)
        if unsure and AMBIGUOUS.fullmatch(text):
            raise ValueError("may have three decimals or thousands. Write 1234 or 1.2340")
        group = "," if mark == "." else "."
        if re.fullmatch(GROUPED.format(group=group, mark=mark), text):
            text = text.replace(group, "")
        try:
            if group not in text and "_" not in text:
                return float(re.sub(r"(?<=\d)d(?=[+-]?\d)", "e", text.replace(mark, ".")))
        except ValueError:
            pass
        raise ValueError("is not a number. Write one without a unit, or nan for a failure")


def _tidied(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_TIDY).strip().lower()


def _decimal_mark(text: str) -> str:
    """The one that this number shows, or none."""
    marks = re.findall(r"(?<=\d)[.,]|[.,](?=\d)", text)
    if not marks or AMBIGUOUS.fullmatch(text):
        return ""
    if len(marks) > 1 and len(set(marks)) == 1:  # only grouping repeats
        return "," if marks[0] == "." else "."
    return str(marks[-1])
