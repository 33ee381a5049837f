"""Asks every site how it stands, and says where they disagree."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import structs

from wireveil.common.errors import InputError
from wireveil.common.json_socket import Message
from wireveil.common.names import printable
from wireveil.common.times import format_time
from wireveil.config.versions import Version
from wireveil.fleet.records import LIVE, PING, Report
from wireveil.fleet.store import Store, site_of
from wireveil.fleet.votes import by_text, some_of

ANSWER_SECONDS = 5
_POLL_SECONDS = 0.02
# The usual pins.guard_ms, within which sites must switch.
_MOST_SKEW_SECONDS = 0.3
_SETTLE_SECONDS = 1.5


def _ask(store: Store, patience: float) -> list[Message]:
    asked, deadline = time.time(), time.monotonic() + patience
    ping, rows = store.change({PING: b""}), {}
    while True:
        reports, now = store.values(LIVE, Report), time.time()
        for box, report in reports.items():
            if not report:
                rows[box] = _row(box, "unproven")
            elif report.ping >= ping and box not in rows:
                # The site read its clock at some moment between our two readings.
                clock = {"offset": report.time - (asked + now) / 2, "error": (now - asked) / 2}
                rows[box] = _row(box, report.standing, report, clock)
        if reports.keys() <= rows.keys() or time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS)
    rows |= {box: _row(box, "silent", reports[box]) for box in reports.keys() - rows.keys()}
    live = set(map(site_of, rows))
    down = [name for name, site in store.sites().items() if site.left is None and name not in live]
    return [row for _, row in sorted((rows | {name: _row(name, "down") for name in down}).items())]


def _row(
    box: str, state: str, report: Report | None = None, clock: dict[str, float] | None = None
) -> Message:
    fields = structs.asdict(report) if report else dict.fromkeys(Report.__struct_fields__)
    site, _, name = box.partition("/")
    own: Message = {"site": site, "box": name or None, "state": state}
    for key in ("offset", "error"):
        own[f"clock_{key}"] = round(clock[key], 3) if clock else None
    return own | {key: v for key, v in fields.items() if key not in ("time", "ping", "standing")}


def _differing(rows: list[Message], what: str, value: Callable[[Message], Any]) -> Iterator[str]:
    groups: dict[Any, list[str]] = {}
    for row in rows:
        groups.setdefault(value(row), []).append(row["site"])
    if len(groups) > 1:
        each = (f"{printable(str(key))} at {some_of(sites)}" for key, sites in groups.items())
        yield f"the {what} differ: {'; '.join(each)}"


def _problems(rows: list[Message], due: Version | None) -> Iterator[str]:
    silence = {
        "down": "it is down, or cut off from etcd",
        "silent": "it does not answer",
        "unproven": "a report in its name is unreadable, or lacks the site's valid signature",
    }
    said = ((row["site"], silence.get(row["state"], row["problem"])) for row in rows)
    yield from by_text((site, text) for site, text in said if text)
    if twice := [site for site, n in Counter(row["site"] for row in rows).items() if n > 1]:
        yield f"{some_of(twice)}: several boxes have that name; give each its own"
    if not (rows := [row for row in rows if row["state"] not in silence]):
        return
    yield from _differing(rows, "versions", lambda row: row["version"])
    if due and all(row["version"] < due.number for row in rows):
        yield f"no site runs version {due.number}, which is due"
    yield from _differing(rows, "seeds", lambda row: row["seed"])
    yield from _differing(rows, "fingerprints", lambda row: row["fingerprint"])
    fast = max(rows, key=lambda row: row["clock_offset"] - row["clock_error"])
    slow = min(rows, key=lambda row: row["clock_offset"] + row["clock_error"])
    gap = fast["clock_offset"] - slow["clock_offset"] - fast["clock_error"] - slow["clock_error"]
    if gap > _MOST_SKEW_SECONDS:
        names = (printable(row["site"]) for row in (fast, slow))
        yield "the clock of {} is at least {gap:.1f} s ahead of {}'s".format(*names, gap=gap)


def _once(store: Store, patience: float) -> tuple[Message, bool]:
    """Also returns whether the sites may have been caught in a switch or a rotation."""
    versions: tuple[Version, ...] = ()
    problems, started = [], time.time()
    try:
        versions = store.current().schedule.versions
    except InputError as error:
        problems.append(str(error))
    due = next((version for version in reversed(versions) if version.at <= started), None)
    rows = _ask(store, patience)
    problems += _problems(rows, due)
    survey = {
        "fleet": store.name,
        "version": due and due.number,
        "scheduled": [
            {"version": v.number, "at": format_time(v.at)} for v in versions if v.at > started
        ],
        "agree": not problems,
        "problems": problems,
        "sites": rows,
    }
    is_switching = any(started - _SETTLE_SECONDS < v.at < time.time() + 1 for v in versions)
    return survey, is_switching or len({row["interval"] for row in rows} - {None}) > 1


def survey(store: Store, patience: float = ANSWER_SECONDS) -> Message:
    found, is_changing = _once(store, patience)
    if is_changing and not found["agree"]:
        time.sleep(_SETTLE_SECONDS)
        found, _ = _once(store, patience)
    return found
