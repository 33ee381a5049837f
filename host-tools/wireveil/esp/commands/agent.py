from pathlib import Path

import click
import msgspec

from wireveil.common.names import printable
from wireveil.common.options import (
    config_option,
    insecure_option,
    json_option,
    parsed_by,
    print_json,
)
from wireveil.esp.control import require_extra
from wireveil.esp.control_config import ControllerAddress


@click.command("agent")
@click.argument("names", nargs=-1, metavar="[TUNNEL]...")
@click.option(
    "--controller",
    "addresses",
    required=True,
    multiple=True,
    metavar="ADDRESS[:PORT]",
    callback=parsed_by(ControllerAddress.parse),
    help="Where `wireveil controller` listens; repeat it for each of a group.",
)
@click.option(
    "--certificate",
    required=True,
    type=Path,
    metavar="FILE",
    help="What `wireveil certs --host NAME` made.",
)
@click.option(
    "--list", "only_list", is_flag=True, help="Show the tunnels that it may use, and exit."
)
@json_option
@insecure_option
@config_option
def agent_command(
    names: tuple[str, ...],
    addresses: list[ControllerAddress],
    certificate: Path,
    only_list: bool,
    as_json: bool,
    insecure: bool,
    config_path: Path,
) -> None:
    """Connect this Linux host to its tunnels, or to those named, until interrupted.

    It reads no configuration file.
    """
    if as_json and not only_list:
        raise click.UsageError("--json goes with --list")
    require_extra()
    import asyncio

    from wireveil.common.signals import become_service
    from wireveil.esp.control.agent.main import list_offers, run_agent
    from wireveil.esp.control.lifetime import run_until_signal
    from wireveil.pki.credentials import Credentials
    from wireveil.pki.identity import Role

    become_service()
    credentials = Credentials(certificate, Role.HOST)
    if not only_list:
        run_until_signal(run_agent(addresses, credentials, names, insecure=insecure))
        return
    offers = asyncio.run(list_offers(addresses, credentials))
    if as_json:
        print_json(msgspec.to_builtins(offers))
        return
    for offer in offers:
        lent = f", as {' and '.join(offer.addresses)}" if offer.addresses else ""
        route = f"{', '.join(offer.networks)} through {offer.gateway}{lent}"
        click.echo(printable(f"{offer.name}: {route} ({offer.suite})"))
