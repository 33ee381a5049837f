"""How `run` reads its pairs of ports and their VLANs."""

import pytest

from wireveil.common.errors import InputError
from wireveil.device.nic.wiring import Wiring


def test_sides_that_share_a_port_open_it_once():
    wiring = Wiring(
        [
            ("03:00.0,vlan=100,rx_vec_en=1", "03:00.0,rx_vec_en=1, vlan=0200"),
            ("eth1", "eth2"),
        ]
    )
    assert wiring.ports == ["03:00.0,rx_vec_en=1", "eth1", "eth2"]
    assert wiring.argument() == "0.100,0.200 1,2"


def test_one_plain_pairs_rows_have_no_pair_or_vlan():
    rows = Wiring([("a", "b", "c")]).rows([{"sent": 1}, {"sent": 2}, {"sent": 3}], [])
    assert list(rows) == [
        {"side": "inside", "port": "a", "sent": 1},
        {"side": "outside", "port": "b", "sent": 2},
        {"side": "port 2", "port": "c", "sent": 3},
    ]


def test_a_shared_ports_missed_frames_count_once():
    wiring = Wiring([("a,vlan=1", "a,vlan=2")])
    rows = wiring.rows(
        [{"sent": 9, "missed": 7, "unsent": 0, "discarded": 0}], [{"sent": 4}, {"sent": 5}]
    )
    assert [(row["sent"], row["missed"]) for row in rows] == [(4, 7), (5, 0)]


def test_a_bundle_is_in_service_while_one_member_has_both_links():
    wiring = Wiring([("a", "b"), ("c", "d")])
    assert wiring.has_path([False, False, True, True])
    assert not wiring.has_path([True, False, False, True])


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        *(
            (f"a,vlan={vlan} a,vlan=7", "one VLAN from 1 to 4094")
            for vlan in ("0", "4095", "", "-1", "x", "1,vlan=2", "٣", "9" * 5000)
        ),
        ("a a", "must be different ports, or different VLANs"),
        ("a,vlan=5 a,vlan=5", "must be different ports"),
        ("a b; b c", "must be different ports"),
        ("a b; a,vlan=1 a,vlan=2", "must be different ports"),
        ("a,vlan=5 b", "both inside and outside a VLAN"),
        ("a b; c d,vlan=5", "both inside 2 and outside 2 a VLAN"),
        ("a,vlan=1 a,vlan=2 c", "--port goes with"),
        ("a b c; d e", "--port goes with"),
        (";".join(f"a{n} b{n}" for n in range(9)), "at most 8 pairs"),
    ],
    ids=lambda text: text[:24],
)
def test_a_wiring_that_cannot_work_is_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        Wiring([pair.split() for pair in pairs.split(";")])


def test_an_inside_needs_its_outside(site):
    said = site.run("run", "--inside", "a", "--outside", "b", "--inside", "c", status=2).stderr
    assert "one --outside for each --inside" in said
