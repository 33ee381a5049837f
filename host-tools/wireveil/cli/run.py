import logging
from pathlib import Path

import click

from wireveil.cli.options import config_option, open_keyring, parsed_by


def _parse_cores(text: str) -> list[int]:
    cores: list[int] = []
    for part in text.split(","):
        first, _, last = part.partition("-")
        if not (first.isdecimal() and int(first) <= int(last or first) < 65536):
            raise ValueError(f"{text!r} is not a list of cores; write it as 2,4-7")
        cores += range(int(first), int(last or first) + 1)
    return list(dict.fromkeys(cores))


@click.command("run")
@click.option("--inside", required=True, metavar="PORT", help="The port toward the subscribers.")
@click.option("--outside", required=True, metavar="PORT", help="The port toward the Internet.")
@click.option(
    "--cores",
    metavar="LIST",
    callback=parsed_by(_parse_cores),
    help="The cores for workers, as 2,4-7.  [default: one for each queue, from the last]",
)
@click.option(
    "--mtu",
    type=click.IntRange(576, 16000),
    default=1500,
    show_default=True,
    help="For a PCI address or a device string; an interface has its own.",
)
@config_option
def run_command(
    inside: str, outside: str, cores: list[int] | None, mtu: int, config_path: Path
) -> None:
    """Run the software NIC between two ports, until it is interrupted.

    A PORT is an interface's name, a PCI address, or a DPDK device string.
    """
    from wireveil.nic.supervisor import supervise

    logging.basicConfig(format="wireveil: %(message)s")
    logging.getLogger("wireveil").setLevel(logging.INFO)
    supervise(open_keyring(config_path), (inside, outside), cores, mtu)
