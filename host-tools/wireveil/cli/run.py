import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from wireveil.cli.options import aes_rounds_option, cores_option, mtu_option, open_live_keyring
from wireveil.common.endpoint import Endpoint
from wireveil.common.options import config_option, insecure_option, is_given, parsed_by
from wireveil.common.signals import become_service
from wireveil_tables.registers import MAX_PORTS


def _parse_port(text: str) -> tuple[int, str]:
    number, _, name = text.partition("=")
    if not (number.isdecimal() and int(number) < MAX_PORTS and name):
        raise ValueError(f"{text!r} is not N=PORT with N below {MAX_PORTS}; write it as 2=eth2")
    return int(number), name


def _parse_metrics(text: str) -> Endpoint | str:
    if text == "off":
        return text
    endpoint = Endpoint.parse(f"127.0.0.1:{text}" if text.isdecimal() else text)
    if endpoint.port is None:
        raise ValueError(f"{text!r} has no port; write 9481, 192.0.2.1:9481 or off")
    return endpoint


def _parse_name(text: str) -> str:
    if not re.fullmatch(r"[\w./:-]{1,100}", text):
        raise ValueError(f"{text!r} is not a name; use letters, digits and . / : - _")
    return text


def _parse_software_device(text: str) -> str:
    if not re.fullmatch(r"soft:[0-9]{1,5}", text):
        raise ValueError(f"{text!r} is not a software NIC; write it as soft:0, as `status` does")
    return text


def _in_order(ports: list[tuple[int, str]]) -> list[str]:
    numbers = sorted(number for number, _ in ports)
    if numbers[:2] != [0, 1] and len(set(numbers)) == len(numbers):
        raise click.UsageError("give --inside PORT and --outside PORT, or --device nfp:N")
    if numbers != list(range(len(ports))):
        raise click.UsageError("give each port from 0 (inside) and 1 (outside) up, once")
    return [name for _, name in sorted(ports)]


def _pairs(
    inside: Sequence[str], outside: Sequence[str], further: list[tuple[int, str]]
) -> list[Sequence[str]]:
    if len(inside) != len(outside) and max(len(inside), len(outside)) > 1:
        raise click.UsageError("give one --outside for each --inside")
    first = [(number, names[0]) for number, names in enumerate((inside, outside)) if names]
    return [_in_order([*first, *further]), *zip(inside[1:], outside[1:], strict=True)]


@click.command("run")
@click.option("--inside", metavar="PORT", multiple=True, help="The port toward the subscribers.")
@click.option("--outside", metavar="PORT", multiple=True, help="The port toward the Internet.")
@click.option(
    "--port",
    metavar="N=PORT",
    multiple=True,
    callback=parsed_by(_parse_port),
    help="A further port, for a module that uses one. Inside is 0 and outside is 1.",
)
@cores_option
@mtu_option(type=click.IntRange(576, 16000))
@click.option("--device", metavar="nfp:N", help="In place of the ports: keep this card keyed.")
@click.option(
    "--metrics",
    metavar="[ADDRESS:]PORT",
    callback=parsed_by(_parse_metrics),
    help="Where Prometheus reads, or off.  [default: 127.0.0.1:9481 for soft:0]",
)
@click.option(
    "--name",
    "box",
    metavar="TEXT",
    callback=parsed_by(_parse_name),
    help="What the archive calls this box.  [default: the host's name, and the inside port's]",
)
@click.option(
    "--take-over",
    metavar="soft:N",
    callback=parsed_by(_parse_software_device),
    help="Replace this running device, which has the same ports, as `restart` does.",
)
@aes_rounds_option
@insecure_option
@config_option
def run_command(
    inside: tuple[str, ...],
    outside: tuple[str, ...],
    port: list[tuple[int, str]],
    cores: list[int] | None,
    mtu: int,
    device: str | None,
    metrics: Endpoint | Literal["off"] | None,
    box: str | None,
    take_over: str | None,
    aes_rounds: int,
    insecure: bool,
    config_path: Path,
) -> None:
    """Run the software NIC between two ports, or keep a card keyed, until interrupted.

    SIGHUP reads the configuration again.

    A PORT is an interface's name, a PCI address, or a DPDK device string. With ,vlan=N after it,
    the side is that VLAN of the port. Repeat --inside and --outside for each further pair.
    """
    become_service()
    if device is not None:
        from wireveil.service.card import supervise_card

        for name in ("inside", "outside", "port", "cores", "mtu", "take-over"):
            if is_given(name.replace("-", "_")):
                raise click.UsageError(
                    f"--{name} is for the software NIC; leave it or --device out"
                )
        supervise_card(device, open_live_keyring(config_path, aes_rounds, insecure), metrics, box)
    else:
        from wireveil.device.nic.wiring import Wiring
        from wireveil.service.software_nic import supervise

        wiring = Wiring(_pairs(inside, outside, port))
        keyring = open_live_keyring(config_path, aes_rounds, insecure)
        supervise(keyring, wiring, cores, mtu, metrics, box, take_over)
