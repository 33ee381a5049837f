"""The cycle model counts what really runs, and its constants still fit the paper."""

import json
import subprocess

import pytest

from bench.calibration import PAPER_LATENCY_US, PAPER_MPPS, fit, paper_experiment
from tests.support.needs import need_tools
from wireveil.card_tools import toolchain
from wireveil.card_tools.profile import chip
from wireveil.card_tools.profile.calibration import FROZEN
from wireveil.card_tools.profile.emulator import EmulatedCard
from wireveil.card_tools.profile.estimate import Estimate
from wireveil.card_tools.profile.measured import measure
from wireveil.card_tools.profile.report import as_text
from wireveil.card_tools.profile.tracer import Tracer
from wireveil.card_tools.profile.traffic import flow_frames
from wireveil.common.errors import WireveilError
from wireveil.device.module import build_bank
from wireveil.device.registers import Registers
from wireveil.lispp.profile import run_experiment


@pytest.fixture(autouse=True)
def _compiler():
    need_tools(toolchain.COMPILER)


def keyed_card(site, **defines):
    card, keyring = EmulatedCard(toolchain.link_image(defines, site.directory)), site.keyring()
    registers = Registers(card)
    registers.load(build_bank(keyring, 1772373900, registers.control))
    return card, [
        frame for pool in keyring.config.pools for frame in flow_frames(pool.prefix.network, 4)
    ]


def test_the_profiled_image_translates_as_the_host_does(site):
    card, frames = keyed_card(site, WV_PROFILED=1)
    tracer = Tracer(card)
    assert [tracer.trace(frame) for frame in frames] == site.rewrite(frames)


def test_the_tracer_counts_a_program_whose_cost_is_known(tmp_path):
    (tmp_path / "plugin.s").write_text("""
        .set noreorder
        .globl wv_runtime_receive
        .type wv_runtime_receive, @function
    wv_runtime_receive:
        li $8, 3
    1:  lui $9, 0x0100      # Local Memory
        srl $10, $8, 2
        andi $10, $10, 4    # one instruction with the shift
        lw $11, 0($9)       # one slot after its pointer: waits two
        lui $9, 0x0200      # CLS
        lw $11, 0($9)
        addiu $8, $8, -1
        bnez $8, 1b
        nop
        jr $31
        nop
        .size wv_runtime_receive, . - wv_runtime_receive
        .section .lmem.0, "aw"
        .word 0
        .section .cls.0, "aw"
        .word 0
    """)
    io = toolchain.RUNTIME[1]
    options = "-O2 -G0 -fno-pic -mno-abicalls -ffreestanding -nostdlib -static -Wl,--build-id=none"
    command = [toolchain.COMPILER, *options.split(), *toolchain.include_options()]
    subprocess.run([*command, "-c", "plugin.s"], cwd=tmp_path, check=True)
    link = [
        "-T",
        toolchain.LINKER_SCRIPT,
        "plugin.o",
        io,
        "-Wl,--defsym=wv_runtime_check_transfer=0",
    ]
    subprocess.run([*command, *link, "-o", "image"], cwd=tmp_path, check=True)
    tracer = Tracer(EmulatedCard(tmp_path / "image"))
    tracer.trace(b"")
    expected = {"instructions": 26, "fused_shifts": 3, "pointer_waits": 6, "taken_branches": 2}
    assert tracer.events["leave"] == {**expected, "lmem": 3, "cls": 3}
    assert chip.own_cycles(tracer.events["leave"]) == 26 - 3 + 6 + 2 * 3 + 3 * 2


@pytest.mark.parametrize(
    ("between", "waited"),
    [
        ("", {"ctm": 1}),
        ("cls_read(&other, near, 4);", {"cls": 1, "ctm": 1}),
        ("mem_read32(&other, far, 4);", {"imem": 1, "idle_swaps": 1}),
    ],
)
def test_reads_in_flight_cost_their_longest_wait_and_show_nothing_before_it(
    tmp_path, between, waited
):
    source = tmp_path / "sample.c"
    source.write_text(f"""
        #include <nfp/cls.h>
        #include <nfp/mem_bulk.h>
        #include <pif_plugin.h>
        WV_PER_ISLAND uint32_t near[1] = {{1}};
        WV_ISLAND_CTM uint32_t middle[1];
        WV_CHIP_IMEM uint32_t far[1] = {{1}};
        WV_PER_ENGINE __attribute__((used)) uint32_t in_lmem = 1;
        WV_PER_THREAD __attribute__((used)) uint32_t in_thread = 1;
        int pif_plugin_wv_pipeline(EXTRACTED_HEADERS_T *headers, MATCH_DATA_T *data) {{
            uint32_t first = 1, second, other, early;
            SIGNAL one, two;
            __cls_read(&first, near, 4, 4, sig_done, &one);
            __mem_read32(&second, middle, 4, 4, sig_done, &two);
            {between}
            early = first;
            wait_for_all(&one, &two);
            return early != 1 && first == 1 ? PIF_PLUGIN_RETURN_FORWARD : PIF_PLUGIN_RETURN_DROP;
        }}
    """)
    tracer = Tracer(EmulatedCard(toolchain.link_image({}, tmp_path, source)))
    assert tracer.trace(bytes(64))
    events = tracer.events["leave"]
    assert {e: events[e] for e in (*chip.LATENCIES, "idle_swaps") if events[e]} == waited


