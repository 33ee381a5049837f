"""Each target's first inputs, in the layout that the top of its harness gives."""

import gzip
import random
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from typing import Any

from scapy.layers.dns import DNS, DNSQR, DNSRR, DNSRRMX, DNSRROPT, EDNS0TLV, dns_compress
from scapy.layers.inet import TCP, UDP, IPOption_Router_Alert, IPOption_RR
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS
from scapy.packet import Packet

from testbed.network import CLIENT, SERVER
from tests.esp import support as esp
from tests.fuzz import snapshots
from tests.ibf import oracle as ibf_oracle
from tests.ibf import support as ibf
from tests.monitor import mirrors, traffic
from tests.rotation.wire import END, Wire, quick_frame
from tests.support import flows, pcap
from tests.support.captures import CAPTURES, ethernet_frames_of
from tests.support.card_frames import every_kind, many_flows, unusual
from tests.support.needs import DATA
from tests.support.random_traffic import random_frames
from tests.support.site import ETHER, NOW, ip, oracle

NAME = "www.Example.com"
_LONGEST_NAME = ".".join(["a" * 63] * 3 + ["b" * 61])
_ROOM = (1200).to_bytes(2)


def dns_messages() -> Iterator[bytes]:
    subnet = DNSRROPT(rdata=[EDNS0TLV(optcode=8, optdata=bytes.fromhex("000118000a141e"))])
    answers = [
        DNSRR(rrname=NAME, type="CNAME", rdata="cdn.example.net"),
        DNSRR(rrname="cdn.example.net", rdata="203.0.113.9"),
        DNSRR(rrname="cdn.example.net", rdata=traffic.client(0)),
        DNSRR(rrname="cdn.example.net", type="AAAA", rdata=traffic.client(0, 6)),
        DNSRR(rrname="cdn.example.net", type="AAAA", rdata="3fff:64::a:141e:2900:0"),
        DNSRR(rrname="cdn.example.net", type="NS", rdata="ns.example.net"),
        DNSRRMX(rrname="cdn.example.net", exchange="mail.example.net"),
    ]
    for name in NAME, _LONGEST_NAME, "41.30.20.10.in-addr.arpa", "h41.10-20-30.a--b1.example":
        yield bytes(DNS(qd=DNSQR(qname=name), ar=subnet))
    response = DNS(qr=1, qd=DNSQR(qname=NAME), an=answers, ar=subnet)
    yield bytes(response)
    yield bytes(dns_compress(response))


def tls_records() -> Iterator[bytes]:
    for name in NAME, _LONGEST_NAME, None:
        yield traffic.client_hello(name)
    hello = traffic.client_hello(NAME, "private")
    yield b"\x14\3\3\0\1\1" + hello
    yield b"".join(hello[:3] + len(p).to_bytes(2) + p for p in (hello[5:7], hello[7:]))
    yield b"\x16\3\1\0\x33\1\0\0\x2f\3\3" + bytes(33) + b"\0\x08\7example\1\0"


def http_requests() -> Iterator[bytes]:
    yield traffic.request(NAME, "/a?b", "User-Agent: curl/8 \r\nCookie: c=d\r\n")
    yield traffic.request(f"{_LONGEST_NAME}:8080")
    yield traffic.request("[2001:db8::1]", f"https://{NAME}:443/a")
    yield f"CONNECT {NAME}:443 HTTP/1.0\n\n".encode()


def _unsealed(frames: bytes, version: int = traffic.QUIC_1) -> bytes:
    first = 0xD1 if version == traffic.QUIC_2 else 0xC1
    header = bytes([first]) + version.to_bytes(4) + b"\4abcd\0\3tok"
    return header + (0x4000 | len(frames) + 18).to_bytes(2) + b"\0\7" + frames + bytes(16)


def _quic() -> Iterator[bytes]:
    hello = traffic.client_hello(NAME, "h3")[5:]
    acknowledgements = bytes.fromhex("01 0205000100 0000 0305000000 010203 00")
    late, early = traffic.crypto_frame(100, hello[100:]), traffic.crypto_frame(0, hello[:100])
    for version in traffic.QUIC_1, traffic.QUIC_2, 0xFF00001D:
        yield _unsealed(traffic.crypto_frame(0, hello), version)
    yield _unsealed(acknowledgements + late + early)
    yield _unsealed(late) + _unsealed(early)


