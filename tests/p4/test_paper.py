"""The LISPP paper's implementations, on BMv2, map as wireveil's `paper` does, and fail closed."""

import json
import random
from contextlib import ExitStack
from ipaddress import ip_network

import pytest
from ff3 import FF3Cipher
from scapy.layers.inet import TCP, UDP
from scapy.layers.l2 import Dot1AD, Dot1Q, Ether

from testbed.paper_switch import PaperSwitch, build_images, write_program
from tests.p4.bmv2 import compile_p4, complaints, skip_without_bmv2
from tests.support.card_frames import every_kind, unusual
from tests.support.site import ETHER, Site, ip
from wireveil.card_tools.build.paper import IMPLEMENTATIONS, macros_of
from wireveil.config.load import load_config

PURE_P4, AES_IN_MICRO_C, _ = IMPLEMENTATIONS
# Halves of 12 bits, of 42 and 41, of 10 (the fewest), and of 64 (the most).
POOLS = ("198.51.100.0/24", "2001:db8:1::/61", "203.0.113.16/28", "3fff::/16")
DIRECTIONS = ("out", "in")
every_direction = pytest.mark.parametrize("direction", DIRECTIONS)


def secrets(prefix):
    chance = random.Random(prefix)
    return chance.randbytes(16), chance.randbytes(7)


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    site, pools = Site(tmp_path_factory.mktemp("twin")), []
    for number, prefix in enumerate(POOLS):
        key, tweak = secrets(prefix)
        site.write_key(f"{number}.key", key)
        pools.append({"prefix": prefix, "key_file": f"{number}.key", "tweak": tweak.hex()})
    return site.configure(*pools, mapping="paper")


@pytest.fixture(scope="module")
def images(twin):
    skip_without_bmv2()
    return build_images(load_config(twin.config), twin.directory)


@pytest.fixture(scope="module", params=IMPLEMENTATIONS, ids=lambda each: each.name)
def implementation(request):
    return request.param


@pytest.fixture(scope="module")
def switches(images, implementation, tmp_path_factory):
    directory, image = tmp_path_factory.mktemp("switches"), images[implementation]
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(PaperSwitch(directory / name, image, inbound, [SEGMENT]))
            for inbound, name in enumerate(DIRECTIONS)
        }


def forward(switch, frames):
    return [sent.frame for sent in switch.forward(frames)]


def frame(prefix, direction, host=7, port=40000, transport=TCP, link=ETHER, **fields):
    network = ip_network(prefix)
    header, ports = ip(network.version, str(network[host])), (port, 443)
    if direction == "in":
        header.src, header.dst, ports = header.dst, header.src, ports[::-1]
    return bytes(link / header / transport(sport=ports[0], dport=ports[1], **fields) / b"data")


SEGMENT, OUTSIDER = frame(POOLS[0], "out"), frame("192.0.2.0/24", "out")


@every_direction
def test_ciphertexts_equal_ours(switches, twin, direction):
    chance, frames = random.Random(direction), []
    links = ETHER, ETHER / Dot1Q(), ETHER / Dot1AD() / Dot1Q()
    for prefix in POOLS:
        frames += [frame(prefix, direction, 0, 0), frame(prefix, direction, -1, 65535, UDP)]
        frames.append(frame(prefix, direction, transport=UDP, chksum=0))
        for link in links:
            host = chance.randrange(ip_network(prefix).num_addresses)
            transport = chance.choice([TCP, UDP])
            frames.append(frame(prefix, direction, host, chance.getrandbits(16), transport, link))
    assert forward(switches[direction], frames) == twin.rewrite(frames, direction)
    assert twin.summary["translated"] == len(frames)


@pytest.mark.parametrize("prefix", POOLS)
def test_ciphertexts_equal_the_ff3_packages_and_replies_come_back(switches, prefix):
    network, (key, tweak) = ip_network(prefix), secrets(prefix)
    bits = network.max_prefixlen - network.prefixlen + 16
    digits = FF3Cipher(key.hex(), tweak.hex(), radix=2).encrypt(f"{7 << 16 | 40000:0{bits}b}")
    outside = divmod(int(digits, 2), 1 << 16)
    assert forward(switches["out"], [frame(prefix, "out")]) == [frame(prefix, "out", *outside)]
    assert forward(switches["in"], [frame(prefix, "in", *outside)]) == [frame(prefix, "in")]


