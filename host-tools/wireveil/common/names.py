"""Names of tunnels, sites and certificates' holders. They become file names and appear in logs."""

import re

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{name[:80]!r} is not a name; use up to 63 letters, digits and _ . @ -, "
            "starting with a letter or digit"
        )
    return name


def printable(text: str) -> str:
    """A peer's words, fit for a log or a terminal."""
    return "".join(c if c.isprintable() else "?" for c in text[:300])
