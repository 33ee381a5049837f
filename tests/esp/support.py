"""A gateway's configuration, and scapy as its peer."""

import hashlib
import itertools
import json
from typing import NamedTuple

from scapy.layers.inet import IP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, fragment6
from scapy.layers.ipsec import ESP, SecurityAssociation
from scapy.packet import Raw

from tests.support.site import ETHER

OUT_SPI, IN_SPI = 0x101, 0x102
NEAR = {4: "192.0.2.1", 6: "2001:db8:e::1"}
FAR = {4: "192.0.2.2", 6: "2001:db8:e::2"}
NEAR_NETWORK = {4: "10.1.0.0/24", 6: "fd00:1::/64"}
FAR_NETWORK = {4: "10.2.0.0/24", 6: "fd00:2::/64"}
NEAR_HOST = {4: "10.1.0.5", 6: "fd00:1::5"}
FAR_HOST = {4: "10.2.0.7", 6: "fd00:2::7"}
LAYER = {4: IP, 6: IPv6}
ENGINES = ["auto", "micro-c"]
_identifications = itertools.count(40000)


class Suite(NamedTuple):
    name: str
    aes_size: int
    hmac_size: int = 0
    scapy_names: tuple[str, str] = ("AES-GCM", "NULL")

    def key(self, spi):
        size = self.aes_size and self.aes_size + 4 + self.hmac_size
        return hashlib.shake_128(f"{self.name} {spi}".encode()).digest(size)

    def split_key(self, spi):
        """The cipher's key with its salt, and HMAC's."""
        key = self.key(spi)
        return key[: self.aes_size + 4], key[self.aes_size + 4 :]


SUITES = {
    "gcm-128": Suite("aes-gcm", 16),
    "gcm-256": Suite("aes-gcm", 32),
    "ctr-128-sha256": Suite("aes-ctr-hmac-sha256", 16, 32, ("AES-CTR", "SHA2-256-128")),
    "ctr-256-sha256": Suite("aes-ctr-hmac-sha256", 32, 32, ("AES-CTR", "SHA2-256-128")),
    "ctr-128-md5": Suite("aes-ctr-hmac-md5", 16, 16, ("AES-CTR", "HMAC-MD5-96")),
    "null": Suite("null", 0, 0, ("NULL", "NULL")),
}
GCM = SUITES["gcm-256"]


def table(name, /, **keys):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None)
    return (f"[{name}]\n" if name == "esp" else f"[[{name}]]\n") + "".join(lines)


def protect(family=4, **keys):
    ends = {"src": NEAR_NETWORK[family], "dst": FAR_NETWORK[family]}
    spis = {"out_spi": OUT_SPI, "in_spi": IN_SPI}
    return table("policy", **(ends | {"action": "protect"} | spis | keys))


def sa(site, spi, src, dst, suite=GCM, **keys):
    key_file = f"{spi:x}.key" if suite.aes_size else None
    if key_file:
        site.write_key(key_file, suite.key(spi))
    return table(
        "sa", spi=spi, src=src, dst=dst, **({"suite": suite.name, "key_file": key_file} | keys)
    )


def sa_pair(site, suite=GCM, outer=4, *, out=None, into=None, spis=(OUT_SPI, IN_SPI), **both):
    return sa(site, spis[0], NEAR[outer], FAR[outer], suite, **both | (out or {})) + sa(
        site, spis[1], FAR[outer], NEAR[outer], suite, **both | (into or {})
    )


def configure(site, suite=GCM, outer=4, *, engine="auto", policies=None, more="", **options):
    """One tunnel for both inner families, beside the test network's two pools."""
    policies = protect(4) + protect(6) if policies is None else policies
    top = table("esp", engine=engine) + policies + sa_pair(site, suite, outer, **options) + more
    return site.configure(top=top)


def outgoing(family=4, payload=b"hello", **fields):
    fields = {"src": NEAR_HOST[family], "dst": FAR_HOST[family]} | fields
    return LAYER[family](**fields) / UDP(sport=40000, dport=7) / Raw(payload)


def incoming(family=4, payload=b"hello", **fields):
    fields = {"src": FAR_HOST[family], "dst": NEAR_HOST[family]} | fields
    return LAYER[family](**fields) / UDP(sport=7, dport=40000) / Raw(payload)


def outer_of(frame):
    return LAYER[frame[14] >> 4](frame[14:])


def in_fragments(frame, size):
    """scapy's fragments of a frame, each with `size` bytes of data at most."""
    packet = outer_of(frame)
    identification = next(_identifications)
    if packet.version == 4:
        packet.id, packet.chksum = identification, None
        parts = fragment(packet, size)
    else:
        header = IPv6ExtHdrFragment(nh=packet.nh, id=identification)
        whole = IPv6(src=packet.src, dst=packet.dst, tc=packet.tc) / header / Raw(frame[54:])
        parts = fragment6(whole, 48 + size)
    return [frame[:14] + bytes(part) for part in parts]


class Peer:
    """The far gateway."""

    def __init__(self, suite=GCM, outer=4, *, esn=False, spis=(OUT_SPI, IN_SPI)):
        self.outer, self.esn, self.sequence = outer, esn, 0
        self._opener, self._sealer = (self._association(suite, spi) for spi in spis)

    def _association(self, suite, spi):
        cipher_key, hmac_key = suite.split_key(spi)
        return SecurityAssociation(
            ESP,
            spi=spi,
            crypt_algo=suite.scapy_names[0],
            crypt_key=cipher_key or None,
            auth_algo=suite.scapy_names[1],
            auth_key=hmac_key or None,
            tunnel_header=LAYER[self.outer](src=FAR[self.outer], dst=NEAR[self.outer]),
            esn_en=self.esn,
        )

    def esp(self, inner, sequence=None):
        """From the SPI to the ICV."""
        self.sequence = self.sequence + 1 if sequence is None else sequence
        self._sealer.esn, self._sealer.seq_num = divmod(self.sequence, 2**32)
        return bytes(self._sealer.encrypt(inner.__class__(bytes(inner)))[ESP])

    def frame(self, esp, udp=None, **fields):
        fields = {"src": FAR[self.outer], "dst": NEAR[self.outer]} | fields
        if udp:
            return bytes(
                ETHER / LAYER[self.outer](**fields) / UDP(sport=udp[0], dport=udp[1]) / esp
            )
        protocol = {"proto" if self.outer == 4 else "nh": 50}
        return bytes(ETHER / LAYER[self.outer](**fields, **protocol) / Raw(esp))

    def seal(self, inner, sequence=None, **fields):
        return self.frame(self.esp(inner, sequence), **fields)

    def open(self, frame, high=0):
        """Returns the inner packet's bytes. scapy raises if the ICV is wrong."""
        outer = outer_of(frame)
        esp = frame[14 + (20 if self.outer == 4 else 40) + (8 if UDP in outer else 0) :]
        self._opener.esn = high
        return bytes(self._opener.decrypt(outer_of(self.frame(esp))))