def test_a_udp_checksum_that_comes_to_zero_is_sent_as_ones(switches, twin):
    def checksum(packet):
        return Ether(packet)[UDP].chksum

    before = frame(POOLS[0], "out", transport=UDP)
    unlucky = (checksum(before) - checksum(*twin.rewrite([before]))) % 0xFFFF
    (after,) = forward(switches["out"], [frame(POOLS[0], "out", transport=UDP, chksum=unlucky)])
    assert checksum(after) == 0xFFFF


def changed(whole, at, *values):
    return whole[:at] + bytes(values) + whole[at + len(values) :]


@every_direction
def test_what_cannot_be_translated_is_dropped(switches, direction):
    tcp4, udp6 = frame(POOLS[0], direction), frame(POOLS[1], direction, transport=UDP)
    tagged = frame(POOLS[1], direction, link=ETHER / Dot1AD() / Dot1Q())
    frames = [whole[:size] for whole in (tcp4, udp6, tagged) for size in range(1, len(whole))]
    frames += [changed(tcp4, 14, 0x65), changed(udp6, 14, 0x40)]  # versions
    frames += [changed(tcp4, 16, 0, length) for length in (0, 19, 39)] + [changed(udp6, 19, 7)]
    frames += [changed(tcp4, 20, 0x20), changed(tcp4, 21, 1)]  # a first fragment, and a later one
    assert forward(switches[direction], frames) == []


@every_direction
def test_any_frame_that_leaves_is_as_ours(switches, twin, direction):
    frames = [*every_kind(direction), *unusual(direction)]
    left, ours = forward(switches[direction], frames), iter(twin.rewrite(frames, direction))
    assert [each.hex() for each in left if each not in ours] == []
    passed = set(left) & set(frames)
    assert 2 <= len(passed) < len(left) - 12


def test_the_passes_are_the_papers(switches, implementation):
    switch = switches["out"]
    switch.take_passes()
    assert len(switch.forward([SEGMENT, frame(POOLS[1], "out")])) == 2
    resubmits = {PURE_P4: 8 * (1 + 9 * 4 + 16 + 1), AES_IN_MICRO_C: 8}.get(implementation, 0)
    assert switch.take_passes() == 2 * (1 + resubmits)


def test_an_empty_table_drops_the_frame(images, tmp_path):
    image = images[PURE_P4]
    with PaperSwitch(tmp_path / "switch", image._replace(tables=image.tables[:-1])) as switch:
        assert forward(switch, [SEGMENT, OUTSIDER]) == [OUTSIDER]


@pytest.mark.parametrize("looping", [PURE_P4, AES_IN_MICRO_C], ids=lambda each: each.name)
def test_a_frame_that_loses_its_metadata_is_dropped(images, tmp_path, looping):
    program, image = tmp_path / "forgetful.json", images[looping]
    design = json.loads(image.program.read_text())
    (kept,) = design["field_lists"]
    kept["elements"].clear()
    program.write_text(json.dumps(design))
    with PaperSwitch(tmp_path / "switch", image._replace(program=program)) as switch:
        assert forward(switch, [SEGMENT, OUTSIDER]) == [OUTSIDER]


def test_the_cards_variant_type_checks_within_the_sdks_limits(
    twin, implementation, card_dialect, tmp_path
):
    source = write_program(implementation, macros_of(load_config(twin.config)), tmp_path)
    done = compile_p4(tmp_path / "out.json", card_dialect, "-DWV_MAC_COMMAND=1", source=source)
    assert (done.returncode, complaints(done)) == (0, [])
    design = json.loads((tmp_path / "out.json").read_text())
    assert len(design["actions"]) <= 256
    keyed = [t["name"] for stage in design["pipelines"] for t in stage["tables"] if t["key"]]
    assert keyed == [f"ingress.{table.name}" for table in implementation.tables]
