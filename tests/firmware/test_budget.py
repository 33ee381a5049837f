"""The budget counts each memory as the card would, and refuses an image that is too large."""

import subprocess

import pytest

from tests.support.needs import need_tools
from wireveil.card_tools.build import budget, spills
from wireveil.card_tools.build.build import fit
from wireveil.card_tools.build.options import parse_options
from wireveil.card_tools.toolchain import COMPILER, compile_plugin, include_options
from wireveil.common.errors import WireveilError


@pytest.fixture(autouse=True)
def _cross_compiler():
    need_tools(COMPILER)


def measure_plugin(directory, options):
    return budget.measure(compile_plugin(parse_options(options.split()).defines, directory))


def compile_source(directory, source):
    output = directory / "sample.o"
    command = [COMPILER, "-G0", *include_options(), "-xc", "-c", "-", "-o", output]
    subprocess.run(command, input=source, text=True, check=True)
    return output


def test_the_default_image_keeps_its_table_and_unlink_with_code_to_spare(tmp_path):
    options = parse_options([f"OUTPUT={tmp_path}"])
    fitted, (local_memory, *_, code) = fit(options)
    assert fitted.defines == options.defines
    assert 1024 < local_memory.used <= 2112
    assert code.left >= 0.15 * code.memory.capacity


@pytest.mark.parametrize(
    ("outer", "inner", "fits"), [(20, 20, True), (40, 0, True), (30, 30, False)]
)
def test_what_a_chain_of_calls_keeps_beyond_its_registers_is_spilled(tmp_path, outer, inner, fits):
    def keeping(name, count, call):
        loads = "".join(f"int v{n} = *port;" for n in range(count))
        stores = "".join(f"*port = v{n};" for n in range(count))
        return f"WV_OUTLINE void {name}(volatile int *port) {{ {loads} {call}; {stores} }}"

    source = tmp_path / "sample.c"
    source.write_text(
        '#include "dialect.h"\n'
        + keeping("inner", inner, "*port = 0")
        + keeping("outer", outer, "inner(port)")
        + "void entry(int *port) { outer(port); }"
    )
    plugin = compile_plugin({}, tmp_path, source)
    # Each of the two also keeps its pointer and its return address.
    assert spills.live_words(plugin) - (outer + inner) in range(3, 7)
    local_memory = budget.measure(plugin)[0]
    assert local_memory.used == (0 if fits else 16 * (spills.live_words(plugin) - 48))


def test_each_memory_is_counted_with_its_copies(tmp_path):
    sample = """
        WV_PER_THREAD char thread[100];
        WV_PER_ENGINE char engine[12];
        WV_PER_ISLAND char cls[24];
        WV_ISLAND_CTM char ctm[64];
        WV_CHIP_IMEM char imem[128];
        WV_CHIP_EMEM char emem[192];
        __asm__(".text; .space 4000");
    """
    lines = budget.measure(compile_source(tmp_path, sample))
    assert [line.used for line in lines] == [4 * 100 + 12, 24, 64, 128, 192, 1000]


@pytest.mark.parametrize("sample", ["int a = 1;", "int a;", "const int a[2] = {1, 2};"])
def test_data_without_a_region_is_refused(tmp_path, sample):
    with pytest.raises(WireveilError, match="name no memory"):
        budget.measure(compile_source(tmp_path, sample))


def test_an_excess_in_any_memory_is_refused(tmp_path):
    options = (
        "ENGINES=t-table,round-table,baseline LMEM_TABLES=4 CLS_BANK_WORDS=8192 "
        "CTM_SLOT_WORDS=16384 IMEM_SLOT_WORDS=524288 EMEM_SLOT_WORDS=134217744"
    )
    lines = measure_plugin(tmp_path, options)
    with pytest.raises(WireveilError) as refusal:
        budget.enforce(lines)
    for name in ("Local Memory", "CLS", "CTM", "IMEM", "EMEM"):
        assert f"\n  {name}, by " in str(refusal.value)


def test_the_code_store_is_full_at_its_limit_unless_shared(tmp_path):
    def lines(instructions, **options):
        source = f'__asm__(".text; .space {4 * instructions}");'
        return budget.measure(compile_source(tmp_path, source), **options)

    budget.enforce(lines(4376))
    budget.enforce(lines(4380, shared_code_store=True))
    with pytest.raises(WireveilError, match="Code store, by 4 "):
        budget.enforce(lines(4380))
