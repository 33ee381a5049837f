"""Size limits on every input. A test compares docs/operating/limits.md with these."""

from typing import Literal, NamedTuple

_KIB, _MIB, _GIB = 1 << 10, 1 << 20, 1 << 30
_WRONG_FILE = "check that this is the right file"


class Limit(NamedTuple):
    what: str
    most: int
    unit: Literal[
        "bytes",
        "characters",
        "levels",
        "entries",
        "columns",
        "epochs",
        "days",
        "seconds",
        "packets",
    ]
    fix: str

    @property
    def amount(self) -> str:
        for name, size in (("GiB", _GIB), ("MiB", _MIB), ("KiB", _KIB)):
            if self.unit == "bytes" and not self.most % size:
                return f"{self.most // size} {name}"
        return f"{self.most:,} {self.unit}"

    def __str__(self) -> str:
        """The error message for an input that exceeds the limit."""
        return f"the limit for {self.what} is {self.amount}; {self.fix}"


DOCUMENT = Limit("a configuration or topology", 16 * _MIB, "bytes", _WRONG_FILE)
NESTING = Limit("nesting in TOML or JSON", 100, "levels", _WRONG_FILE)
LIST = Limit("a list or table", 100_000, "entries", "merge some, or split the work")
LIST_FILE = Limit("a file of prefixes", 256 * _MIB, "bytes", _WRONG_FILE)
LIST_PREFIXES = Limit("the prefixes in a file", 4_000_000, "entries", "merge some")
SERVICE_PIECES = Limit(
    "one rule's services, cut where ports overlap", 4_000_000, "entries", "use fewer ranges"
)
MPLS_LABELS = Limit("mpls_labels", 256, "entries", 'use ranges, as "16-99"')  # searched in turn
LINK_LIST = Limit("another list of [link]", 64, "entries", "name only what the link carries")
FEEDS = Limit("[[feed]]", 1024, "entries", "run a second monitor")
DURATION = Limit("a duration", 999_999_999, "days", "write a shorter one")
EPOCH = Limit("rotate", 36_500, "days", "write a shorter duration")
CORES = Limit("--cores", 8192, "entries", "name each core once")

KEY_FILE = Limit("a key or seed file", 32 * _KIB, "bytes", _WRONG_FILE)
ALPHABET = Limit("an alphabet file", 512 * _KIB, "bytes", _WRONG_FILE)
PIPE_WAIT = Limit("the wait for a named pipe's writer", 5, "seconds", "start the writer first")

ENDPOINT_LINE = Limit("a line of endpoints", 1024, "characters", "put one on each line")
FPE_LINE = Limit("a line of fpe", 4 * _MIB, "characters", "split the value, or use --record-size")
CSV_ROW = Limit("a row of requests", 128 * _KIB, "characters", "close its quotes, or shorten it")
CSV_COLUMNS = Limit("a header of requests", 1024, "columns", "remove those that are not needed")
TOLERANCE = Limit("a tolerance", 1000, "epochs", "give a closer time")
PRIVACY_PACKETS = Limit(
    "what `privacy` takes from the pools", 10_000_000, "packets", "split the capture with editcap"
)

JOURNAL = Limit(
    "the archive's journal", _GIB, "bytes", "use `keys forget`, or begin another archive"
)
ARCHIVED_LISTS = Limit(
    "an archived version of lists", 64 * _GIB, "bytes", "restore it from a backup"
)
PIN_LOG = Limit("a pin log", 64 * _GIB, "bytes", "restore it from a backup")

FLEET_VERSION = Limit("a fleet's version, with its lists", 128 * _MIB, "bytes", "merge prefixes")
FLEET_RECORD = Limit("the index of a fleet's versions", 700 * _KIB, "bytes", "use fewer lists")
LOOK_UP_MESSAGE = Limit("a message to or from a site", 16 * _MIB, "bytes", "ask for less at once")
SITE_SILENCE = Limit("a site's silence in a look-up", 5, "seconds", "check the site")
SITE_WORK = Limit("a site's work on a look-up", 600, "seconds", "ask for less at once")

PROFILE = Limit("a tunnel's profile", 64 * _KIB, "bytes", _WRONG_FILE)
PROFILE_POLICIES = Limit("a profile's policies", 256, "entries", "merge networks or ports")
CERTIFICATE = Limit("a certificate file", _MIB, "bytes", _WRONG_FILE)
REVOCATIONS = Limit("the list of revoked certificates", 16 * _MIB, "bytes", _WRONG_FILE)
GRPC_MESSAGE = Limit("a gRPC message", 4 * _MIB, "bytes", "send fewer updates at once")
ADMIN_REQUEST = Limit("one `tunnel add`", 64 * _MIB, "bytes", "give fewer profiles at once")
METRICS_WAIT = Limit("the wait for a metrics request", 10, "seconds", "send it at once")
CONTROL_REQUEST = Limit("a request to `run`", 64 * _KIB, "bytes", "use `apply` and `status`")