# As in frames.h, lispp.c and ibf.c.
_INBOUND, _ENDS_BURST, _SECOND_LATER, _HAS_ROOM, _IS_SIGNED = 1, 2, 8, 16, 32
_ROTATES, _GUARDS, _GUESSES_DIRECTION = 1, 2, 16


def _burst(frames: Iterable[bytes | Packet], flags: int = 0, choice: int = 0) -> bytes:
    *others, last = map(bytes, frames)
    marked = [(flags, frame) for frame in others] + [(flags | _ENDS_BURST, last)]
    return b"".join(struct.pack(">BBH", f, choice, len(frame)) + frame for f, frame in marked)


def _under_each(snapshots: list, inputs: Iterable[bytes]) -> Iterator[bytes]:
    return (bytes([snapshot]) + frames for frames in inputs for snapshot in range(len(snapshots)))


def _shared_captures() -> Iterator[tuple[bytes, list[bytes]]]:
    for path in (DATA / "captures" / name for name in CAPTURES):
        if "pcap" in path.name:
            content = path.read_bytes()
            yield (
                gzip.decompress(content) if path.suffix == ".gz" else content,
                ethernet_frames_of(path),
            )


def _shared_bursts() -> Iterator[bytes]:
    return (_burst(frames[:8]) for _, frames in _shared_captures() if frames)


def _short_frames(direction: str) -> list[bytes]:
    frames = [frame for frame in every_kind(direction) if len(frame) < 1000]
    clock = {"flags": "A", "options": [("NOP", None), ("Timestamp", (1, 2))]}
    for family in 4, 6:
        timed = flows.flow(family, TCP, (CLIENT[family], 40000), direction, **clock)
        passing = flows.flow(family, UDP, (CLIENT[family], 8443), "in", 123)
        frames += [bytes(ETHER / timed), flows.error(family, SERVER[family], CLIENT[family], timed)]
        frames += [flows.error(family, flows.GATEWAY[family], SERVER[family], passing)]
    return [*frames, bytes(ETHER / ip(6, "fe80::1") / ICMPv6ND_NA(tgt=CLIENT[6]))]


def _fragments(packet: Packet) -> list[bytes]:
    return flows.pieces(packet / bytes(1250))


def _lispp() -> Iterator[bytes]:
    for inbound, direction in enumerate(("out", "in")):
        yield from (_burst([frame], inbound) for frame in _short_frames(direction))
        yield _burst(_short_frames(direction)[:30], inbound)
        yield from (_burst([frame], inbound) for frame in unusual(direction))
        yield _burst(unusual(direction)[-3:], inbound)
        for family in 4, 6:
            yield _burst(many_flows(family, direction, 20), inbound) * 2
            first, last = _fragments(flows.flow(family, UDP, (CLIENT[family], 9999), direction))
            yield _burst([last], inbound) + _burst([first, last], inbound | _SECOND_LATER)
    ends = [(CLIENT[4], 40000 + n) for n in range(10)]
    # Under the next key, this one would take the first's outside endpoint.
    with snapshots.temporary_site() as site:
        rival = Wire(site, END + 60).back(oracle(4).map(*ends[0]))
    old, new = [quick_frame(end) for end in ends], quick_frame(rival, flags="S")
    yield _burst(old) + _burst([new], 0, _GUARDS) + _burst(old[:2], 0, _ROTATES)


def _paths() -> Iterator[bytes]:
    chance = random.Random(0)
    for number, pools in enumerate(snapshots.RANDOM_POOLS):
        for inbound, direction in enumerate(("out", "in", "auto")):
            frames = list(random_frames(chance, pools, direction, 18))
            steps = (0, _ROTATES) if inbound < 2 else (_GUESSES_DIRECTION,)
            yield bytes([number]) + b"".join(_burst(frames, inbound & 1, step) for step in steps)


