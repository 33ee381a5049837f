import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wireveil.common.errors import InputError
from wireveil.common.names import check_name
from wireveil.common.options import config_option, note, parsed_by
from wireveil.pki.authority import RESERVED_NAMES, Authority, open_authority
from wireveil.pki.identity import Role

Holder = tuple[str, list[str]]


def _parse_server(text: str) -> Holder:
    name, _, rest = text.partition("=")
    addresses = [address.strip() for address in rest.split(",")] if rest else []
    for address in addresses:
        if not re.fullmatch(r"[A-Za-z0-9.:-]{1,253}", address) or address.endswith(".invalid"):
            raise ValueError(f"{address!r} is not a host name or an IP address")
    return check_name(name), addresses


def _holder_option(role: str, purpose: str, *, addresses: bool = False) -> Callable[[Any], Any]:
    return click.option(
        f"--{role}",
        multiple=True,
        metavar="NAME[=ADDRESS,...]" if addresses else "NAME",
        callback=parsed_by(_parse_server if addresses else lambda name: (check_name(name), [])),
        help=purpose,
    )


@click.command("certs")
@_holder_option("site", "Make a certificate for a box of a fleet or a pair.", addresses=True)
@_holder_option("operator", "Make one for whoever changes a fleet's configuration.")
@_holder_option("lookup", "Make one for whoever may ask a fleet for look-ups.")
@_holder_option("etcd", "Make one for a member of etcd, at these addresses.", addresses=True)
@_holder_option("controller", "Make one for `wireveil controller`, or another P4Runtime client.")
@_holder_option(
    "node",
    "Make one for a tunnel's end. Only other P4Runtime clients need the addresses.",
    addresses=True,
)
@_holder_option("host", "Make one for `wireveil agent`.")
@click.option(
    "--revoke", multiple=True, metavar="NAME", help="Revoke every certificate of this name."
)
@click.option("--renew", is_flag=True, help="Allow names that have a valid certificate already.")
@click.option(
    "--days",
    type=click.IntRange(1, 3650),
    default=730,
    show_default=True,
    help="How long the new certificates last.",
)
@click.option(
    "--folder", type=Path, help="The authority's folder.  [default: pki, beside the configuration]"
)
@config_option
def certs_command(
    revoke: tuple[str, ...],
    renew: bool,
    days: int,
    folder: Path | None,
    config_path: Path,
    **holders: list[Holder],
) -> None:
    """Make a certificate authority and certificates, revoke them, or list them.

    Each option may be repeated. With none, it lists what has been made.
    """
    folder = folder or config_path.parent / "pki"
    names = [name for group in holders.values() for name, _ in group]
    for name in names:
        if name in RESERVED_NAMES or names.count(name) > 1:
            raise InputError(f"the name {name} is taken; choose another")
    if (revoke or not names) and not (folder / "ca.pem").exists():
        raise InputError(
            f"{folder} holds no authority; make one with "
            "`wireveil certs --controller NAME --node NAME`, or `--site NAME`"
        )
    with open_authority(folder) as authority:
        issued = authority.issued()
        if unknown := set(revoke) - {identity.name for identity in issued}:
            raise InputError(f"{min(unknown)} has no certificate; `wireveil certs` lists them")
        for identity in issued:
            is_valid = not (identity.has_expired or authority.is_revoked(identity))
            if is_valid and identity.name in names and not (renew or identity.name in revoke):
                raise InputError(f"{identity} has a certificate already; for another, add --renew")
        if authority.is_new:
            note(f"made an authority in {folder}; whoever has ca.key can make certificates")
        if revoke:
            authority.revoke([identity for identity in issued if identity.name in revoke])
            note(f"revoked; copy {folder / 'revoked.pem'} to every site, controller and node")
        for role in Role:
            for name, addresses in holders[role]:
                authority.issue(role, name, addresses, days)
                click.echo(authority.file_of(name))
        if not (names or revoke):
            _list(authority)


def _list(authority: Authority) -> None:
    for identity in authority.issued():
        state = "expired" if identity.has_expired else "valid until"
        state = f"{state} {identity.expires:%Y-%m-%dT%H:%M:%SZ}"
        if authority.is_revoked(identity):
            state = "revoked"
        click.echo(f"{identity.role:<11}{identity.name:<23} {state}")
