"""The baseline engine costs what the published firmware does, so that beating it means something.

That firmware takes 4,400 PowerPC instructions at clang -O2 and 700 CLS reads for an IPv4 /24.
"""

import subprocess
from ipaddress import ip_network

import pytest
from unicorn import UC_HOOK_CODE, UC_HOOK_MEM_READ

from bench.calibration import paper_experiment
from tests.support.needs import need_tools
from wireveil.card_tools import toolchain
from wireveil.card_tools.build.options import parse_options
from wireveil.card_tools.profile.emulator import EmulatedCard
from wireveil.card_tools.profile.estimate import BASELINE_EXCESS
from wireveil.card_tools.profile.traffic import flow_frames
from wireveil.device.module import build_bank
from wireveil.device.registers import Registers


def powerpc_image(defines, directory):
    need_tools("clang", "ld.lld")
    options = ["--target=powerpc-linux-gnu", "-O2", "-ffreestanding", "-fno-pic", "-w", "-c"]
    options += [*toolchain.include_options(), *(f"-D{k}={v}" for k, v in defines.items())]
    sources = [toolchain.PLUGIN, *toolchain.RUNTIME]
    subprocess.run(["clang", *options, *sources], cwd=directory, check=True)
    link = ["ld.lld", "-T", toolchain.LINKER_SCRIPT, *directory.glob("*.o"), "-o", "image.elf"]
    # clang copies an ICMP error's header with memcpy, which this packet never reaches.
    link.append("--unresolved-symbols=ignore-all")
    subprocess.run(link, cwd=directory, check=True)
    return directory / "image.elf"


def test_less_its_known_excess_it_costs_what_the_published_code_does(tmp_path):
    experiment = paper_experiment(4)
    card, keyring = (
        EmulatedCard(
            powerpc_image(parse_options(experiment.whole_build().options).defines, tmp_path)
        ),
        experiment.keyring(),
    )
    registers = Registers(card)
    registers.load(build_bank(keyring, 0, registers.control))
    first, frame = flow_frames(ip_network(experiment.prefix), 2)
    card.receive(first)

    instructions, reads = [], []
    for name, place in card.symbols.items():
        if name.startswith(("wv_baseline_", "wv_aes_table")):
            hook, seen = (
                (UC_HOOK_MEM_READ, reads)
                if place.start in card.sections[".cls"]
                else (UC_HOOK_CODE, instructions)
            )
            card.cpu.hook_add(
                hook, lambda *event: event[-1].append(1), seen, place.start, place.stop - 1
            )
    card.cpu.ctl_flush_tb()
    assert card.receive(frame) not in (None, frame)
    print(f"{len(instructions)} instructions, {len(reads)} CLS reads")
    assert len(instructions) / BASELINE_EXCESS == pytest.approx(4400, rel=0.02)
    assert len(reads) == pytest.approx(700, rel=0.15)
