from pathlib import Path

import click

from wireveil.cli.options import config_option, device_option, note, open_keyring
from wireveil.config.advice import warnings
from wireveil.nic.control import absolute, find_device, request


@click.command("apply")
@device_option
@config_option
def apply_command(device: str | None, config_path: Path) -> None:
    """Write the configuration into a running device. No packet is lost."""
    for warning in warnings(open_keyring(config_path)):
        note(f"warning: {warning}")
    status = request(find_device(device, config_path), "apply", config=absolute(config_path))
    click.echo(f"{status['device']} now runs {status['config']}, generation {status['generation']}")
