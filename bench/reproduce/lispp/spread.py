"""Figures 5 and 6: where one subscriber's connections appear to come from."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_address, ip_network
from pathlib import Path

from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap, wrpcap

from bench.reproduce import plots
from bench.reproduce.lispp.series import ADDRESSES, IDEAL_DEVIATION, KEY, address_series, shares
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    NOT_IN_TEXT,
    NOT_TESTED,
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
from bench.reproduce.verdicts import between
from testbed.box import wireveil
from testbed.network import SERVER

# The paper's device. Its packets are only ever written to a file.
POOL, DEVICE = ip_network("147.91.0.0/23"), "147.91.1.136"
HOST = int(ip_address(DEVICE)) % ADDRESSES
FIRST_PORT, REQUESTS = 50000, 8

End = tuple[str, int]


def _figure_5(_context: Context) -> Iterator[Part]:
    share = shares(address_series(HOST))
    figure, (axes,) = plots.panels(1, "encrypted host part", "share of the ports, %")
    axes.plot(100 * share, ".", color=plots.BLUE, label="measured")
    axes.axhline(100 / ADDRESSES, color=plots.PAPER, label="uniform, as the paper finds: 1/512")
    ends = [100 * (1 / ADDRESSES + sigmas * IDEAL_DEVIATION) for sigmas in (-2, 2)]
    axes.axhspan(*ends, color=plots.GREY, alpha=0.25, lw=0, label="where chance puts 95% of them")
    yield Plot(plots.finish(figure), "Measured: how often each of the 512 addresses appears.")
    chi_square = ((share - 1 / ADDRESSES) ** 2).sum() * ADDRESSES * 65536
    # Three standard deviations either side of its mean.
    least, most = (ADDRESSES - 1 + sigmas * (2 * (ADDRESSES - 1)) ** 0.5 for sigmas in (-3, 3))
    yield between("Each address is equally likely", chi_square, least, most, what="chi-square")
    yield Comparison(
        "Uniformity",
        [
            Row(
                "Addresses that appear",
                "",
                512,
                int((share > 0).sum()),
                Source.MEASURED,
                decimals=0,
            ),
            Row("Rarest address", "%", NOT_IN_TEXT, 100 * share.min(), Source.MEASURED, decimals=3),
            Row(
                "Commonest address",
                "%",
                NOT_IN_TEXT,
                100 * share.max(),
                Source.MEASURED,
                decimals=3,
            ),
            Row(
                "Chi-square; chance gives 511 ± 32",
                "",
                "uniform",
                chi_square,
                Source.MEASURED,
                "by eye",
                0,
            ),
        ],
        "The paper does not give its key, so each point differs from its plot; the spread is what "
        "65,536 fair draws from 512 addresses give.",
    )
    yield Data("shares", ["host_part", "share"], list(enumerate(share.tolist())))


def _rewritten(
    config: Path, direction: str, flows: Sequence[tuple[End, End]]
) -> list[tuple[End, End]]:
    source, target = config.with_name(f"{direction}.pcap"), config.with_name(f"{direction}-2.pcap")
    frames = [
        Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
        / IP(src=sender[0], dst=receiver[0])
        / UDP(sport=sender[1], dport=receiver[1])
        / DNS(qr=direction == "in", qd=[DNSQR(qname="example.com")])
        for sender, receiver in flows
    ]
    wrpcap(str(source), frames)
    wireveil("rewrite", "-c", config, "--direction", direction, source, target)
    return [((f[IP].src, f[UDP].sport), (f[IP].dst, f[UDP].dport)) for f in rdpcap(str(target))]


def _figure_6(context: Context) -> Iterator[Part]:
    config, key_file = context.directory / "wireveil.toml", context.directory / "paper.key"
    key_file.touch(0o600)
    key_file.write_text(KEY.key.hex())
    config.write_text(
        f'[[pool]]\nprefix = "{POOL}"\nmapping = "paper"\n'
        f'key_file = "{key_file.name}"\ntweak = "{KEY.tweak.hex()}"\n'
    )
    resolver = (SERVER[4], 53)
    asked = [(DEVICE, FIRST_PORT + number) for number in range(REQUESTS)]
    seen = [end for end, _ in _rewritten(config, "out", [(end, resolver) for end in asked])]
    answered = [end for _, end in _rewritten(config, "in", [(resolver, end) for end in seen])]
    rows = [
        ["{}:{}".format(*end) for end in ends] for ends in zip(asked, seen, answered, strict=True)
    ]
    yield Data("requests", ["Request from", "The resolver sees", "Reply goes to"], rows, shown=True)
    counts: list[tuple[str, Cell, int]] = [
        ("Requests translated", REQUESTS, sum(a != b for a, b in zip(asked, seen, strict=True))),
        ("Different addresses seen", NOT_IN_TEXT, len({address for address, _ in seen})),
        ("Of those, outside the /23", 0, sum(ip_address(a) not in POOL for a, _ in seen)),
        (
            "Replies that reach the asker",
            NOT_TESTED,
            sum(a == b for a, b in zip(asked, answered, strict=True)),
        ),
    ]
    yield between(
        "One device's consecutive requests seem to come from all over its /23",
        len({address for address, _ in seen if ip_address(address) in POOL}),
        least=REQUESTS - 1,  # Two of the eight share an address under one key in 19.
        what="the number of its addresses that they leave from",
    )
    yield Comparison(
        "Eight requests",
        [Row(name, "", paper, ours, Source.MEASURED, decimals=0) for name, paper, ours in counts],
        "The addresses and ports themselves depend on the key, which the paper does not publish.",
    )


FIGURE_5 = Item(
    "lispp-figure-5",
    LISPP,
    "Figure 5: one host's addresses",
    "One host of a /23 and each of its 65,536 ports, through the data plane's FF3-1 on 25 bits.",
    _figure_5,
)
FIGURE_6 = Item(
    "lispp-figure-6",
    LISPP,
    "Figure 6: eight DNS requests",
    f"Eight requests from the paper's {DEVICE}/23, and their replies, as a capture through "
    "wireveil rewrite with the paper's mapping.",
    _figure_6,
)
