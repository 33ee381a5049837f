"""Runs feeds over packets, and reads what they wrote."""

import io
import json
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from scapy.layers.l2 import Ether

from tests.support import pcap
from tests.support.needs import need_tools
from tests.support.site import NOW
from wireveil.config.load import parse_config
from wireveil.monitor.library import preamble
from wireveil.monitor.replay import Replay
from wireveil.monitor.report import feed_summary
from wireveil.monitor.settings import key_feeds

KEY = bytes(range(100, 132))
CLIENTS = ["10.0.0.0/8", "2001:db8:1::/48"]
HIDDEN = "hidden.invalid"


class Copy(NamedTuple):
    data: bytes
    nanoseconds: int
    wire_size: int


class Output(NamedTuple):
    content: bytes
    summary: dict

    @property
    def copies(self):
        return copies_in(self.content)

    @property
    def frames(self):
        return [copy.data for copy in self.copies]

    @property
    def packets(self):
        return [Ether(frame) for frame in self.frames]


def copies_in(content):
    at, copies = 0, []
    while at < len(content):
        kind, size = struct.unpack_from("<2I", content, at)
        if kind == 6:
            high, low, captured, wire = struct.unpack_from("<4I", content, at + 12)
            copies.append(Copy(content[at + 28 : at + 28 + captured], high << 32 | low, wire))
        at += size
    return copies


def feed_tables(*feeds):
    return "".join(
        "[[feed]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for table in ({"clients": CLIENTS} | feed for feed in feeds)
    )


def capture_of(packets):
    """Each is a frame, or (seconds after NOW, frame)."""
    timed = [packet if isinstance(packet, tuple) else (0, packet) for packet in packets]
    return pcap.write(
        pcap.Record(bytes(frame), *divmod(NOW * 10**6 + round(seconds * 10**6), 10**6))
        for seconds, frame in timed
    )


def run_feeds(packets, *feeds, key=KEY, top=""):
    text = feed_tables(*({"output": str(n)} | feed for n, feed in enumerate(feeds)))
    config = parse_config(top + text, Path("wireveil.toml"))
    keyed = [f._replace(key=key) for f in key_feeds(config)]
    contents = [bytearray(preamble()) for _ in feeds]
    consumers = [lambda blocks, _, c=content: c.extend(blocks) for content in contents]
    replay = Replay(keyed, consumers, mirrors=config.monitor.mirror)
    replay.run(io.BytesIO(packets if isinstance(packets, bytes) else capture_of(packets)))
    return [
        Output(bytes(content), feed_summary("", counters, 0))
        for content, counters in zip(contents, replay.counters, strict=True)
    ]


def run_feed(packets, key=KEY, top="", **feed):
    return run_feeds(packets, feed, key=key, top=top)[0]


def dissect(content, *fields, options=()):
    """tshark's view, with its stock preferences but for checking checksums."""
    need_tools("tshark")
    settings = [f"{name}.check_checksum:TRUE" for name in ("ip", "tcp", "udp")] + list(options)
    command = ["tshark", "-n", "-r-", "-Tfields", "-Eaggregator=|"]
    command += [f"-o{setting}" for setting in settings] + [f"-e{field}" for field in fields]
    lines = subprocess.run(command, input=content, capture_output=True, check=True).stdout
    return [
        {
            f: cell.split("|") if cell else []
            for f, cell in zip(fields, line.split("\t"), strict=True)
        }
        for line in lines.decode().split("\n")[:-1]
    ]


FAULT_FIELDS = ("_ws.malformed", "_ws.expert.severity", "_ws.expert.message")
NAME_FIELDS = ("dns.qry.name", "tls.handshake.extensions_server_name", "http.host")
_ERROR = str(0x800000)


def faults_in(rows):
    """Packets that tshark calls malformed, or finds an error in, such as a wrong checksum."""
    return [
        (number, row["_ws.expert.message"])
        for number, row in enumerate(rows, 1)
        if row["_ws.malformed"] or _ERROR in row["_ws.expert.severity"]
    ]


def names_in(rows):
    return [name for row in rows for field in NAME_FIELDS for name in row[field]]
