"""The vector path gives Micro-C's bytes and counters, for random configurations and packets."""

import random
from contextlib import contextmanager
from hashlib import sha256

import pytest

from testbed.in_memory import InMemoryBox
from tests.support.random_traffic import (
    LISTS,
    UNLINKED,
    frame,
    random_flow,
    random_frames,
    random_pools,
    replies_to,
)
from tests.support.site import DAY_START, NOW
from wireveil.native import lib
from wireveil_tables.pool_counters import LEDGER_CELL_WORDS

PATHS = [lib.WV_AVX2, lib.WV_AVX512]


@contextmanager
def limited_to(simd):
    usual = lib.wv_simd()
    lib.wv_simd_limit(simd)
    try:
        yield lib.wv_simd()
    finally:
        lib.wv_simd_limit(usual)


@pytest.fixture(params=PATHS, ids=["avx2", "avx512"])
def simd(request):
    with limited_to(request.param) as found:
        if found != request.param:
            pytest.skip("this CPU lacks those instructions")
    return request.param


def compare_rewrites(site, simd, chance, pools):
    site.configure(*pools, top=LISTS)
    for direction in ("out", "in", "auto"):
        frames, results = list(random_frames(chance, pools, direction, 1500)), []
        for limit in (lib.WV_NO_SIMD, simd):
            with limited_to(limit):
                results.append((site.rewrite(frames, direction), site.summary))
        assert results[0] == results[1]
        assert site.summary["translated"] > 100


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_micro_c(site, simd, seed):
    chance = random.Random(seed * 2 + simd)
    compare_rewrites(site, simd, chance, random_pools(chance))


@pytest.mark.parametrize("mapping", ["per-flow", "per-site"])
def test_it_walks_past_an_exemption_that_fills_half_a_block_of_the_map(site, simd, mapping):
    """About one result in 140 lands on these."""
    exempt = [f"10.0.{third}.8/29" for third in range(60)]
    pool = {"prefix": "10.0.0.0/16", "mapping": mapping, "exempt": exempt}
    compare_rewrites(site, simd, random.Random(simd), [pool])


@pytest.mark.parametrize("seed", range(3))
def test_it_counts_pools_and_subscribers_as_micro_c_does(site, simd, seed):
    chance, results = random.Random(seed * 2 + simd), []
    # Subscribers' numbers that are exact, and hashed from one, two and four words.
    pools = [
        *random_pools(chance)[:3],
        {"prefix": "9.0.0.0/20"},
        {"prefix": "8.0.0.0/10"},
        {"prefix": "2fff::/24"},
        {"prefix": "2ffe::/20", "delegation": 128},
    ]
    frames = list(random_frames(chance, pools, "out", 3000))
    for limit in (lib.WV_NO_SIMD, simd):
        site.configure(*pools, keys={"archive": f"archive{limit}"}, top=LISTS)
        with limited_to(limit):
            box = InMemoryBox(site.keyring(), NOW)
            box.send(replies_to(sorted(box.send(frames))), 1)
        cells = box.memory.read("wv_pool_cells", 0, 4 * LEDGER_CELL_WORDS * (len(pools) + 1))
        results.append((box.key_manager.status()["pool_counters"], sha256(cells[0]).digest()))
        box.key_manager.close()
    assert results[0] == results[1]
    assert all(pool["active_subscribers"] > 20 for pool in results[0][0][-4:])


def through_rotations(site, seed, pools):
    """Flows that start before, at and after two rotations, and a table that fills."""
    chance, seen = random.Random(seed), []
    flows = [random_flow(chance, pools, 0) for _ in range(12000)]
    # So many to one server, from the last and smallest pool, that some are displaced.
    for at in range(0, len(flows), 2):
        own = bytes([9, 0, 0, chance.randint(1, 14)])
        flows[at] = own, bytes([203, 0, 113, 9]), (chance.randrange(28000, 1 << 16), 443), 6
    box = InMemoryBox(site.keyring(), NOW)
    for step, seconds in enumerate([-400, -200, -5, 0.1, 3, 200, 86400 - 5, 86400 + 3]):
        box.advance(DAY_START + 86400 + seconds)
        some = chance.choices(flows[: 1500 * (step + 1)], k=2000)
        left = sorted(box.send(frame(chance, *flow, 0) for flow in some))
        seen.append((left, sorted(box.send(replies_to(left[::2]), 1))))
    status = box.key_manager.status()
    box.key_manager.close()
    return seen, status["counters"], status["pool_counters"], status["pins"]


@pytest.mark.parametrize("seed", range(2))
def test_it_equals_micro_c_with_pins(site, simd, seed):
    chance, results = random.Random(seed * 2 + simd), []
    small = {"prefix": "9.0.0.0/28", "kept_ports": ["0-27000"], "unlink": UNLINKED}
    pools = [*random_pools(chance)[:4], small]
    for limit in (lib.WV_NO_SIMD, simd):
        keys = {"archive": f"archive{limit}"}
        site.configure(*pools, keys=keys, top=f"{LISTS}[pins]\nflows = {1024 << 4 * (seed & 1)}")
        with limited_to(limit):
            results.append(through_rotations(site, seed, pools))
    assert results[0] == results[1]
    _, counters, _, pins = results[0]
    assert any(counter["reason"] == "pinned" for counter in counters)
    assert pins["displacements"] or pins["capacity"] == 1024
