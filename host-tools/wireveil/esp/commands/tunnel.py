from pathlib import Path

import click

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.options import config_option, insecure_option, json_option, note, print_json
from wireveil.config.load import load_config
from wireveil.esp.control import require_extra
from wireveil.esp.control.admin import request


@click.group("tunnel")
@config_option
@click.pass_context
def tunnel_command(context: click.Context, config_path: Path) -> None:
    """List, add and remove a running controller's tunnels."""
    context.default_map = {name: {"config_path": config_path} for name in tunnel_command.commands}


def _warn_of_nodes(reply: Message) -> None:
    for node in reply["nodes"]:
        if node["problem"]:
            note("warning: node {name} is not connected: {problem}".format(**node))


def _end(side: Message) -> str:
    return f"{side.get('node') or side['host']} {','.join(side['networks'])}".strip()


@tunnel_command.command("list")
@click.argument("names", nargs=-1, metavar="[TUNNEL]...")
@json_option
@config_option
def list_command(names: tuple[str, ...], as_json: bool, config_path: Path) -> None:
    """Show every tunnel and its state, or those named."""
    reply = request(config_path, "list", names=names)
    if unknown := set(names) - {tunnel["name"] for tunnel in reply["tunnels"]}:
        raise InputError(f"there is no tunnel {min(unknown)}")
    if as_json:
        print_json(reply)
        return
    _warn_of_nodes(reply)
    rows = [["tunnel", "left", "right", "suite", "renewals", "state"]]
    rows += [
        [t["name"], _end(t["left"]), _end(t["right"]), t["suite"], f"{t['renewals']:,}", t["state"]]
        for t in reply["tunnels"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@tunnel_command.command("add")
@click.argument("profiles", nargs=-1, required=True, type=Path, metavar="PROFILE...")
@click.option("--replace", is_flag=True, help="Change a tunnel that has the same name.")
@config_option
def add_command(profiles: tuple[Path, ...], replace: bool, config_path: Path) -> None:
    """Set up a tunnel for each profile, named after its file. One bad profile stops them all."""
    from wireveil.esp.control.profile_text import ProfileText

    texts = list(map(ProfileText.read, profiles))
    reply = request(config_path, "add", profiles=texts, replace=replace)
    _warn_of_nodes(reply)
    for tunnel in reply["tunnels"]:
        click.echo("{name}: {state}".format(**tunnel))
    if failed := [t["name"] for t in reply["tunnels"] if t["state"].startswith("failed")]:
        raise WireveilError(f"the controller keeps trying {failed[0]}, unless you remove it")


@tunnel_command.command("remove")
@click.argument("names", nargs=-1, required=True, metavar="TUNNEL...")
@config_option
def remove_command(names: tuple[str, ...], config_path: Path) -> None:
    """Delete tunnels and their profiles. An offline node is updated when it returns."""
    _warn_of_nodes(request(config_path, "remove", names=names))


def _profiles(count: int) -> str:
    return f"{count:,} profile{'s' * (count != 1)}"


@tunnel_command.command("import")
@click.argument("folder", required=False, type=Path)
@click.option("--replace", is_flag=True, help="Change tunnels that have the same names.")
@insecure_option
@config_option
def import_command(folder: Path | None, replace: bool, insecure: bool, config_path: Path) -> None:
    """Add a folder's profiles to those in etcd. No controller need be running.

    FOLDER is by default the one that a lone controller would use. It is left as it is.
    """
    require_extra()
    from wireveil.esp.control.controller.main import import_folder

    count = import_folder(load_config(config_path), folder, replace=replace, insecure=insecure)
    note(f"imported {_profiles(count)}")


@tunnel_command.command("export")
@click.argument("folder", type=Path)
@config_option
def export_command(folder: Path, config_path: Path) -> None:
    """Write the profiles in etcd to a new folder, as a backup or for a lone controller."""
    require_extra()
    from wireveil.esp.control.controller.main import export_folder

    note(f"wrote {_profiles(export_folder(load_config(config_path), folder))} to {folder}")


@tunnel_command.command("p4info")
@config_option
def p4info_command(config_path: Path) -> None:
    """Print the P4Info of a node's tables, for other P4Runtime clients."""
    require_extra()
    from wireveil.esp.control.p4runtime.schema import p4info

    click.echo(str(p4info(0)), nl=False)
