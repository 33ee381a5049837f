"""Figures 19(a) and 22, and round trips: traffic through tunnels that a controller rekeys."""

from collections.abc import Iterator, Mapping
from math import nan
from statistics import mean

from bench.esp_goodput import BYPASS, suite_lanes
from bench.reproduce import plots
from bench.reproduce.papers import P4_IPSEC
from bench.reproduce.parts import (
    NOT_IN_TEXT,
    NOT_TESTED,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
    measured_row,
    need_tools,
)
from bench.reproduce.repeats import Precision, take_turns
from bench.reproduce.verdicts import between, incomparable, near
from bench.tunnel_lanes import Lane, Lanes

_PRECISION, _REPEATS = Precision(), 9
# The paper's hard limit is 1,000 packets above its soft one: a quarter of a second on BMv2, but
# here less than a renewal takes.
_LIMITS = {"soft_limit": 50_000, "hard_limit": 250_000}
_GCM_256 = {"suite": "aes-gcm", "aes_bits": 256}
_PAPER_MBPS = {BYPASS.name: 48.90, "null": 47.25, "aes-ctr-hmac-md5": 47.21}
_TUNNELS = (1, 2, 4, 8, 16)
_SWITCH, _HOST = "its switch's own CPU", "its crypto host"
_PAPER_TUNNELS_MBPS = {_SWITCH: {1: 1400, 16: 1400}, _HOST: {1: 4000, 16: 24_000}}
_PAPER_ROUND_TRIP_MS = {_SWITCH: 1.5, _HOST: 2}
_ECHOES, _ECHOES_FOR_AN_SA = 100, 25
_UNLIKE = (
    "There Linux encrypts, on separate machines with real links. Here both gateways share one "
    "core, and both hosts and the controller another, over veth."
)


def _turns(case: str, unit: str, turns: Mapping[str, list[float]]) -> Data:
    rows = [(name, n, value) for name, values in turns.items() for n, value in enumerate(values)]
    return Data("turns", [case, "repeat", unit], rows)


def _goodput(context: Context) -> Iterator[Part]:
    need_tools("iperf3")
    lanes = {lane.name: lane for lane in (BYPASS, *suite_lanes(**_LIMITS))}
    suites, bypass = list(lanes)[1:], BYPASS.name
    with Lanes(context.directory, list(lanes.values())) as rig:
        turns = take_turns(list(lanes), lambda name: rig.goodput_mbps(lanes[name]), _REPEATS)
        renewals = sum(sum(rig.renewals(lanes[suite])) for suite in suites)
    shares = {s: _PRECISION.ratio([100 * mbps for mbps in turns[s]], turns[bypass]) for s in suites}
    published = {s: round(100 * mbps / _PAPER_MBPS[bypass], 1) for s, mbps in _PAPER_MBPS.items()}
    yield near(
        "ESP with no cipher costs little",
        shares["null"].interval,
        published["null"],
        0.1,
        "%",
        "its share of bypass",
    )
    cipher = _PRECISION.ratio(turns["aes-ctr-hmac-md5"], turns["null"])
    finding = "On BMv2, AES-CTR with HMAC-MD5 costs no more than NULL"
    yield near(finding, cipher.interval, 1, 0.1, what="their ratio on the software NIC")

    figure, (axes,) = plots.panels(1, "", "goodput, % of bypass")
    series = {
        "the paper's BMv2": (plots.PAPER, [(published.get(s, nan),) * 3 for s in suites]),
        "software NIC": (plots.BLUE, [shares[s].interval for s in suites]),
    }
    wide = {("software NIC", s) for s in suites if shares[s].too_wide}
    plots.ranged_bars(axes, suites, series, "{:.0f}", wide)
    yield Plot(plots.finish(figure), "Measured. The paper did not run the last two suites on BMv2.")
    yield Comparison(
        "TCP goodput",
        [
            *(
                measured_row(case, "Mbit/s", paper, _PRECISION.median(turns[case]), decimals=0)
                for case, paper in _PAPER_MBPS.items()
            ),
            *(
                measured_row(f"{s}, of bypass", "%", published.get(s, NOT_TESTED), share, "", 0)
                for s, share in shares.items()
            ),
            Row(
                "Renewals in a run",
                "",
                6,
                renewals / len(suites) / _REPEATS,
                Source.MEASURED,
                "in 60 s",
                1,
            ),
        ],
        "BMv2 is an interpreter for tests, so slow that the paper's cipher is lost in its cost. "
        "The software NIC is compiled, so a suite's own cost can show.",
    )
    yield _turns("case", "mbps", turns)


