"""`make headline`: the README's plot. It is modelled, so every machine draws the same."""

import sys
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from bench.calibration import PAPER_LATENCY_US, PAPER_MPPS
from bench.reproduce import plots
from bench.reproduce.lispp.modelled import (
    FAMILIES,
    baseline,
    delay,
    line_mpps,
    modelled_row,
    rate,
    tuned,
    unlinked,
)
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import Comparison, Context, Item, Part, Plot
from bench.reproduce.verdicts import between
from wireveil.card_tools.profile.estimate import Doubt


def draw() -> Figure:
    figure, (rates, delays) = plots.panels(2, "", "Mpps", "µs")
    figure.set_figheight(3.6)
    series = {
        "LISPP paper, measured": (
            plots.PAPER,
            [(Doubt.none(PAPER_MPPS[f]), Doubt.none(PAPER_LATENCY_US)) for f in FAMILIES],
        ),
        **{
            label: (colour, [(rate(card(f)), delay(card(f))) for f in FAMILIES])
            for label, colour, card in (
                ("its design, fitted model", plots.GREY, baseline),
                ("wireveil, modelled", plots.BLUE, tuned),
                ("the same with unlink", plots.GREEN, unlinked),
            )
        },
    }
    for column, axes in enumerate((rates, delays)):
        bars = {
            label: (colour, [pair[column] for pair in pairs])
            for label, (colour, pairs) in series.items()
        }
        plots.ranged_bars(axes, ["IPv4 /24", "IPv6 /64"], bars, "{:.1f}")
    rates.axhline(full := line_mpps(100), color=plots.GREY, linestyle=":", linewidth=1)
    rates.text(1.45, full + 0.1, "a full 10 Gbit/s port", fontsize=8, ha="right", va="bottom")
    rates.set_title("Packets of 100 bytes (more is better)")
    delays.set_title("Added latency (less is better)")
    figure.suptitle(
        "For an Agilio CX. wireveil's figures are modelled, not measured on a card.\n"
        "Whiskers span the doubt in the P4 run time's cycles and in memory's latency.",
        fontsize=10,
    )
    return plots.finish(figure)


def _headline(_context: Context) -> Iterator[Part]:
    yield Plot(draw(), "The grey bars are our rebuild of the published firmware.")
    for f in FAMILIES:
        yield between(
            f"The card can translate {PAPER_MPPS[f]} Mpps of IPv{f}",
            rate(tuned(f)),
            least=PAPER_MPPS[f],
            unit="Mpps",
            what="wireveil's modelled rate",
        )
        yield between(
            f"It need add no more than {PAPER_LATENCY_US:g} µs to IPv{f}",
            delay(tuned(f)),
            most=PAPER_LATENCY_US,
            unit="µs",
            what="wireveil's modelled delay",
        )
    rates = [
        modelled_row(f"IPv{f}, small packets", "Mpps", PAPER_MPPS[f], rate(tuned(f)))
        for f in FAMILIES
    ]
    delays = [
        modelled_row(f"IPv{f}, added latency", "µs", 60, delay(tuned(f)), "about", 1)
        for f in FAMILIES
    ]
    yield Comparison(
        "wireveil's own engines, on the modelled card",
        [*rates, *delays],
        "For an IPv4 /24 wireveil reads each Feistel round from a table and runs no AES; for "
        "IPv6 it keeps AES's tables in Local Memory. Its P4 recomputes no checksum. Figure 11 "
        "shows the model's errors.",
    )


HEADLINE = Item(
    "lispp-headline",
    LISPP,
    "Packet rate and latency on the card",
    "The card's plugin runs under an emulator, and what it does for a packet goes into a model "
    "of the chip, as in wireveil profile. The model's constants are fitted to this paper.",
    _headline,
)

if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(plots.as_svg(draw()))
