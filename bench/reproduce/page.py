"""The report as one HTML file, which loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import count, groupby
from pathlib import Path
from urllib.parse import quote

from bench.reproduce import sheets
from bench.reproduce.parts import Cell, Comparison, Data, Gap, Item, Outcome, Plot, Raw, Row, Source
from bench.reproduce.plots import as_pdf, as_svg
from bench.reproduce.records import Record
from bench.reproduce.verdicts import Claim, Verdict

_INTRODUCTION = (
    "Each published figure stands beside ours, with the reason for any difference. The papers' "
    "values are those of their text and tables; none is read from a plot. Ours is one of:"
)
_VERDICTS = (
    "Each item begins with the paper's findings, and the criterion by which ours is held against "
    "each. An item differs if one finding does, and otherwise agrees if one does. A finding cannot "
    "be compared if it needs the paper's hardware or trace, or our interval straddles a bound. "
    "Brackets hold a measurement's confidence interval, or a model's range."
)
_NOT_CHOSEN = '<p class="gap"><b>Not run.</b> It was not among the items chosen</p>'
_COMPARISON_HEAD = (
    '<th></th><th class="value">Paper</th><th class="value">Ours</th><th>Unit</th><th>Ours is</th>'
)
_MEANINGS = {
    Source.MEASURED: "ran here, on this machine's CPU or through the device that the item names",
    Source.MODELLED: "calculated; for the card, from its emulated code and a model of the chip",
    Source.CARD: "measured through an Agilio card that this run keyed",
}


def _badge(text: str, kind: str) -> str:
    return f'<span class="badge {kind}">{escape(text)}</span>'


def _source(source: Source) -> str:
    return _badge(source, source.name.lower())


def _verdict(verdict: Verdict) -> str:
    return _badge(verdict, verdict.name.lower())


def _embedded(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _download(name: str, content: bytes) -> str:
    link = _embedded("text/csv", content)
    return f'<a download="{escape(name)}" href="{link}">{escape(name)}</a>'


def _table(kind: str, head: str, rows: Iterable[str]) -> str:
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="scroll"><table class="{kind}"><tr>{head}</tr>\n{body}</table></div>'


def _cells(tag: str, cells: Iterable[Cell]) -> str:
    return "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells)


def _row(row: Row) -> str:
    # The paper's number keeps the digits that it was printed with.
    paper = escape(row.paper) if isinstance(row.paper, str) else f"{row.paper:,}"
    ours = escape(row.ours) if isinstance(row.ours, str) else f"{row.ours:,.{row.decimals}f}"
    remark = f"<small>({escape(row.remark)})</small>" if row.remark else ""
    least, most = (f"{end:,.{row.decimals}f}" for end in row.span or (0, 0))
    span = f"<small>({least} to {most})</small>" if least != most else ""
    ours = f"<i>{ours}</i> {_badge('too wide', 'gap')}" if row.too_wide else f"<b>{ours}</b>"
    return (
        f'<td>{escape(row.quantity)}</td><td class="value">{remark}{paper}</td>'
        f'<td class="value">{span}{ours}</td><td>{escape(row.unit)}</td>'
        f"<td>{_source(row.source)}</td>"
    )


def _claims(claims: Sequence[Claim]) -> str:
    head = _cells("th", ["The paper finds", "We agree if", "Ours", "Verdict"])
    rows = (f"{_cells('td', claim[:3])}<td>{_verdict(claim.verdict)}</td>" for claim in claims)
    return _table("claims", head, rows)


def _link(name: str) -> str:
    return f'<a href="{escape(quote(name))}">{escape(name)}</a>'


def _parts(outcome: Outcome, files: dict[str, bytes]) -> Iterator[str]:
    """Adds to `files` what belongs beside the page."""
    name, links, numbers = outcome.item.name, [], count(1)
    for part in outcome.parts:
        match part:
            case Comparison(title, rows, explanation):
                table = _table("comparison", _COMPARISON_HEAD, map(_row, rows))
                yield f'<h4>{escape(title)}</h4>{table}<p class="why">{escape(explanation)}</p>'
            case Plot(figure, caption):
                stem, svg = f"{name}.{next(numbers)}", as_svg(figure)
                files |= {f"{stem}.svg": svg, f"{stem}.pdf": as_pdf(figure)}
                links += [_link(f"{stem}.svg"), _link(f"{stem}.pdf")]
                image = f'<img alt="{escape(caption)}" src="{_embedded("image/svg+xml", svg)}">'
                yield f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
            case Data(stem, columns, cells, shown):
                files[f"{name}.{stem}.csv"] = content = sheets.as_csv(part)
                links.append(_download(f"{name}.{stem}.csv", content))
                if shown:
                    yield _table("", _cells("th", columns), (_cells("td", row) for row in cells))
            case Raw(suffix, content):
                files[f"{name}.{suffix}"] = content
                links.append(_link(f"{name}.{suffix}"))
            case Gap(reason, failed):
                kind, label = ("failed", "Failed") if failed else ("gap", "Not run")
                text = escape(reason[:1].upper() + reason[1:])
                yield f'<p class="{kind}"><b>{label}.</b> {text}</p>'
    if links:
        yield f'<p class="quiet">Files: {", ".join(links)}</p>'


def section(outcome: Outcome, circumstances: str) -> tuple[str, dict[str, bytes]]:
    """What stands under an item's heading, and the files that it names."""
    files: dict[str, bytes] = {}
    claims = [part for part in outcome.parts if isinstance(part, Claim)]
    lines = [
        f"<p>{escape(outcome.item.method)}</p>",
        _claims(claims) if claims else "",
        *_parts(outcome, files),
        f'<p class="quiet">{escape(circumstances)} It took {outcome.seconds:.0f} s.</p>',
    ]
    return "\n".join(lines), files


