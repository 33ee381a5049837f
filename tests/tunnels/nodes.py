"""Nodes that need no root, and clients for them."""

from contextlib import ExitStack

import grpc
from click.testing import CliRunner

from wireveil.cli.main import wireveil
from wireveil.device.software import SoftwareMemory
from wireveil.esp.control.p4runtime.server import P4RuntimeServer
from wireveil.esp.control_config import NodeAddress
from wireveil.esp.records import InboundSa, OutboundSa, Policy
from wireveil.esp.tables import Tables
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role


class IdleNode(ExitStack):
    """The real service on a real device's tables, with no ports. `journal` lists its changes."""

    def __init__(self, folder, name, journal=None, address="127.0.0.1:0"):
        super().__init__()
        self.journal = [] if journal is None else journal
        self.memory = SoftwareMemory()
        self.tables = Tables(self.memory)
        write = self.tables.write

        def write_and_note(updates):
            write(updates)
            self.journal += [(name, *update) for update in updates]

        self.tables.write = write_and_note
        credentials = Credentials(folder / f"pki/{name}.pem", Role.NODE)
        server = P4RuntimeServer(self.tables, credentials, NodeAddress.parse(address))
        self.callback(server.close)
        self.address = str(server.address)

    def entries(self):
        return {e for kind in (Policy, OutboundSa, InboundSa) for e in self.tables.entries(kind)}


def channel(address, authority, holder=None):
    """Plain gRPC, with none of the product's client code."""
    bundle = holder and holder.read_bytes()
    credentials = grpc.ssl_channel_credentials(authority.read_bytes(), bundle, bundle)
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.secure_channel(address, credentials, options)


def command(*arguments):
    """Runs `wireveil` in this process. Its errors are raised."""
    result = CliRunner().invoke(wireveil, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def certs(folder, *arguments):
    return command("certs", "--folder", folder / "pki", *arguments)
