"""What a DPDK program is started with, on a made-up machine with two NUMA nodes."""

from contextlib import ExitStack
from unittest import mock

import pytest

from wireveil.common.errors import InputError
from wireveil.device.nic import eal, links, pci
from wireveil.device.nic.ports import prepare_port

PAIR = ("03:00.0", "03:00.1")
VFIO_MAPPINGS = 65535


class Machine:
    """Cores 0 to 31 are on node 0, with the NICs. Cores 32 to 63 are on node 1."""

    def __init__(self, root):
        self.root = root
        for core in range(64):
            self.write(f"devices/system/cpu/cpu{core}/node{core // 32}/cpulist")
        self.bind("vfio-pci")

    def write(self, name, content=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(f"{content}\n")

    def bind(self, driver):
        for name in PAIR:
            self.write(f"bus/pci/devices/0000:{name}/numa_node", 0)
            link = self.root / f"bus/pci/devices/0000:{name}/driver"
            link.unlink(missing_ok=True)
            link.symlink_to(f"../../drivers/{driver}")

    def reserve(self, node, count, kilobytes=2048):
        pages = f"devices/system/node/node{node}/hugepages/hugepages-{kilobytes}kB"
        self.write(f"{pages}/free_hugepages", count)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(pci, "SYSFS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)))
    return Machine(tmp_path)


def ports(names=PAIR, mtu=1500):
    return [prepare_port(name, number, mtu, ExitStack()) for number, name in enumerate(names)]


def options(workers=2, spare_buffers=0, **others):
    return eal.eal_options(ports(**others), range(workers), spare_buffers)


@pytest.mark.parametrize(("workers", "mtu"), [(2, 1500), (31, 1500), (64, 9100)])
def test_without_hugepages_dpdks_memory_fits_vfios_mappings(machine, workers, mtu):
    *_, flag, megabytes = options(workers, mtu=mtu)
    assert flag == "-m"
    assert int(megabytes) * 256 < VFIO_MAPPINGS


def test_hugepages_are_used_if_the_nics_node_has_enough(machine):
    machine.reserve(1, 4096)
    assert "--no-huge" in options()
    machine.reserve(0, 64)
    assert "--in-memory" in options()
    assert "--no-huge" in options(mtu=9100)
    assert "--no-huge" in options(spare_buffers=100_000)
    machine.reserve(0, 1, 1 << 20)
    assert "--in-memory" in options(mtu=9100)


@pytest.mark.parametrize("driver", ["uio_pci_generic", "igb_uio", "vfio-pci"])
def test_a_nic_without_an_iommu_is_told_how_many_hugepages_it_needs(machine, driver):
    machine.bind(driver)
    machine.write("bus/pci/devices/0000:03:00.1/iommu_group/name", "vfio-noiommu")
    with pytest.raises(InputError, match=r"needs 118 MB of hugepages on NUMA node 0, and 0 are"):
        options()
    machine.reserve(0, 59)
    assert "--in-memory" in options()


def test_a_function_with_two_ports_is_opened_once(machine):
    names = ("03:00.0_port0,cpp_service_enable=0", "0000:03:00.0_PORT1")
    words = options(names=names)
    assert [words[at + 1] for at, word in enumerate(words) if word == "-a"] == [
        "0000:03:00.0,cpp_service_enable=0"
    ]
    assert ports(names)[1].choices[0].device == "0000:03:00.0_port1"


def test_workers_stay_on_the_nics_node(machine, caplog):
    assert eal.choose_cores(None, ports()) == list(range(31, -1, -1))
    assert eal.choose_cores([3], ports()) == [3]
    assert not caplog.text
    assert eal.choose_cores([3, 40], ports()) == [3, 40]
    assert "core 40 is not on the ports' NUMA node" in caplog.text
    for name in PAIR:
        machine.write(f"bus/pci/devices/0000:{name}/numa_node", -1)
    assert eal.choose_cores(None, ports()) == list(range(63, 0, -1))


def test_the_interface_that_a_mellanox_nic_keeps_is_fenced_and_may_not_be_bridged(machine):
    machine.bind("mlx5_core")
    machine.write("bus/pci/devices/0000:03:00.0/net/ens1f0/mtu")
    with mock.patch.object(links, "IPRoute") as route:
        links.fence(ports())
    rules = [call.kwargs for call in route().__enter__().rule.call_args_list]
    assert [(rule["iifname"], rule["action"]) for rule in rules] == [("ens1f0", "blackhole")] * 2
    machine.write("class/net/ens1f0/master/mtu")
    with pytest.raises(InputError, match="ens1f0 is part of a bridge"):
        ports()
