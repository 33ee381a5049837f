"""Every engine against the packages ff3 and libffx, and against published answers."""

import itertools
import json
import os
import platform
import shutil
import subprocess
import sys

import pytest

from testbed.permutation import Permuter
from tests.lispp.cipher_checks import CIPHERS, check_against_oracle
from tests.lispp.test_vector_path import limited_to
from tests.support.needs import ROOT, data_file, need_tools
from tests.support.oracle import encryptor
from wireveil.keys.keyring import CipherKey
from wireveil.native import PACKAGE_DIRECTORY, lib
from wireveil_tables.c_header import write_headers

ENGINES = ["t-table", "round-table", "vector"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cipher", CIPHERS)
def test_every_width_matches_the_oracle(cipher, engine):
    for bits in [*range(20, 35), 40] if engine == "round-table" else range(20, 129):
        check_against_oracle(cipher, engine, bits, count=bits * 7 % 41)


def test_the_baseline_engine_matches_the_oracle():
    for bits in range(20, 129):
        check_against_oracle("ff3-1", "baseline", bits, count=3)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_burst_size_gives_the_same_answers(engine):
    permuter = Permuter(25, "ff3-1", engine, CipherKey(bytes(16), bytes(7)))
    expected = list(map(encryptor("ff3-1", bytes(16), bytes(7), 25), range(140)))
    for count in range(140):
        assert permuter.permute(range(count)) == expected[:count]


@pytest.mark.parametrize("engine", ["t-table", "vector"])
def test_the_lispp_known_answer(engine):
    key = CipherKey(
        bytes.fromhex("04040404030303030202020201010101"), bytes.fromhex("0000000fedcba9")
    )
    answer = Permuter(80, "ff3-1", engine, key).permute([0x123456789AFEDCBA9876])
    assert answer == [0x7E907EFB284706FF2B4D]


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        *itertools.product(["ff3-1-radix2-generated", "ff1-radix2-generated"], ENGINES),
        # None of these is narrow enough for a round table.
        *itertools.product(["ff1-acvp"], ["t-table", "vector"]),
    ],
)
def test_radix_2_vectors(name, engine):
    vectors = json.loads(data_file("vectors", f"{name}.json").read_text())
    widest = 40 if engine == "round-table" else 128
    cases = [c for c in vectors["cases"] if c["radix"] == 2 and 20 <= len(c["pt"]) <= widest]
    assert cases
    for case in cases:
        key = CipherKey(bytes.fromhex(case["key"]), bytes.fromhex(case["tweak"]))
        permuter = Permuter(len(case["pt"]), vectors["algorithm"].lower(), engine, key)
        assert permuter.permute([int(case["pt"], 2)] * 17) == [int(case["ct"], 2)] * 17
        assert permuter.permute([int(case["ct"], 2)], decrypt=True) == [int(case["pt"], 2)]


def check_under_qemu(cpu, vector_unit, **environment):
    need_tools("qemu-x86_64")
    code = f"from tests.lispp.cipher_checks import *; check_on_this_cpu({vector_unit})"
    command = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", code]
    assert subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode == 0


# Forced inlining would multiply the code to compile.
_GCC = (
    "gcc -O0 -Dalways_inline=unused -D_GNU_SOURCE -Imicroc -Ifirmware/cpu "
    "-include tests/support/vaes_by_halves.h"
)
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is x86-64's engine")


@x86_only
@pytest.mark.parametrize(("cpu", "vector_unit"), [("Nehalem", 0), ("Westmere", 1)])
def test_cpus_without_aes_or_avx2(cpu, vector_unit):
    check_under_qemu(cpu, vector_unit)


@x86_only
def test_the_vaes_kernel_on_any_cpu(tmp_path):
    package = shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "wireveil")
    write_headers(tmp_path)
    # The engines and their one caller are built again; all else comes from the real library.
    real = (package / "libwireveil.so").rename(package / "libreal.so")
    command = f"{_GCC} -shared -fPIC -fvisibility=hidden"
    options = [f"-I{tmp_path}", "-ffunction-sections"]
    sources = ["host-tools/native/lookup/lookup.c", *ROOT.glob("firmware/cpu/engines/*.c")]
    linking = ["-Wl,--gc-sections,--no-as-needed", real, "-o", package / "libwireveil.so"]
    subprocess.run([*command.split(), *options, *sources, *linking], cwd=ROOT, check=True)
    check_under_qemu("max", 2, PYTHONPATH=str(tmp_path))


@x86_only
def test_the_vaes_kernels_take_many_keys_as_aes_ni_does(tmp_path):
    write_headers(tmp_path)
    kernels = (f"firmware/cpu/engines/{name}.c" for name in ("aes_ni", "vaes", "vaes512"))
    files = [f"-I{tmp_path}", "tests/support/kernels.c", *kernels, "-o", tmp_path / "kernels"]
    subprocess.run([*_GCC.split(), *files], cwd=ROOT, check=True)
    with limited_to(lib.WV_AVX512) as widest:
        if widest == lib.WV_NO_SIMD:
            pytest.skip("this CPU lacks AVX2")
    for bits in ("256", "512")[:widest]:
        assert subprocess.run([tmp_path / "kernels", bits]).returncode == 0
