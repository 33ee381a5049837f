"""Each mapping is a bijection, and is the one that the docs specify."""

import random
from ipaddress import ip_address, ip_network

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rotation.asking import map_each
from tests.support.oracle import KEPT_PORTS, Oracle
from tests.support.site import DAY_START, NOW, SEED
from wireveil.common.endpoint import Endpoint
from wireveil.device.offline import OfflineDevice
from wireveil.lispp.lookup import Lookup
from wireveil.native import lib, pointer
from wireveil_tables.reasons import REASONS

REASON = {reason.name: number for number, reason in enumerate(REASONS)}
NETWORK = int(ip_address("198.51.100.0"))
_BATCH = 1 << 13
EXEMPT = ["198.51.100.1", "198.51.100.64/30", "198.51.100.10:8443/tcp", "198.51.100.11:22/tcp"]


def ask(device, addresses, ports, inbound=0, protocol=6, remote=0):
    """IPv4 look-ups in bulk; the columns are those of struct wv_query."""
    queries = np.zeros((len(addresses), 15), np.uint32)
    queries[:, 0], queries[:, 2], queries[:, 3], queries[:, 7] = inbound, protocol, remote, 443
    queries[:, 8], queries[:, 12] = addresses, ports
    lib.wv_lookup(device.address, pointer(queries), len(queries))
    return queries[:, 8], queries[:, 12], queries[:, 13]


def device_of(site):
    device = OfflineDevice(site.keyring())
    device.key_for(NOW)
    return device


def ask_whole_pool(device, inbound):
    answers, reasons = np.empty(1 << 24, np.uint32), np.empty(1 << 24, np.uint8)
    # In batches that stay in the CPU's cache.
    for first in range(0, 1 << 24, _BATCH):
        values = np.arange(first, first + _BATCH, dtype=np.uint32)
        part = slice(first, first + _BATCH)
        address, port, reasons[part] = ask(
            device, NETWORK + (values >> 16), values & 0xFFFF, inbound
        )
        answers[part] = (address - NETWORK) << 16 | port
        assert (address >> 8 == NETWORK >> 8).all()
    return answers, reasons


@pytest.mark.parametrize(
    ("mapping", "exempt"),
    [("paper", []), ("per-flow", []), ("per-flow", EXEMPT), ("paired", []), ("paired", EXEMPT)],
)
def test_all_of_a_24_is_a_bijection(site, mapping, exempt):
    device = device_of(site.configure("198.51.100.0/24", mapping=mapping, exempt=exempt))
    (out, why_out), (back, why_back) = ask_whole_pool(device, 0), ask_whole_pool(device, 1)
    values = np.arange(1 << 24, dtype=np.uint32)
    assert (back[out] == values).all()
    assert (why_back[out] == why_out).all()

    expected = np.full((256, 1 << 16), REASON[mapping], np.uint8)  # by host and port
    if mapping == "per-flow":
        expected[:, list(KEPT_PORTS)] = REASON["kept-port"]
    if mapping != "paper":
        expected[[0, 255]] = REASON["unusable-address"]
    if exempt:
        expected[[1, 64, 65, 66, 67]] = REASON["exempt"]
        expected[[10, 11], [8443, 22]] = REASON["exempt"]
    assert (why_out == expected.ravel()).all()
    assert (out == values)[why_out == REASON["exempt"]].all()
    keeps_port = (why_out == REASON["paired"]) | (why_out == REASON["kept-port"])
    assert (out.astype(np.uint16) == values.astype(np.uint16))[keeps_port].all()
    assert (out == values)[why_out <= REASON["kept-port"]].mean() < 0.03


@pytest.mark.parametrize("cipher", ["ff3-1", "ff1"])
@pytest.mark.parametrize("mapping", ["paper", "per-flow", "paired"])
@pytest.mark.parametrize(
    "prefix",
    [
        "192.0.2.16/28",
        "147.91.0.0/23",
        "10.16.0.0/12",
        "2001:db8::/112",
        "2001:db8::/41",
        "2001::/16",
    ],
)
def test_mappings_follow_the_specification(site, prefix, mapping, cipher):
    network, chance = ip_network(prefix), random.Random(prefix)
    exempt = [] if mapping == "paper" else [str(network[3])]
    site.configure(prefix, mapping=mapping, cipher=cipher, exempt=exempt)
    lookup = Lookup(site.keyring(), NOW)
    oracle = Oracle(SEED, DAY_START, prefix, cipher, mapping, exempt)
    ports = [53, 4500, *(chance.randrange(1 << 16) for _ in range(40))]
    hosts = [(chance.randrange(network.num_addresses), port) for port in ports]
    inside = [Endpoint(network[host], port) for host, port in hosts if oracle.allowed(host, port)]
    for remote in (443, 500):
        outside = map_each(lookup, inside, inbound=False, remote=Endpoint(network[0], remote))
        assert [(str(a), p) for a, p in outside] == [oracle.map(*e, remote) for e in inside]
        back = map_each(lookup, outside, inbound=True, remote=Endpoint(network[0], remote))
        assert back == inside


def test_an_exempt_service_is_for_its_protocol_alone(site):
    device = device_of(site.configure("198.51.100.0/24", exempt=EXEMPT))
    reasons = [ask(device, [NETWORK + 10], [8443], protocol=p)[2][0] for p in (6, 17, 33, 1)]
    assert reasons == [REASON["exempt"], *[REASON["per-flow"]] * 3]


def disjoint(networks):
    kept = []
    for network in networks:
        if not any(network.overlaps(other) for other in kept):
            kept.append(network)
    return kept


def networks(first, span, lengths):
    return st.builds(
        lambda offset, length: ip_network((first + offset, length), strict=False),
        st.integers(0, span - 1),
        st.sampled_from(lengths),
    )


def edges(prefixes):
    ends = {
        int(n[0]) + step for n in prefixes for step in (-1, 0, n.num_addresses - 1, n.num_addresses)
    }
    return sorted(end % 2**32 for end in ends)


@settings(max_examples=40)
@given(st.lists(networks(0, 2**32, range(8, 29)), min_size=1, max_size=90).map(disjoint))
def test_pools_are_found_exactly(site, pools):
    device = device_of(site.configure(*map(str, pools), mapping="paper", engine="t-table"))
    probes = edges(pools)
    *_, reasons = ask(device, probes, 40000)
    expected = [any(ip_address(probe) in pool for pool in pools) for probe in probes]
    assert list(reasons == REASON["paper"]) == expected


@settings(max_examples=40)
@given(
    st.lists(networks(10 << 24, 1 << 16, range(25, 33)), max_size=60),
    st.lists(st.tuples(networks(10 << 24, 600, [32]), st.sampled_from([0, 22, 23, 65535]))),
)
def test_exemptions_are_found_exactly(site, prefixes, services):
    exempt = [*map(str, prefixes), *(f"{host[0]}:{port}/tcp" for host, port in services)]
    device = device_of(site.configure("10.0.0.0/16", exempt=exempt, engine="t-table"))
    probes = edges([ip_network("10.0.0.0/30"), *prefixes, *(host for host, _ in services)])
    for port in (0, 22, 65535):
        expected = [
            any(ip_address(probe) in p for p in prefixes) or (ip_network(probe), port) in services
            for probe in probes
        ]
        assert list(ask(device, probes, port)[2] == REASON["exempt"]) == expected
