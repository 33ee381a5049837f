"""What a run did, from the counters of host-tools/monitor/counters.h."""

from typing import Any

Counters = dict[str, int]
Summary = dict[str, Any]

_CAUSES = {
    "mirrored": "taken out of a mirror",
    "not_ip": "left out as not IP or ARP",
    "malformed": "left out as malformed",
    "unparsed": "messages cut as unreadable",
    "no_client": "with no client at either end, so both have pseudonyms",
}


def _share(hidden: int, total: int) -> Summary:
    return {"total": total, "hidden": hidden, "share": hidden / total if total else 0.0}


def shares(counters: Counters) -> Summary:
    """The hidden shares, as in the paper's Figure 2. Only flows with a name count."""
    return {
        "names": _share(counters["names"] - counters["shown_names"], counters["names"]),
        "flows": _share(counters["hidden_flows"], counters["named_flows"]),
        "bytes": _share(counters["hidden_bytes"], counters["named_bytes"]),
    }


def feed_summary(label: str, counters: Counters, lost_later: int) -> Summary:
    return {
        "feed": label,
        "read": counters["packets"],
        "read_bytes": counters["bytes"],
        "read_flows": counters["flows"],
        "written": counters["written"] - lost_later,
        "lost": counters["lost"] + lost_later,
        **{cause: counters[cause] for cause in _CAUSES},
        **shares(counters),
        "servers": _share(counters["hidden_server_flows"], counters["server_flows"]),
        "user_agents": _share(counters["hidden_user_agents"], counters["user_agents"]),
        "at_cap": {
            f"{what}s": counters[f"no_room_for_{what}"] for what in ("value", "flow", "handshake")
        },
    }


def in_words(summary: Summary) -> str:
    lines = []
    if summary.get("missed"):
        lines.append(
            f"the taps missed {summary['missed']:,} packets; give the monitor more --cores"
        )
    if unread := summary.get("unread"):
        lines.append(
            f"left out {unread['packets']:,} packets whose link type cannot be read, "
            f"such as {unread['link_type']}"
        )
    for feed in summary["feeds"]:
        lost = f", lost {feed['lost']:,} that its consumer did not take" if feed["lost"] else ""
        lines.append(f"{feed['feed']}: read {feed['read']:,}, wrote {feed['written']:,}{lost}")
        for key in ("names", "flows", "bytes", "servers", "user_agents"):
            if feed[key]["total"]:
                lines.append(
                    "  {:<12} {share:6.1%} hidden, {hidden:,} of {total:,}".format(
                        key.replace("_", " "), **feed[key]
                    )
                )
        lines += [f"  {feed[key]:,} {words}" for key, words in _CAUSES.items() if feed[key]]
        if full := [f"{count:,} {what}" for what, count in feed["at_cap"].items() if count]:
            lines.append(f"  hid more for want of room for {', '.join(full)}; raise `memory`")
    return "\n".join(lines)
