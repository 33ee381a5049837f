"""Section 3: whether an observer can tell which flows are one subscriber's."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import msgspec

from bench.reproduce import plots
from bench.reproduce.lispp.series import KEY
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    NOT_TESTED,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
)
from bench.reproduce.verdicts import Claim, holds
from testbed.box import wireveil
from testbed.population import Population
from wireveil.config.model import UnlinkedField
from wireveil.lispp.privacy.report import Linking, Report

_START = 1772373900
_POOLS = {4: "198.51.100.0/24", 6: "2001:db8::/40"}
_UNLINK = f"unlink = {json.dumps(get_args(UnlinkedField))}"
_PAPER, _OURS = "the paper's mapping", "per-flow with unlink"
_SETTINGS = {
    _PAPER: (plots.BLUE, 'mapping = "paper"'),
    _OURS: (plots.ORANGE, f'mapping = "per-flow"\n{_UNLINK}'),
}
_ENDPOINT_CLUES = ("address", "port-sequence")
_IP_CLUES = ("ip-id", "flow-label")
_PEOPLE = Population("")

# By family and clue, for an observer who joins the sites' logs.
Scores = dict[tuple[int, str], Linking]


def measure(directory: Path, setting: str) -> Scores:
    config, seed = directory / "wireveil.toml", directory / "wireveil.seed"
    seed.touch(0o600)
    seed.write_text(2 * KEY.key.hex())
    capture, scores = directory / "inside.pcap", {}
    for family, prefix in _POOLS.items():
        config.write_text(f'[[pool]]\nprefix = "{prefix}"\n{setting}\n')
        capture.write_bytes(_PEOPLE._replace(prefix=prefix).capture(_START))
        output = wireveil("privacy", "-c", config, "--json", capture)
        (pool,) = msgspec.json.decode(output, type=Report).pools
        for each in pool.linking:
            # These hosts never use a port twice, so that clue links nothing even inside.
            if each.scope == "across-sites" and each.clue != "endpoint":
                scores[family, each.clue] = each
    return scores


def _claim(finding: str, scores: Scores, clues: tuple[str, ...]) -> Claim:
    chosen = {key: each for key, each in scores.items() if key[1] in clues}
    gaps = [f"IPv{family} {clue}" for (family, clue), each in chosen.items() if each.is_gap]
    criterion = f"{' and '.join(clues)} link flows before the box, and leave no gap after it"
    is_met = not gaps and all(each.before.is_gap for each in chosen.values())
    return holds(finding, criterion, f"gaps: {', '.join(gaps) or 'none'}", is_met)


def _percent(share: float | None) -> float:
    return 100 * (share or 0)


def _plot(found: dict[str, Scores]) -> Plot:
    figure, panels = plots.panels(
        2, "the observer's clue", *["one subscriber's pairs linked, %"] * 2
    )
    for axes, family in zip(panels, _POOLS, strict=True):
        keys = [key for key in found[_PAPER] if key[0] == family]
        before = [round(_percent(found[_PAPER][key].before.recall), 1) for key in keys]
        series = {"without wireveil": (plots.GREY, before)}
        for name, (colour, _) in _SETTINGS.items():
            series[name] = (
                colour,
                [round(_percent(found[name][key].after.recall), 1) for key in keys],
            )
        clues = [clue.replace("-", "-\n") if len(clue) > 10 else clue for _, clue in keys]
        plots.grouped_bars(axes, clues, series, "{:g}")
        axes.set_title(f"IPv{family}")
    return Plot(
        plots.finish(figure),
        "Measured on made-up traffic: recall across sites. Lower is more private.",
    )


def _run(context: Context) -> Iterator[Part]:
    found = {name: measure(context.directory, text) for name, (_, text) in _SETTINGS.items()}
    yield _claim(
        "Sessions cannot be linked by their addresses and ports", found[_PAPER], _ENDPOINT_CLUES
    )
    yield _claim("No tracking is left at the network layer", found[_PAPER], _IP_CLUES)
    yield _plot(found)
    rows = []
    for name, scores in found.items():
        for (family, clue), each in scores.items():
            paper = "no tracking" if name == _PAPER and clue != "tcp-timestamps" else NOT_TESTED
            quantity = f"{name}: IPv{family} {clue}" + ", a gap" * each.is_gap
            rows.append(Row(quantity, "%", paper, _percent(each.after.recall), Source.MEASURED))
    yield Comparison(
        "Recall after the box",
        rows,
        "The paper measures no linkability, and its mapping changes only the address and the port. "
        "These hosts are the worst case for that: each has one counter for its IP IDs, one flow "
        "label and one TCP clock. Current Linux varies these by connection or destination, and "
        "gives less away. A gap is a clue that does clearly better than chance. The observer is a "
        "simple one, so the scores are lower bounds.",
    )
    yield Data(
        "scores",
        ["setting", "family", "clue", "side", "linked", "correct", "true_pairs"],
        [
            [name, family, clue, side, score.linked, score.correct, each.true_pairs]
            for name, scores in found.items()
            for (family, clue), each in scores.items()
            for side, score in (("before", each.before), ("after", each.after))
        ],
    )


LINKABILITY = Item(
    "lispp-linkability",
    LISPP,
    "Section 3: linking a subscriber's flows",
    f"wireveil privacy on {_PEOPLE.flows:,} made-up TCP flows, from {_PEOPLE.subscribers} "
    f"subscribers to {_PEOPLE.sites} sites that join their logs.",
    _run,
)
