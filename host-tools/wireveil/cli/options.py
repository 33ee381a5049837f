"""Options that the commands of a device share, and the keyring that they open."""

import re
from functools import partial
from pathlib import Path

import click

from wireveil.common import limits
from wireveil.common.options import note, parsed_by, warn_of_weakness
from wireveil.config.fleet import NoVersionError
from wireveil.config.load import load_config, load_own
from wireveil.config.model import AES_128_ROUNDS, FEWEST_AES_ROUNDS, Config
from wireveil.device.module import refuse, warnings, weaknesses
from wireveil.keys.keyring import Keyring

device_option = click.option(
    "--device",
    metavar="NAME",
    help="The device, such as soft:0 or nfp:0.  [default: the one running this configuration file]",
)
aes_rounds_option = click.option(
    "--aes-rounds",
    type=click.IntRange(FEWEST_AES_ROUNDS, AES_128_ROUNDS),
    default=AES_128_ROUNDS,
    metavar="N",
    help="For research: AES-128 with fewer than its 10 rounds, which is not secure.",
)


def _parse_cores(text: str) -> list[int]:
    cores: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r" *([0-9]{1,5})(?:-([0-9]{1,5}))? *", part)
        if not ends or int(ends[1]) > int(ends[2] or ends[1]):
            raise ValueError(f"{text!r} is not a list of cores; write it as 2,4-7")
        cores += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
        if len(cores) > limits.CORES.most:
            raise ValueError(limits.CORES)
    return list(dict.fromkeys(cores))


cores_option = click.option(
    "--cores",
    metavar="LIST",
    callback=parsed_by(_parse_cores),
    help="The cores for workers, as 2,4-7.  [default: one for each queue, from the last]",
)


mtu_option = partial(
    click.option,
    "--mtu",
    default=1500,
    show_default=True,
    help="For a PCI address or a device string; an interface has its own.",
)


def open_keyring(
    config_path: Path, aes_rounds: int = AES_128_ROUNDS, insecure: bool | None = None
) -> Keyring:
    """A command that has no --insecure passes None, and weak suites are accepted."""
    config = load_config(config_path)._replace(aes_rounds=aes_rounds, insecure=bool(insecure))
    keyring = Keyring(config)
    if insecure is not None:
        refuse(config, "offline")
    return keyring


def warn_of_weaknesses(config: Config) -> None:
    """For a command that touches no live traffic, and so goes on without --insecure."""
    for weakness in weaknesses(config):
        warn_of_weakness(weakness)


def open_live_keyring(config_path: Path, aes_rounds: int, insecure: bool) -> Keyring:
    """For real traffic: refuses an insecure configuration, and prints any warnings."""
    try:
        keyring = open_keyring(config_path, aes_rounds, insecure)
    except NoVersionError:  # It is joining a fleet, which is the one time that it needs etcd.
        from wireveil.fleet.follower import pull

        pull(load_own(config_path))
        keyring = open_keyring(config_path, aes_rounds, insecure)
    refuse(keyring.config, "live")
    if aes_rounds < AES_128_ROUNDS:
        note(f"warning: AES has only {aes_rounds} rounds")
    for warning in warnings(keyring):
        note(f"warning: {warning}")
    return keyring