def test_the_frozen_constants_still_give_the_figures_they_were_fitted_to():
    traces = {family: run_experiment(paper_experiment(family)) for family in PAPER_MPPS}
    for constants, tolerance in ((fit(traces), 0.02), (FROZEN, 0.05)):
        estimates = {family: Estimate(trace, constants) for family, trace in traces.items()}
        rates = {family: estimate.mpps() for family, estimate in estimates.items()}
        assert rates == pytest.approx(PAPER_MPPS, rel=tolerance)
        latency = sum(estimate.added_latency_us() for estimate in estimates.values()) / 2
        assert latency == pytest.approx(PAPER_LATENCY_US, rel=tolerance)


def test_json_is_labelled_and_adds_up(site):
    profile = json.loads(site.run("profile", "--family=4", "--engine=round-table", "--json").stdout)
    stages = profile["stages"]
    assert (profile["source"], profile["engine"]) == ("model", "round-table")
    assert sum(stage["cycles"] for stage in stages.values()) == pytest.approx(
        profile["cycles"], abs=3
    )
    assert 8 <= stages["cipher"]["counts"]["imem"] < 8.6
    low, high = profile["added_latency_us_range"]
    assert low < profile["added_latency_us"] < high
    low, high = profile["mpps_range"]
    assert 1.5 * low < profile["mpps"] < high  # The run time's doubt is in it.
    for table in ("functions", "lines"):
        for key in ("cycles", "wait_cycles"):
            assert sum(row[key] for row in profile[table]) == pytest.approx(profile[key], rel=0.01)
    (entry,) = (f for f in profile["functions"] if f["function"] == "pif_plugin_wv_pipeline")
    assert entry["total_cycles"] == pytest.approx(profile["cycles"], abs=1)


def test_a_table_and_a_chart(site):
    done = site.run("profile", "--family=6", "--engine=baseline", "--aes-rounds=3", "--chart=c.svg")
    assert done.stdout.startswith("Modelled, not measured: IPv6, baseline engine")
    assert "<svg" in (site.directory / "c.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--family=6 --engine=round-table", "up to 40 bits"),
        ("--aes-rounds=2", "3<=x<=10"),
        ("--lmem-tables=3 --cls-tables=3", "between 1 and 4"),
        ("--module=ibf --engine=baseline", "choose from aes, moustique, static"),
        ("--k=3", "--k is not for lispp"),
    ],
)
def test_what_cannot_be_profiled(site, options, message):
    assert message in site.run("profile", *options.split(), status=2).stderr


def test_a_cards_own_counters(site):
    """In the stand-in, each reading of the clock is one tick later."""
    card, frames = keyed_card(site.configure(mapping="paper"), WV_TIMESTAMPS=1)
    profile = measure(card, lambda: [card.receive(frame) for frame in frames])
    assert (profile["source"], profile["packets"], profile["cycles"]) == (
        "card",
        len(frames),
        5 * 16,
    )
    assert as_text(profile).startswith("Measured on the card, over 8 packets")
    with pytest.raises(WireveilError, match="no packet"):
        measure(card, lambda: None)
    with pytest.raises(WireveilError, match="TIMESTAMPS=1"):
        measure(keyed_card(site)[0], lambda: None)


def test_each_ibf_function_has_its_cycles(site):
    profile = json.loads(site.run("profile", "--module=ibf", "--json").stdout)
    static, aes, moustique = (
        profile["compared"][f]["cycles"] for f in ("static", "aes", "moustique")
    )
    assert (profile["source"], profile["module"], profile["cycles"]) == ("model", "ibf", aes)
    # Three links, each of 160 table reads.
    assert profile["stages"]["cipher"]["counts"]["lmem"] > 3 * 160
    assert static + 3 * 160 * 4 < aes < moustique
    assert "\nmoustique " in as_text(profile)


def test_a_tunnels_cost_grows_with_its_packets(site):
    options = ["--module=esp", "--suite=aes-gcm", "--inbound", "--key-bits=256", "--json"]
    profile = json.loads(site.run("profile", *options).stdout)
    assert profile["subject"] == "100 bytes out of an IPv4 tunnel, aes-gcm"
    # Fourteen rounds read one entry for each byte, in at least four instructions.
    assert 14 * 4 < profile["cycles_per_byte"] < profile["stages"]["cipher"]["cycles"] / 88
