"""The configuration that `init` writes."""

import json
from collections.abc import Sequence

from wireveil.config.model import MappingName
from wireveil.config.values import Prefix
from wireveil.lispp.unlink import FIELDS

# "ip-id" takes a table of 512 KiB for each pool, so this many fill half of a software NIC's room.
_MOST_POOLS_WITH_IP_ID = 256

_OPENING = """\
version = 1
keep_pools = true  # a running box gives up a pool only on `apply --drop-pools`

[keys]
seed_file = {seed_file}  # whoever holds it can reveal every subscriber
rotate = "24h"
offset = "0h"  # from midnight UTC; move it to your quiet hour

[link]
propagate = true  # if one side's link is down, or the box is, so is the other side's
"""

_POOL = """
[[pool]]
prefix = "{prefix}"
cipher = "ff3-1"  # or "ff1"
# A subscriber has an address for each connection ("per-flow"), for each site ("per-site"),
# or one for all ("paired").
mapping = "{mapping}"
# Masked, since they would link one connection to the next. It costs speed.
unlink = {unlink}
# remote_ports = [53, 443]  # protect only these; the default is all
# exempt = ["{first_host}"]  # routers and servers, which keep their addresses
# error_senders = "owner"  # once routers are exempt: no subscriber can probe another's mapping
"""


def first_configuration(prefixes: Sequence[Prefix], seed_file: str, mapping: MappingName) -> str:
    # A JSON string is a TOML string.
    opening = _OPENING.format(seed_file=json.dumps(seed_file, ensure_ascii=False))
    left_out = {"ip-id"} if len(prefixes) > _MOST_POOLS_WITH_IP_ID else set()
    pools = (
        _POOL.format(
            prefix=prefix,
            mapping=mapping,
            unlink=json.dumps([f for f in FIELDS[prefix.network.version] if f not in left_out]),
            first_host=prefix.network[min(1, prefix.host_bits)],
        )
        for prefix in prefixes
    )
    return opening + "".join(pools)
