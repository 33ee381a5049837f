from pathlib import Path

import click

from wireveil.common.options import config_option, insecure_option
from wireveil.config.load import load_config
from wireveil.esp.control import require_extra


@click.command("controller")
@click.argument("profiles", nargs=-1, type=Path, metavar="[PROFILE]...")
@insecure_option
@config_option
def controller_command(profiles: tuple[Path, ...], insecure: bool, config_path: Path) -> None:
    """Set up tunnels and keep them keyed, until interrupted.

    It takes the profiles in its folder. Any PROFILE named here is first added to that. SIGHUP
    makes it read the folder again. With `etcd` in [controller], it is one of several, which elect
    a leader and keep their profiles there.
    """
    require_extra()
    from wireveil.common.signals import become_service
    from wireveil.esp.control.controller.main import run_controller
    from wireveil.esp.control.profile_text import ProfileText

    become_service()
    texts = list(map(ProfileText.read, profiles))
    run_controller(load_config(config_path), texts, insecure=insecure)
