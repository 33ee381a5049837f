"""What is allowed in a configuration, and yet unwise."""

import stat
from collections.abc import Iterator

from wireveil.keyring import Keyring


def warnings(keyring: Keyring) -> Iterator[str]:
    config = keyring.config
    if not config.pools:
        yield "there is no [[pool]], so every address passes unchanged"
    for pool in config.pools:
        if pool.key_file is not None:
            yield f"{pool.prefix} has a fixed key, so its mapping never changes"
        if pool.mapping == "paper":
            yield (
                f'{pool.prefix}: the "paper" mapping produces addresses and ports that networks '
                'filter; use "per-flow" in front of subscribers'
            )
    for path in keyring.files:
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            yield f"{path} is open to other users; close it with `chmod 600`"
