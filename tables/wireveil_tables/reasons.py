"""The reasons that all modules share, and the numbering of every reason."""

from collections.abc import Container

from wireveil_tables.layout import Action, Reason
from wireveil_tables.modules import declared

__all__ = ["REASONS", "Action", "Reason", "remedies"]

_P, _D = Action.PASSED, Action.DROPPED

_SHARED = (
    Reason("not-pool", _P, "the subscriber's end is in no pool"),
    Reason("no-configuration", _D, "the device has not been given a configuration"),
    Reason("truncated", _D, "the frame ends inside a header that must be read or changed"),
    Reason("malformed", _D, "a version or a length field is wrong"),
    Reason("ip-option", _D, "an option or extension header that routes or records addresses"),
    Reason("packet-access", _D, "on a card, the frame is not where `assumptions.h` says it is"),
    Reason("link-layer", _D, "a link type that is not known, or too many tags or labels"),
    Reason("extra-port", _D, "the frame came in on a port that the configuration does not have"),
    Reason("other-vlan", _D, "the port's sides are VLANs, and the frame is on none of them"),
)


def _class_of(reason: Reason) -> tuple[int, int, bool]:
    return list(Action).index(reason.action), reason.permutes.value, reason.exposes


# Sorted by class, so that each test of a class is one comparison in C. It also puts the stricter
# reasons last: a drop after a pass, and a pass that exposes an address after one that does not.
REASONS = tuple(sorted((*_SHARED, *declared("REASONS")), key=_class_of))


def remedies(counted: Container[str]) -> list[str]:
    """A line for each of those reasons that drops sound frames until `[link]` names them."""
    named = (r for r in REASONS if r.name in ("mpls", "unknown-type") and r.name in counted)
    return [f"{reason.name}: {reason.meaning}" for reason in named]
