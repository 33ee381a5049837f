import shutil

import pytest

from testbed.namespace import can_make_namespaces
from testbed.network import Network
from testbed.system.image import prepared_image
from testbed.system.machine import Machine
from tests.support.needs import ROOT, need, need_tools
from tests.system.installation import JUMBO, Installation


@pytest.fixture(scope="session")
def box():
    need(can_make_namespaces(), "the right to make namespaces")
    need_tools("mmdebstrap", "qemu-system-x86_64")
    (package,) = (ROOT / "build").glob("wireveil_*.deb")
    image = prepared_image(package, ROOT / "build/system")
    with Network(mtu=JUMBO) as network:
        machine = Machine(network.wire, image, JUMBO)
        shutil.copy(package, machine.directory)
        yield Installation(machine, network)
        print(machine.shell("journalctl -b -o short-monotonic -u 'wireveil*'", check=False))
