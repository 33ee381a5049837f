"""The report's data as CSV."""

import csv
import io

from bench.reproduce.parts import Cell, Comparison, Data, Outcome
from bench.reproduce.verdicts import Claim

COMPARISON_COLUMNS = (
    *("item", "comparison", "quantity", "unit", "paper", "paper_remark", "ours", "source"),
    *("explanation", "least", "most", "too_wide", "commit"),
)
CLAIM_COLUMNS = ("item", "claim", "criterion", "ours", "verdict", "commit")


def _safe(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def as_csv(data: Data) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_safe, row) for row in (data.columns, *data.rows))
    return text.getvalue().encode()


def comparison_rows(outcome: Outcome, commit: str) -> list[list[Cell]]:
    return [
        [
            outcome.item.name,
            part.title,
            row.quantity,
            row.unit,
            row.paper,
            row.remark,
            row.ours,
            row.source,
            part.explanation,
            *(row.span or ("", "")),
            "yes" if row.too_wide else "",
            commit,
        ]
        for part in outcome.parts
        if isinstance(part, Comparison)
        for row in part.rows
    ]


def claim_rows(outcome: Outcome, commit: str) -> list[list[Cell]]:
    return [[outcome.item.name, *p, commit] for p in outcome.parts if isinstance(p, Claim)]
