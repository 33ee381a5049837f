from pathlib import Path

import click

from wireveil.cli.lookup import site_option
from wireveil.common.errors import InputError, WireveilError, in_words
from wireveil.common.files import locked_directory
from wireveil.common.options import config_option, note
from wireveil.config.load import load_own
from wireveil.lispp.archive.audit import AuditLog
from wireveil.lispp.archive.directory import Archive


@click.command("collect")
@click.argument("folder", type=Path)
@site_option
@config_option
def collect_command(folder: Path, sites: list[tuple[str, str]], config_path: Path) -> None:
    """Copy each site's archive into FOLDER, or bring the copies up to date.

    `wireveil reveal --archive FOLDER` then looks there, with the seed.
    """
    from wireveil.fleet.lookups.collecting import collect
    from wireveil.fleet.lookups.roster import read_roster
    from wireveil.pki.credentials import Credentials
    from wireveil.pki.identity import Role

    config = load_own(config_path)
    name = config.fleet and (config.fleet.operator or config.fleet.certificate)
    if not name:
        raise InputError(f"{config.path}: this needs [fleet], with an operator's certificate")
    if Archive(folder).journal.exists():
        raise InputError(f"{folder} is an archive itself; name a folder for the copies")
    credentials = Credentials(config.file(name), Role.OPERATOR)
    roster, missed = read_roster(config, sites, note), []
    if roster.doubt:
        note(f"warning: {roster.doubt}")
    audit = AuditLog(config, "fleet collect", more={"certificate": str(credentials.identity)})
    audit.add(["site"], [[site] for site in roster.sites])
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked_directory(folder):
        # First, so that a look-up warns of every site that is not copied in the end.
        for site in roster.sites:
            (folder / site).mkdir(mode=0o700, exist_ok=True)
        for site, listing in roster.sites.items():
            if listing.left is not None and Archive(folder / site).journal.exists():
                continue
            try:
                if kept := collect(folder / site, site, listing, credentials):
                    note(f"warning: site {site} has another archive now; its old one is in {kept}")
                click.echo(folder / site)
            except (WireveilError, OSError) as error:
                note(f"warning: site {site} was not collected: {in_words(error)}")
                missed.append(site)
    if missed:
        raise WireveilError(f"not collected: {', '.join(missed)}; look-ups there will warn of it")
