"""`wireveil run --device nfp:N`: the card's only writer, for as long as it runs."""

import logging
import select
import time
from contextlib import closing
from functools import partial

from wireveil.card.memory import open_card
from wireveil.card.watch import CardWatch
from wireveil.device.signals import stop_signals
from wireveil.keyring import Keyring
from wireveil.nic.control import ControlServer, Message, absolute, keyring_to_apply

_log = logging.getLogger(__name__)


def _handle(name: str, watch: CardWatch, message: Message) -> Message:
    if message["command"] == "apply":
        watch.apply(keyring_to_apply(message), time.time())
        _log.info("applied %s", message["config"])
    identity = {"device": name, "config": absolute(watch.keeper.keyring.config.path)}
    return identity if message["command"] == "identify" else identity | watch.status(time.time())


def supervise_card(name: str, keyring: Keyring) -> None:
    with (
        stop_signals() as stop,
        open_card(name, writable=True) as memory,
        closing(ControlServer(name)) as server,
    ):
        watch = CardWatch(memory, keyring, time.time())
        server.listen()
        _log.info("%s is keyed, in islands %s", name, ", ".join(map(str, memory.islands())))
        while True:
            ready, _, _ = select.select([stop, server.socket], [], [], watch.tick(time.time()))
            if stop in ready:
                break
            if ready:
                server.answer(partial(_handle, name, watch))
    _log.info("stopped; %s goes on with the keys that it has, and they will not rotate", name)
