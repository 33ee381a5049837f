"""What the other live tests take for granted."""

import socket

from testbed.namespace import Namespace


def test_an_added_ipv6_address_works_at_once():
    """Duplicate address detection would keep one on a link tentative for a second."""
    with Namespace("host") as host:
        host.ip("link add name near up type veth peer name far", "link set far up")
        host.ip("link add name unplugged type veth peer name other")
        for number, interface in enumerate(["near", "lo"] * 20, 1):
            own = host.socket(socket.AF_INET6, socket.SOCK_DGRAM)
            host.ip(f"address add 2001:db8::{number}/128 dev {interface}")
            own.bind((f"2001:db8::{number}", 0))
            own.sendto(b"here", own.getsockname())
            assert own.recv(4) == b"here"
        host.ip("address add 2001:db8:1::1/64 dev unplugged")