def _esp_fragments(peer: esp.Peer, inner: Packet, to: dict[str, Any]) -> Iterator[list[bytes]]:
    """Reversed, duplicated, overlapping, marked CE, too long for the link; and IKE's."""
    parts = esp.in_fragments(peer.seal(inner, 2, **to), 16)
    yield parts[::-1]
    yield [parts[1], *parts]
    yield [parts[1], parts[1][:-1] + b"?", *parts]
    yield esp.in_fragments(peer.seal(inner, 2, **to, **{"tos" if peer.outer == 4 else "tc": 3}), 32)
    yield esp.in_fragments(peer.seal(inner / bytes(1600), 2, **to), 1000)
    if to["udp"]:
        ike = esp.in_fragments(peer.frame(bytes(40), **to), 16)
        yield [ike[1], ike[0], *ike[2:]]


def _esp() -> Iterator[bytes]:
    for side, number in ((s, n) for s in (0, 1) for n in range(len(snapshots.TUNNELS))):
        for family in 4, 6:
            own, other = (
                snapshots.network(s, number, family).partition("/")[0] for s in (side, 1 - side)
            )
            sent = [
                ETHER / esp.outgoing(family, bytes(n), src=own, dst=other) for n in (5, 70, 1400)
            ]
            bursts = [_burst(sent[:2], _HAS_ROOM), _burst(sent[2:], _HAS_ROOM)]
            suite, outer, options = snapshots.TUNNELS[number]
            if suite == "null":
                peer = esp.Peer(
                    esp.SUITES[suite], outer, spis=(0x100, snapshots.spi(1 - side, number))
                )
                inner = esp.incoming(family, src=other, dst=own)
                to = {"udp": options.get("udp_ports"), "dst": (esp.NEAR, esp.FAR)[side][outer]}
                bursts.append(_burst([peer.seal(inner, n, **to) for n in (1, 200, 1)], _INBOUND))
                bursts += (_burst(f, _INBOUND | _HAS_ROOM) for f in _esp_fragments(peer, inner, to))
            if family == 4:
                ip_options = [IPOption_RR(routers=["0.0.0.0"]), IPOption_Router_Alert()]
                long = esp.outgoing(
                    4, bytes(range(250)) * 12, src=own, dst=other, options=ip_options
                )
                bursts.append(_burst([ETHER / long], _HAS_ROOM))
            yield from (bytes([side + routed]) + burst for burst in bursts for routed in (0, 2))
    for inbound, direction in enumerate(("out", "in")):
        for routed, frame in zip(cycle((0, 2)), _short_frames(direction)):
            yield bytes([routed]) + _burst([frame], inbound | _HAS_ROOM)


def _ibf_frames() -> list[bytes]:
    return ibf.mixed_frames(ibf_oracle.Node(ibf.NAME, ibf.KEY), 0)


def _ibf() -> Iterator[bytes]:
    full = ibf_oracle.frame(2**256 - 1, bytes(16))
    for number, frame in enumerate([*_ibf_frames(), full, every_kind("out")[4]]):
        yield _burst([frame, frame], _IS_SIGNED * (number % 2), number % 3)


def _conversations(family: int) -> Iterator[list[Packet | bytes]]:
    first, second = (traffic.client(n, family) for n in (0, 16))
    for message in dns_messages():
        way = traffic.from_server(first) if message[2] & 0x80 else traffic.between(first)
        asked = [traffic.query(client, NAME, 53) for client in (second, first)]
        yield [*asked, way / UDP(sport=53, dport=53) / message]
    hello, over_tcp = traffic.client_hello(NAME), len(message).to_bytes(2) + message
    for port, content in (443, hello), (80, next(http_requests())), (53, over_tcp):
        talk = traffic.Connection(first, service=port).send_pieces(content, [30]).reply(b"answer")
        yield talk.send(options=[("MSS", 1400), ("SAck", (5000, 5003))]).send(flags="FA").packets
        yield [
            traffic.Connection(c, service=port).send(content).packets[-1] for c in (first, second)
        ]
    parts = traffic.crypto_frame(0, hello[5:50]), traffic.crypto_frame(45, hello[50:])
    yield [traffic.quic(first, traffic.initial(part, n)) for n, part in enumerate(parts)]
    yield [traffic.quic(first, b"plain")] * 3
    yield _fragments(traffic.quic(first, b"").payload)
    yield [traffic.between("fe80::1", "ff02::1:ff00:7") / ICMPv6ND_NS(tgt=CLIENT[6])]