def _figure_22(context: Context) -> Iterator[Part]:
    need_tools("iperf3")
    lane = Lane("gcm", _GCM_256 | _LIMITS, tunnels=max(_TUNNELS))
    with Lanes(context.directory, [lane]) as rig:
        turns = take_turns(_TUNNELS, lambda count: rig.goodput_mbps(lane, count), _REPEATS)
        renewals = sum(rig.renewals(lane))
    rates = {count: _PRECISION.median(turns[count]) for count in _TUNNELS}
    growth = _PRECISION.ratio(turns[16], turns[1])
    finding = "Where the CPU is the limit, 16 tunnels carry as much as one"
    yield near(finding, growth.interval, 1, 0.25, what="their ratio")
    yield incomparable(
        "On a host of eight cores, 16 tunnels carry six times as much",
        "both our gateways share one core",
    )

    figure, (axes,) = plots.panels(1, "tunnels", "goodput of all, Mbit/s")
    intervals, wide = zip(*((r.interval, r.too_wide) for r in rates.values()), strict=True)
    plots.interval_line(axes, _TUNNELS, intervals, plots.BLUE, "software NIC, measured", wide)
    for (where, points), fill in zip(_PAPER_TUNNELS_MBPS.items(), ("full", "none"), strict=True):
        axes.plot(*zip(*points.items(), strict=True), **plots.PAPER_MARK, fillstyle=fill)
        axes.lines[-1].set_label(f"the paper, on {where}")
    axes.set(xscale="log", yscale="log")
    axes.set_xticks(_TUNNELS, list(map(str, _TUNNELS)))
    axes.tick_params(axis="x", which="minor", bottom=False)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    yield Plot(plots.finish(figure, from_zero=False), "The paper's text gives 1 and 16 tunnels.")
    switch = _PAPER_TUNNELS_MBPS[_SWITCH]
    yield Comparison(
        f"TCP goodput, beside {_SWITCH}",
        [
            *(
                measured_row(
                    f"{n} tunnel{'s' * (n > 1)}", "Mbit/s", switch.get(n, NOT_IN_TEXT), r, "", 0
                )
                for n, r in rates.items()
            ),
            measured_row("16 tunnels over one", "times", 1, growth, f"6 on {_HOST}"),
            Row("Renewals in all the runs", "", NOT_TESTED, renewals, Source.MEASURED, decimals=0),
        ],
        _UNLIKE,
    )
    yield _turns("tunnels", "mbps", {str(count): values for count, values in turns.items()})


def _round_trip(context: Context) -> Iterator[Part]:
    need_tools("ping")
    steady = Lane("tunnel", _GCM_256)
    rekeyed = Lane("rekeyed", _GCM_256 | {"soft_limit": _ECHOES_FOR_AN_SA, "hard_limit": 10_000})
    lanes = {lane.name: lane for lane in (BYPASS, steady, rekeyed)}
    with Lanes(context.directory, list(lanes.values())) as rig:
        echoes = take_turns(list(lanes), lambda n: rig.round_trips_ms(lanes[n], _ECHOES), _REPEATS)
        renewals = sum(rig.renewals(rekeyed))
    means = {name: list(map(mean, runs)) for name, runs in echoes.items()}
    times = {name: _PRECISION.median(values) for name, values in means.items()}
    lost = _ECHOES * _REPEATS - sum(map(len, echoes[rekeyed.name]))
    yield between(
        f"A round trip through IPsec on {_SWITCH} takes about 1.5 ms, and on {_HOST} 2 ms",
        times[rekeyed.name].interval,
        most=_PAPER_ROUND_TRIP_MS[_HOST],
        unit="ms",
        what="a rekeyed tunnel's",
    )
    finding = "A renewal installs the receiver's SA first, so that it loses no packet"
    yield between(finding, lost, most=0, what=f"the loss over {renewals} renewals")

    figure, (axes,) = plots.panels(1, "round trip, ms", "echoes answered, %")
    for (name, runs), colour in zip(
        echoes.items(), (plots.GREY, plots.BLUE, plots.ORANGE), strict=True
    ):
        plots.cumulative(axes, [time for run in runs for time in run], colour, name)
    for (where, paper), style in zip(_PAPER_ROUND_TRIP_MS.items(), ("-", "--"), strict=True):
        axes.axvline(paper, color=plots.PAPER, linestyle=style, label=f"the paper, on {where}")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    yield Plot(plots.finish(figure), "Measured: how many echoes were answered within each time.")
    added = _PRECISION.difference(means[rekeyed.name], means[steady.name])
    yield Comparison(
        "The mean of 100 echoes",
        [
            measured_row("Bypass", "ms", NOT_TESTED, times[BYPASS.name], decimals=3),
            measured_row("A tunnel", "ms", 1.5, times[steady.name], f"2 on {_HOST}", 3),
            measured_row("A tunnel, with rekeying", "ms", NOT_TESTED, times[rekeyed.name], "", 3),
            measured_row("What rekeying adds", "ms", NOT_TESTED, added, decimals=3),
        ],
        f"{_UNLIKE} So an echo waits for each gateway to get the core, and for a renewal's work.",
    )
    rows = [
        (name, n, ms) for name, runs in echoes.items() for n, run in enumerate(runs) for ms in run
    ]
    yield Data("echoes", ["case", "repeat", "ms"], rows)


_REKEYING = (
    f"A controller renews each SA after the paper's {_LIMITS['soft_limit']:,} packets; the hard "
    f"limit is {_LIMITS['hard_limit']:,}, since the paper's 51,000 suits BMv2's rate alone. "
    f"{_REPEATS} runs of a second, by turns. {_PRECISION}"
)
GOODPUT = Item(
    "ipsec-goodput",
    P4_IPSEC,
    "Figure 19(a): TCP goodput",
    "iperf3 through two software NICs, with each suite and with bypass. The MTU is the paper's "
    f"1,450, or 1,446 for the two suites that need the room. {_REKEYING}",
    _goodput,
)
FIGURE_22 = Item(
    "ipsec-figure-22",
    P4_IPSEC,
    "Figure 22: goodput of 1 to 16 tunnels",
    f"One TCP connection in each AES-GCM-256 tunnel between two software NICs. {_REKEYING}",
    _figure_22,
)
ROUND_TRIP = Item(
    "ipsec-round-trip",
    P4_IPSEC,
    "Section VII-B: round-trip times",
    f"The paper's {_ECHOES} ICMP echoes, {_REPEATS} times by turns, through two software NICs: "
    "with bypass, in an AES-GCM-256 tunnel, and in one whose SAs are renewed after "
    f"{_ECHOES_FOR_AN_SA} packets. {_PRECISION}",
    _round_trip,
)
