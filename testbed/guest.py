"""Runs programs in a guest, for the host's testbed.guest_line.Guest.

Requests and events are lines of JSON on the console that the argument names. A request names a
file in the working directory, which the host shares. Only the standard library is used.
"""

import json
import os
import subprocess
import sys
import threading
import tty
from pathlib import Path
from typing import IO, Any

_line = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
_events = os.fdopen(_line, "w")
_sending = threading.Lock()


def _send(**event: Any) -> None:
    with _sending:
        print(json.dumps(event), file=_events, flush=True)


def _relay(number: int, name: str, stream: IO[bytes]) -> None:
    while text := os.read(stream.fileno(), 4096):
        _send(number=number, stream=name, text=text.decode(errors="replace"))


def _watch(number: int, process: subprocess.Popen[bytes]) -> None:
    assert process.stdout
    errors = threading.Thread(target=_relay, args=(number, "stderr", process.stderr))
    errors.start()
    _relay(number, "stdout", process.stdout)
    errors.join()
    _send(number=number, status=process.wait())


def main() -> None:
    tty.setraw(_line)
    processes: dict[int, subprocess.Popen[bytes]] = {}
    _send(number=0, status=0)
    for text in os.fdopen(_line, closefd=False):
        request = json.loads(text)
        number = request["number"]
        if "signal" in request:
            if number in processes:
                processes[number].send_signal(request["signal"])
            continue
        try:
            processes[number] = subprocess.Popen(
                json.loads(Path(request["command"]).read_text()),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            _send(number=number, stream="stderr", text=f"{error}\n")
            _send(number=number, status=127)
        else:
            threading.Thread(target=_watch, args=(number, processes[number]), daemon=True).start()


if __name__ == "__main__":
    main()
