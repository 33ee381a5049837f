"""Figures 2 and 3: what alpha-anonymity hides, and how many names it must remember."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.monitor_files import write_config
from bench.monitor_traffic import HOUSEHOLDS
from bench.monitor_visits import (
    CDN_SHARE,
    CDN_TIMES_LARGER,
    HOUR,
    MEDIAN_BYTES,
    NIGHT_SHARE,
    PEAK_HOUR,
    SITES,
    Visits,
)
from bench.reproduce import plots
from bench.reproduce.papers import ALPHA_MON
from bench.reproduce.parts import (
    Cell,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
)
from bench.reproduce.verdicts import Claim, between, incomparable, near
from wireveil.config.load import load_config
from wireveil.monitor.figure import PAPER_WINDOWS, Point, points_of, sweep
from wireveil.monitor.replay import Replay
from wireveil.monitor.report import Counters
from wireveil.monitor.settings import KeyedFeed, key_feeds

AT_PEAK_HOURLY = 40_000
_HALF_HOUR, _, _TWO_HOURS = PAPER_WINDOWS
_COLOURS = dict(zip(PAPER_WINDOWS, (plots.BLUE, plots.ORANGE, plots.GREEN), strict=True))
# What is hidden, alpha, the window if the text names one, and the paper's percentage.
_PAPER_HIDDEN = (
    ("names", 2, None, 75),
    ("names", 10, None, 90),
    ("flows", 2, None, 10),
    ("flows", 100, _HALF_HOUR, 60),
    ("flows", 100, HOUR, 52),
    ("flows", 100, _TWO_HOURS, 46),
    ("bytes", 2, None, 25),
)
_PAPER_NAMES_BY_WINDOW = {_HALF_HOUR: 60_000, HOUR: 100_000, _TWO_HOURS: 150_000}
_PAPER_NAMES_BY_USERS = {1000: 35_000, 3000: 60_000, HOUSEHOLDS: 150_000}
_HOURS = 48
_NOT_PUBLIC = "they belong to its trace, which is not public"


def _feed(directory: Path, **settings: object) -> KeyedFeed:
    return key_feeds(load_config(write_config(directory, {"output": os.devnull, **settings})))[0]


def _counters(feeds: Sequence[KeyedFeed], visits: Visits, *, downloads: bool) -> list[Counters]:
    replay = Replay(feeds)
    replay.run(io.BytesIO(visits.capture(downloads=downloads)))
    for found in replay.counters:
        lacked_room = any(count for name, count in found.items() if name.startswith("no_room"))
        if lacked_room or found["named_flows"] != len(visits.seconds):
            raise RuntimeError(f"the monitor did not count every connection: {found}")
    return replay.counters


def _hiding_claims(
    at: dict[tuple[int, int], Point], by_domain: Point, cdn: float
) -> Iterator[Claim]:
    yield between(
        "Most names are rare, but most flows go to popular ones",
        at[2, HOUR].names / at[2, HOUR].flows,
        least=2,
        unit="times",
        what="at alpha 2, the share of names hidden over that of flows",
    )
    yield between(
        "At alpha 100, two hours hide 14 points fewer flows than 30 minutes",
        100 * (at[100, _HALF_HOUR].flows - at[100, _TWO_HOURS].flows),
        7,
        28,
        "points",
        "ours, to within a factor of two,",
    )
    yield between(
        "Counting second-level domains uncovers the bytes of CDNs' random names",
        100 * (at[2, HOUR].bytes - by_domain.bytes) / cdn,
        least=95,
        unit="%",
        what="the share of our CDNs' bytes that it uncovers",
    )
    yield incomparable("The shares themselves", _NOT_PUBLIC)


def _figure_2(context: Context) -> Iterator[Part]:
    visits = Visits.draw(24, AT_PEAK_HOURLY).during(18 * HOUR, 24 * HOUR)
    domains = _feed(context.directory, alpha=2, window="1h", count_by="domain")
    feeds = [*sweep(_feed(context.directory)), domains]
    *points, by_domain = points_of(feeds, _counters(feeds, visits, downloads=True))
    at = {(point.alpha, point.window_seconds): point for point in points}
    yield from _hiding_claims(
        at, by_domain, visits.size[visits.label > 0].sum() / visits.size.sum()
    )

    fields = ("names", "flows", "bytes")
    figure, row = plots.panels(3, "alpha", *(f"{field} hidden, %" for field in fields))
    for axes, field in zip(row, fields, strict=True):
        for window, colour in _COLOURS.items():
            line = [
                (p.alpha, 100 * getattr(p, field)) for p in points if p.window_seconds == window
            ]
            axes.plot(*zip(*line, strict=True), "o-", color=colour, label=f"{window // 60} min")
        marks = [(alpha, share) for what, alpha, _, share in _PAPER_HIDDEN if what == field]
        axes.plot(*zip(*marks, strict=True), **plots.PAPER_MARK, label="the paper's text")
        axes.set(xscale="log", ylim=(0, 100))
        axes.set_xticks([1, 2, 10, 100], ["1", "2", "10", "100"])
    yield Plot(plots.finish(figure), "Measured on made-up connections, for three windows.")

    def hidden(name: str, paper: Cell, share: float, remark: str = "") -> Row:
        return Row(name, "%", paper, 100 * share, Source.MEASURED, remark, 0)

    yield Comparison(
        "What is hidden",
        [
            *(
                hidden(
                    f"{what.capitalize()}, alpha {alpha}, {(window or HOUR) // 60} min",
                    share,
                    getattr(at[alpha, window or HOUR], what),
                    "" if window else "no window named",
                )
                for what, alpha, window, share in _PAPER_HIDDEN
            ),
            hidden("Bytes, alpha 2, 60 min, counting domains", "negligible", by_domain.bytes),
        ],
        "These shares belong to the traffic and not to the program, and ours is made up, so only "
        "the shape compares. More bytes than flows are hidden for the reason that the paper gives, "
        "which we put into the traffic: large downloads from CDNs, under names that are used once. "
        "wireveil monitor --plot draws this for a real capture.",
    )
    yield Data("hidden", Point._fields, points)


def _figure_3(context: Context) -> Iterator[Part]:
    visits, feed = Visits.draw(_HOURS, AT_PEAK_HOURLY), _feed(context.directory)

    def names(seen: Visits, end: float, window: int) -> int:
        (found,) = _counters([feed], seen.during(end - window, end), downloads=False)
        return found["names"]

    hours = range(2, _HOURS + 1)
    known = {w: [names(visits, hour * HOUR, w) for hour in hours] for w in PAPER_WINDOWS}
    by_users = {
        users: names(visits.where(visits.client < users), (PEAK_HOUR + 1) * HOUR, _TWO_HOURS)
        for users in (250, 500, 1000, 2000, 3000, 5000, HOUSEHOLDS)
    }
    peaks = {window: max(counts) for window, counts in known.items()}
    finding = "Four times the window holds only 2.5 times the names"
    yield near(finding, peaks[_TWO_HOURS] / peaks[_HALF_HOUR], 2.5, 0.25, "times")
    finding = "Eight times the users reach only 4.3 times the names"
    yield near(finding, by_users[HOUSEHOLDS] / by_users[1000], 4.3, 0.25, "times")
    yield incomparable("The counts themselves, and their daily rhythm", _NOT_PUBLIC)

    figure, (left, right) = plots.panels(
        2,
        "hours from midnight",
        "names in the window, thousands",
        "names, % of all users'",
    )
    for window, colour in _COLOURS.items():
        left.plot(
            hours, [n / 1e3 for n in known[window]], color=colour, label=f"{window // 60} min"
        )
    left.set_xticks(range(0, _HOURS + 1, 12))
    ours, paper = (
        (list(counts), [100 * n / counts[HOUSEHOLDS] for n in counts.values()])
        for counts in (by_users, _PAPER_NAMES_BY_USERS)
    )
    right.plot(*ours, "o-", color=plots.GREEN)
    right.plot(*paper, **plots.PAPER_MARK, label="the paper's text")
    right.plot([0, HOUSEHOLDS], [0, 100], ":", color=plots.GREY, label="in proportion")
    right.set_xlabel("users")
    yield Plot(
        plots.finish(figure),
        "Measured on made-up connections: by hour, and in the peak's two hours.",
    )
    cases = [
        *((f"{w // 60} min", paper, peaks[w]) for w, paper in _PAPER_NAMES_BY_WINDOW.items()),
        *((f"120 min, {n:,} users", _PAPER_NAMES_BY_USERS[n], by_users[n]) for n in (1000, 3000)),
    ]
    yield Comparison(
        "Names at the evening's peak",
        [Row(name, "", paper, count, Source.MEASURED, "about", 0) for name, paper, count in cases],
        "Our users make far fewer connections than the paper's, and their daily rhythm is our "
        "own. What compares is the growth, which the paper puts down to a few services getting "
        "most flows. wireveil keeps an expired name until it needs the room, so these counts are "
        "the least that its memory must hold.",
    )
    columns = ["hour", *(f"names_in_{window}_s" for window in known)]
    yield Data("known", columns, list(zip(hours, *known.values(), strict=True)))
    yield Data("users", ["users", "names"], list(by_users.items()))


FIGURE_2 = Item(
    "alpha-figure-2",
    ALPHA_MON,
    "Figure 2: what alpha-anonymity hides",
    f"An evening's six hours of made-up TLS connections from {HOUSEHOLDS:,} clients, through "
    f"wireveil's monitor. They go to {SITES:,} sites by Zipf's law, and their sizes are "
    f"log-normal about {MEDIAN_BYTES // 1000} kB. {CDN_SHARE:.0%} go to CDNs under a new name "
    f"each, and are {CDN_TIMES_LARGER} times as large.",
    _figure_2,
)
FIGURE_3 = Item(
    "alpha-figure-3",
    ALPHA_MON,
    "Figure 3: the names to remember",
    f"Two days of Figure 2's traffic: {AT_PEAK_HOURLY:,} connections an hour at {PEAK_HOUR}:00, "
    f"and {NIGHT_SHARE:.0%} of that twelve hours later. For each hour and window, the monitor "
    "counts the names in that stretch of the capture.",
    _figure_3,
)