def index_cells(outcome: Outcome, commit: str) -> str:
    parts = outcome.parts
    found = {row.source for part in parts if isinstance(part, Comparison) for row in part.rows}
    badges = [_source(source) for source in Source if source in found]
    if gaps := [part for part in parts if isinstance(part, Gap)]:
        failed = any(gap.failed for gap in gaps)
        text = "failed" if failed else "partly not run" if found else "not run"
        badges.append(_badge(text, "failed" if failed else "gap"))
    verdicts = [part.verdict for part in parts if isinstance(part, Claim)]
    tally = f"{verdicts.count(outcome.verdict)} of {len(verdicts)}"
    return (
        f"<td>{_verdict(outcome.verdict)} <small>{tally if len(set(verdicts)) > 1 else ''}</small>"
        f"</td><td>{' '.join(badges)}</td><td><code>{escape(commit)}</code></td>"
    )


def _index_row(item: Item, record: Record | None) -> str:
    cells = record.index_cells if record else f"<td></td><td>{_badge('not run', 'gap')}<td>"
    link = f'<a href="#{item.name}">{escape(item.title)}</a>'
    return f"<td>{escape(item.paper.name)}</td><td>{link}</td>{cells}"


def _lines(
    items: Sequence[Item], records: Mapping[str, Record], summaries: Mapping[str, bytes]
) -> Iterator[str]:
    title = "wireveil beside the papers"
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    style = Path(__file__).with_name("report.css").read_text()
    yield f"<title>{title}</title><style>{style}</style>"
    yield f"<h1>{title}</h1><p>{_INTRODUCTION}</p>"
    yield from (f"<p>{_source(source)} {escape(text)}</p>" for source, text in _MEANINGS.items())
    yield f"<p>{_VERDICTS}</p>"
    head = _cells("th", ["Paper", "Item", "Verdict", "Ours is", "Commit"])
    yield _table("index", head, (_index_row(item, records.get(item.name)) for item in items))
    links = ", ".join(_download(*each) for each in summaries.items())
    yield f'<p class="quiet">Every item in one file: {links}</p>'
    for paper, group in groupby(items, lambda item: item.paper):
        link = f' <a href="{paper.link}">{paper.link}</a>' if paper.link else ""
        yield f'<h2>{escape(paper.name)}</h2><p class="quiet">{escape(paper.citation)}.{link}</p>'
        for item in group:
            yield f'<h3 id="{item.name}">{escape(item.title)}<code>{item.name}</code></h3>'
            yield records[item.name].section if item.name in records else _NOT_CHOSEN
    yield "</html>\n"


def render(
    items: Sequence[Item], records: Mapping[str, Record], summaries: Mapping[str, bytes]
) -> str:
    return "\n".join(_lines(items, records, summaries))
