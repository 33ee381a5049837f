"""`make firmware PAPER=...`, against the stand-ins for the SDK."""

import json
import re
import subprocess

import pytest

from testbed.paper_switch import write_plugin
from tests.firmware import checks
from tests.firmware.mock_sdk import MockSdk
from tests.firmware.test_dialect import CHECKS
from tests.firmware.test_make import run_make
from tests.support.needs import ROOT
from wireveil.card_tools.build.options import parse_options
from wireveil.card_tools.build.paper import IMPLEMENTATIONS, macros_of
from wireveil.common.errors import InputError
from wireveil.config.load import load_config

KEY = bytes.fromhex("c1a2b3d4e5f60718293a4b5c6d7e8f90")
# FF3-1 reverses the key's bytes, and a column has its first byte lowest.
KEY_WORD = KEY[:4].hex()
POOL = {"mapping": "paper", "key_file": "pool.key", "tweak": "00010203040506"}
WITH_PLUGINS = [each for each in IMPLEMENTATIONS if each.plugin]


def each_of(implementations):
    return pytest.mark.parametrize("implementation", implementations, ids=lambda each: each.name)


@pytest.fixture
def keyed(site):
    site.write_key("pool.key", KEY)
    return site.configure(**POOL)


@pytest.fixture
def sdk(tmp_path):
    return MockSdk(tmp_path / "sdk")


@each_of(IMPLEMENTATIONS)
def test_it_builds_and_loads_with_its_keys_in_private_files(keyed, sdk, tmp_path, implementation):
    output, options = tmp_path / "card", [f"PAPER={implementation.name}", f"CONFIG={keyed.config}"]
    said = run_make(sdk, output, "firmware", "load", *options)
    assert "its keys built in" in said
    assert KEY_WORD not in said + json.dumps(sdk.calls)
    program = (output / "image.p4").read_text()
    assert KEY_WORD in program
    assert program.endswith(f'"{ROOT / implementation.program}"\n')
    assert (KEY_WORD in (output / "wireveil.nffw").read_text()) == bool(implementation.plugin)
    holders = [p for p in output.rglob("*") if p.is_file() and KEY_WORD.encode() in p.read_bytes()]
    assert [path for path in (output, *holders) if path.stat().st_mode & 0o077] == []
    tables = json.loads((output / "wireveil.p4cfg").read_text())["tables"]
    assert [len(table["rules"]) for table in tables.values()] == [256] * 5 * (
        not implementation.plugin
    )


def test_keys_reach_neither_an_open_folder_nor_the_terminal(keyed, sdk, tmp_path):
    output, words = tmp_path / "card", ["firmware", "PAPER=pure-p4", f"CONFIG={keyed.config}"]
    output.mkdir()
    output.chmod(0o755)
    assert "others can open" in run_make(sdk, output, *words, fails=True)
    assert list(output.iterdir()) == []
    output.chmod(0o700)
    sdk.behave(nfp4build=(1, f"image.p4: error: near 0x{KEY_WORD}"))
    said = run_make(sdk, output, *words, fails=True)
    assert "`p4-subset`" in said
    assert KEY_WORD not in said


@each_of(WITH_PLUGINS)
def test_the_plugin_keeps_to_the_sdks_subset(keyed, tmp_path, implementation):
    source = write_plugin(implementation.plugin, macros_of(load_config(keyed.config)), tmp_path)
    image = checks.Image(tmp_path, {"WV_PAPER": 1}, source)
    assert [complaint for check in CHECKS for complaint in check(image)] == []


def outside_the_subset(text):
    """What the SDK's P4 compiler is reported to refuse or to get wrong, or is not seen to take."""
    patterns = [
        r"(?m)^(?:bit<\d+>|bool|void) \w+\(",  # a function
        r"(?<!if \()hdr\.\w+\.isValid\(\)|isValid\(\)(?!\))",  # other than as a whole condition
        r"\(bit<(?:8|16)>\)",  # a cast that could narrow
        r"NoAction|varbit|lookahead|verify\(|const entries|truncate\(|@\w+|counter\(|for \(",
    ]
    return [found for pattern in patterns for found in re.findall(pattern, text)]


@each_of(IMPLEMENTATIONS)
def test_the_program_keeps_to_the_sdks_subset(tmp_path, implementation):
    for name in ("core.p4", "v1model.p4"):
        (tmp_path / name).touch()

    def preprocessed(*options):
        command = ["gcc", "-E", "-P", "-xc", f"-I{tmp_path}", *options, implementation.program]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout

    assert outside_the_subset(text := preprocessed()) == []
    assert outside_the_subset(preprocessed("-DWV_BMV2"))
    assert re.findall(r"extern void (\w+)", text) == [implementation.extern] * bool(
        implementation.plugin
    )


@pytest.mark.parametrize(
    ("pools", "settings", "complaint"),
    [
        ([], POOL | {"mapping": "per-flow"}, r'pool\[0\].mapping: .* only "paper"'),
        ([], {"mapping": "paper"}, "cannot rotate; give key_file"),
        ([], POOL | {"cipher": "ff1"}, r"pool\[0\].cipher: .* no such option"),
        ([], POOL | {"remote_ports": [53]}, r"pool\[0\].remote_ports: .* no such option"),
        ([], POOL | {"top": "[link]\nmpls_labels = [16]"}, "link: .* no such option"),
        ([], POOL | {"key_file": "wireveil.seed"}, "only AES-128"),
        ([f"10.0.{n}.0/24" for n in range(5)], POOL, "1 to 4 pools"),
    ],
)
def test_a_configuration_that_the_image_would_not_obey_is_refused(
    keyed, pools, settings, complaint
):
    config = load_config(keyed.configure(*pools, **settings).config)
    with pytest.raises(InputError, match=complaint):
        macros_of(config)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("PAPER=p4", "'p4' is not one of: pure-p4, aes-in-micro-c"),
        ("PAPER=pure-p4 LMEM_TABLES=0", "LMEM_TABLES: PAPER=pure-p4 has no such option"),
        ("PAPER=aes-in-micro-c DROP=0x8847", "DROP: PAPER=aes-in-micro-c has no such option"),
        ("CONFIG=wireveil.toml", "it is for PAPER"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_options(options.split())
