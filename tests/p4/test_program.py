"""The P4 program compiles, and agrees with the C and the rules that name its parts."""

import json
import re
import subprocess

import pytest

from tests.p4.bmv2 import compile_p4, complaints
from tests.support.card_build import stand_in_headers
from tests.support.needs import ROOT
from wireveil.card_tools.toolchain import COMPILER, define_options
from wireveil_tables import p4_rules
from wireveil_tables.modules import NAMES

PORTS, DROPPED = (0, 2, 4, 6), [p4_rules.Traffic(0x0800, 47), p4_rules.Traffic(0x8847)]
EVERY_MODULE = p4_rules.program_defines(NAMES, PORTS, DROPPED)
HEADERS = (ROOT / "p4/headers.p4").read_text()
STAND_IN = (ROOT / "firmware/model/sdk/pif_plugin.h").read_text()
PROGRAM = (ROOT / "p4/wireveil.p4").read_text()


def body(text, opening):
    return re.search(rf"{opening} {{(.*?)}}", text, re.S)[1]


def p4_fields(kind, text=HEADERS):
    return [(name, int(bits)) for bits, name in re.findall(r"bit<(\d+)> (\w+);", body(text, kind))]


@pytest.mark.parametrize("defines", [{}, EVERY_MODULE], ids=["default", "every_module"])
def test_the_stand_in_has_the_programs_headers(defines):
    stand_in = stand_in_headers(defines)
    preprocess = [COMPILER, "-E", "-P", "-xc", *define_options(defines), ROOT / "p4/headers.p4"]
    text = subprocess.run(preprocess, capture_output=True, text=True, check=True).stdout
    members = re.findall(r"(\w+) (\w+);", body(text, "struct headers_t"))
    assert stand_in == {name: p4_fields(f"header {kind}", text) for kind, name in members}
    assert set(stand_in) >= {"ethernet", "ipv4", "ipv6", "tcp", "udp"}
    assert ("esp" in stand_in) == ("ibf" in stand_in) == bool(defines)


def test_the_stand_in_has_the_programs_metadata_and_externs():
    accessors = re.findall(r"#define pif_plugin_meta_[gs]et__wv__(\w+)", STAND_IN)
    assert "wv_t wv;" in body(HEADERS, "struct metadata_t")
    assert [(name, 32) for name in accessors] == p4_fields("struct wv_t")
    externs = re.findall(r"extern void (\w+)\(\);", PROGRAM)
    assert re.findall(r"int pif_plugin_(\w+)\(", STAND_IN) == externs != []


def test_the_cards_rules_name_what_the_program_has():
    filled = p4_rules.tables(PORTS, DROPPED)
    tables = json.loads(p4_rules.as_p4cfg(filled))["tables"]
    assert list(tables) == [f"ingress::{name}" for name in re.findall(r"table (\w+) {", PROGRAM)]
    for name, table in tables.items():
        declaration = PROGRAM[PROGRAM.index(f"table {name.removeprefix('ingress::')} ") :]
        keys = dict(re.findall(r"(?:meta\.)?([\w.]+): (\w+);", body(declaration, "key =")))
        for rule in table["rules"]:
            kinds = {k: "ternary" if "mask" in v else "exact" for k, v in rule["match"].items()}
            assert kinds == keys
        for rule in (table["default_rule"], *table["rules"]):
            action = rule["action"]["type"].removeprefix("ingress::")
            assert f" {action};" in body(declaration, "actions =")
            parameters = re.search(rf"action {action}\((.*)\)", PROGRAM)[1]
            assert list(rule["action"].get("data", {})) == re.findall(r" (\w+)(?:,|$)", parameters)


def test_each_set_of_several_ports_has_its_group_on_the_card():
    rules = json.loads(p4_rules.as_p4cfg(p4_rules.tables(PORTS, ())))
    ways = {}
    for rule in rules["tables"]["ingress::fan_out"]["rules"]:
        (name,) = (data["value"] for data in rule["action"]["data"].values())
        ports = rules["multicast"][name]["ports"]
        ways[int(rule["match"]["wv.egress"]["value"], 0)] = ports
    several = set(range(1, 15)) - {1, 2, 4, 8}
    assert ways == {s: [f"p{2 * n}" for n in range(4) if s >> n & 1] for s in several}
    assert max(group["group_id"] for group in rules["multicast"].values()) < 16


@pytest.mark.parametrize(("dropped", "tables"), [((), []), (DROPPED, ["filters"])])
def test_only_filter_rules_put_a_table_in_a_packets_way(dropped, tables):
    defines = define_options(p4_rules.program_defines(NAMES, PORTS[:2], dropped))
    source = PROGRAM.replace("#include <", "// <")
    command = ["gcc", "-E", "-P", "-xc", f"-I{ROOT / 'p4'}", *defines, "-"]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"(\w+)\.apply\(\)", text) == tables
    assert [table.name for table in p4_rules.tables(PORTS[:2], dropped)] == tables


@pytest.mark.parametrize(
    "options", [{}, EVERY_MODULE | {"WV_MAC_COMMAND": 1}], ids=["default", "all"]
)
def test_the_cards_variant_type_checks(tmp_path, card_dialect, options):
    done = compile_p4(tmp_path / "out.json", card_dialect, *define_options(options))
    assert (done.returncode, complaints(done)) == (0, [])


def test_the_bmv2_variant_does_not_pass_for_the_cards(tmp_path, card_dialect):
    done = compile_p4(tmp_path / "out.json", card_dialect, "-DWV_BMV2")
    assert done.returncode
    assert complaints(done)
