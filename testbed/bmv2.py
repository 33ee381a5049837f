"""BMv2's simple_switch, in a namespace, with capture files for ports."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from testbed.in_memory import PCAP_HEADER
from testbed.namespace import Argument, Namespace, can_make_namespaces
from wireveil_tables import p4_rules

P4C = "p4c-bm2-ss"
OTHER_PORT = 0  # One that no image has.
END = b"the end of a batch"
_RECORD = struct.Struct("<4I")
_THRIFT_PORT = 9090
_PATIENCE_SECONDS = 180


def prefix_of(tool: str) -> Path:
    return Path(shutil.which(tool) or tool).resolve().parents[1]


def lacking() -> str | None:
    """What this machine needs before it can run a switch with an extern."""
    tools = (P4C, "simple_switch", "simple_switch_CLI", "g++")
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        return f"{', '.join(missing)} on PATH"
    if not ((headers := prefix_of("simple_switch") / "include") / "bm/bm_sim/actions.h").exists():
        return f"BMv2's headers in {headers}"
    if not can_make_namespaces():
        return "root for a network namespace, since BMv2 listens on every interface"
    return None


def compile_program(source: Path, output: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command: list[str | Path] = [P4C, "--emit-externs", *options, "-o", output, source]
    return subprocess.run(command, capture_output=True, text=True)


def compile_extern(*arguments: str | Path) -> None:
    headers = prefix_of("simple_switch") / "include"
    subprocess.run(["g++", "-std=c++17", "-fPIC", f"-I{headers}", *arguments], check=True)


def _value(value: int | p4_rules.Masked) -> str:
    return (
        f"{value.value:#x}&&&{value.mask:#x}" if isinstance(value, p4_rules.Masked) else hex(value)
    )


def _as_commands(filled: Sequence[p4_rules.Table]) -> list[str]:
    lines = []
    for handle, group in enumerate(p4_rules.multicast_groups(filled)):
        lines.append(f"mc_mgrp_create {group}")
        lines.append(f"mc_node_create 0 {' '.join(map(str, group.ports))}")
        lines.append(f"mc_node_associate {group} {handle}")
    for table in filled:
        lines.append(f"table_set_default ingress.{table.name} ingress.{table.default_action}")
        for priority, rule in enumerate(table.rules, 1):
            words = ["table_add", f"ingress.{table.name}", f"ingress.{rule.action}"]
            words += [*map(_value, rule.match.values()), "=>"]
            words += map(_value, rule.parameters.values())
            lines.append(" ".join([*words, str(priority)] if rule.is_ternary else words))
    return lines


def _records(frames: Iterable[bytes], second: int) -> bytes:
    return b"".join(_RECORD.pack(second, 0, len(f), len(f)) + f for f in map(bytes, frames))


class Sent(NamedTuple):
    frame: bytes
    time: float  # by the switch's own stamp


class Switch(Namespace):
    """It is fed on `fed_port`, through a pipe. `unruled` frames arrive first, on OTHER_PORT."""

    def __init__(
        self,
        directory: Path,
        program: Path,
        tables: Sequence[p4_rules.Table],
        ports: Sequence[int],
        fed_port: int,
        *,
        extern: Path | None = None,
        environment: Mapping[str, str] | None = None,
        unruled: Sequence[bytes] = (),
    ) -> None:
        super().__init__("bmv2")
        self.directory, self._fed_port = directory, fed_port
        self._program, self._tables, self._extern = program, tables, extern
        self._environment = {**os.environ, **(environment or {})}
        self._inputs = {**dict.fromkeys(ports, b""), OTHER_PORT: _records(unruled, 0)}
        self._bytes_taken = dict.fromkeys(self._inputs, len(PCAP_HEADER))

    def __enter__(self) -> Self:
        try:
            self._start()
            self._fill_tables()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self) -> None:
        # BMv2 waits for a frame in the pipe before it sends the earliest of any port.
        for port in self._inputs.keys() - {self._fed_port}:
            (self.directory / f"{port}_in.pcap").write_bytes(PCAP_HEADER + self._inputs[port])
        os.mkfifo(pipe := self.directory / f"{self._fed_port}_in.pcap")
        self._pipe = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
        self.callback(os.close, self._pipe)
        fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        os.write(self._pipe, PCAP_HEADER)
        command: list[Argument] = ["simple_switch", "--use-files", 0, "--device-id", os.getpid()]
        command += [word for port in self._inputs for word in ("-i", f"{port}@{port}")]
        command += [
            self._program,
            *(("--", "--load-modules", self._extern) if self._extern else ()),
        ]
        self._process = self.start(
            *command,
            cwd=self.directory,
            env=self._environment,
            stdout=self.enter_context((self.directory / "switch.log").open("w")),
            stderr=subprocess.STDOUT,
        )

    def _wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if self._process.poll() is not None or time.monotonic() > deadline:
                log = (self.directory / "switch.log").read_text()
                raise RuntimeError(f"simple_switch has stopped forwarding:\n{log}")
            time.sleep(0.01)

    def _is_listening(self) -> bool:
        with self.socket(socket.AF_INET, socket.SOCK_STREAM) as probe:
            return probe.connect_ex(("127.0.0.1", _THRIFT_PORT)) == 0

    def command(self, *lines: str) -> str:
        """Runs them in simple_switch_CLI, and returns what it said."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        cli = self.start("simple_switch_CLI", "--thrift-ip", "127.0.0.1", **pipes)
        said, _ = cli.communicate("\n".join([*lines, ""]), timeout=_PATIENCE_SECONDS)
        added = sum(line.startswith("table_add") for line in lines)
        if cli.returncode or "Error" in said or said.count("Entry has been added") != added:
            raise RuntimeError(f"simple_switch_CLI failed:\n{said}")
        return said

    def _fill_tables(self) -> None:
        self._wait_until(self._is_listening)
        self.command(*_as_commands(self._tables), "set_queue_depth 100000")

    def feed(self, frames: Iterable[bytes]) -> None:
        rest = memoryview(_records(frames, 1))

        def has_written_all() -> bool:
            nonlocal rest
            with suppress(BlockingIOError):
                rest = rest[os.write(self._pipe, rest) :]
            return not rest

        self._wait_until(has_written_all)

    def _output(self, port: int, at: int) -> bytes:
        with (self.directory / f"{port}_out.pcap").open("rb") as capture:
            capture.seek(at)
            return capture.read()

    def _take(self, port: int) -> list[Sent]:
        records, at, sent = self._output(port, self._bytes_taken[port]), 0, []
        while at + _RECORD.size <= len(records):
            seconds, microseconds, size, _ = _RECORD.unpack_from(records, at)
            if (end := at + _RECORD.size + size) > len(records):
                break
            sent.append(Sent(records[end - size : end], seconds + microseconds / 1e6))
            at = end
        self._bytes_taken[port] += at
        return sent

    def take(self, port: int, at_least: int = 0) -> list[Sent]:
        """What has left by `port` since it was last asked."""
        sent: list[Sent] = []

        def has_enough() -> bool:
            sent.extend(self._take(port))
            return len(sent) >= at_least

        self._wait_until(has_enough)
        return sent

    def take_batch(self, port: int) -> list[Sent]:
        """What leaves before a frame that ends with END. Frames keep their order."""
        capture = self.directory / f"{port}_out.pcap"

        def has_ended() -> bool:
            size = capture.stat().st_size
            return size > self._bytes_taken[port] and self._output(port, size - len(END)) == END

        self._wait_until(has_ended)
        return self._take(port)[:-1]