def _feeds() -> Iterator[bytes]:
    talks = (_burst(talk) for family in (4, 6) for talk in _conversations(family))
    yield from _under_each(snapshots.FEEDS, talks)
    query = traffic.quick_query(traffic.client(0), NAME)
    yield from (b"\0" + _burst([wrap(query)]) for wrap in mirrors.WRAPS.values())
    pool, clients = bytes([198, 51, 100]), bytes([10, 20, 30])
    singles = [_burst([frame.replace(pool, clients)]) for frame in _short_frames("out")]
    for number, burst in enumerate([*singles, *_shared_bursts()]):
        yield bytes([number % len(snapshots.FEEDS)]) + burst


def _capture_files() -> Iterator[bytes]:
    packet = bytes(flows.flow(6, UDP, (CLIENT[6], 40000)))
    ends = {"src": snapshots.network(0, 0, 6)[:-3], "dst": snapshots.network(1, 0, 6)[:-3]}
    protected = bytes(esp.outgoing(6, **ends))
    headers = {
        **{0: b"\x18\0\0\0", 1: bytes(12) + b"\x86\xdd", 9: b"\xff\3\0\x57", 50: b"\x57"},
        **{51: b"\x11\0\0\1\0\x32\0\x57", 101: b"", 113: bytes(14) + b"\x86\xdd"},
        276: b"\x86\xdd" + bytes(18),
    }
    for order, (link_type, header) in zip(cycle("<>"), headers.items()):
        records = [pcap.Record(header + inner, NOW) for inner in (packet, protected)]
        yield pcap.write(records, link_type, order, nanoseconds=link_type > 50)
    late_first = _fragments(flows.flow(6, UDP, (CLIENT[6], 40000)))[::-1]
    for order, frames in ("<", late_first), (">", _ibf_frames()[2:4]), ("<", every_kind("in")[:6]):
        blocks = pcap.Pcapng(order)
        options = {2: b"eth0", 9: b"\x09", 13: b"\0", 14: bytes(8), 1: b"note"}
        start = (
            blocks.section({1: b"note"}) + blocks.interface(1, options) + blocks.block(4, "I", 0)
        )
        packets = [blocks.packet(frame, NOW * 10**9, options={2: bytes(4)}) for frame in frames]
        old = blocks.block(2, "6I", 0, 0, 0, 20, 20, 0, data=bytes(16))
        yield start + b"".join(packets) + old + blocks.block(3, "I", len(frames[0]), data=frames[0])


def _capture() -> Iterator[bytes]:
    modes = [(0, 0xF0), (0, 10), (1, 0), (1, 2), (2, 4), (3, 4), (0, 1)]
    yield from (bytes([*mode, 100]) + file for file in _capture_files() for mode in modes)
    yield from (b"\0\0\x40" + content[:2000] for content, _ in _shared_captures())


_TEXTS = [
    *("198.51.100.7:40000", "[2001:db8::7]:443", "192.0.2.0/25 # a\r\n192.0.2.128/25\n::1/128\n"),
    *("0123456789\n" * 20, "01\n" + "10" * 120 + "\n", "7.0." * 16 + "ip6.arpa", "a-0a141e29-b"),
]

SEEDS: dict[str, Callable[[], Iterable[bytes]]] = {
    "lispp": lambda: _under_each(snapshots.POOL_OPTIONS, _lispp()),
    "paths": _paths,
    "esp": _esp,
    "ibf": lambda: _under_each(snapshots.FORWARDERS, _ibf()),
    "feeds": _feeds,
    "capture": _capture,
    "dns": lambda: (_ROOM + message for message in dns_messages()),
    "tls": lambda: (_ROOM + records for records in tls_records()),
    "quic": lambda: (b"\1\0" + datagram for datagram in _quic()),
    "http": lambda: (_ROOM + b"\0\x20" + request for request in http_requests()),
    "text": lambda: (bytes([cipher, 8]) + text.encode() for text in _TEXTS for cipher in range(3)),
}
