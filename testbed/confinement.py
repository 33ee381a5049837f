"""What Linux says of a process's rights."""

import re

CONFINED = {"CapPrm": {"0" * 16}, "CapEff": {"0" * 16}, "NoNewPrivs": {"1"}, "Seccomp": {"2"}}


def rights(status: str) -> dict[str, set[str]]:
    """Takes /proc/PID/task/*/status, joined. Gives each field's values over all the threads."""
    return {
        name: set(" ".join(re.findall(rf"^{name}:(.*)", status, re.M)).split())
        for name in ("Uid", "Gid", "Groups", *CONFINED)
    }


def confined_as(user: int, group: int) -> dict[str, set[str]]:
    return {"Uid": {str(user)}, "Gid": {str(group)}, "Groups": set(), **CONFINED}
