"""A running device's status, for Prometheus. No label holds a subscriber's address."""

import ctypes
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import product
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from wireveil.common import limits
from wireveil.common.endpoint import Endpoint
from wireveil.common.errors import WireveilError
from wireveil.common.times import parse_time
from wireveil.device.counters import DIRECTIONS
from wireveil_tables.pool_counters import ACTIVE_SECONDS
from wireveil_tables.reasons import REASONS

_log = logging.getLogger(__name__)
_libc = ctypes.CDLL(None)

USUAL_PORT = 9481
_CLOCK_UNSYNCHRONIZED = 5

Status = dict[str, Any]


class _Timex(ctypes.Structure):
    """The first fields of adjtimex(2)'s struct. With no modes set, the call only reads."""

    _fields_ = (
        ("modes", ctypes.c_uint),
        *((name, ctypes.c_long) for name in ("offset", "freq", "maxerror", "esterror")),
        ("rest", ctypes.c_long * 32),
    )


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"wireveil_{name}", meaning, value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"wireveil_{name}", meaning, value)


def _packets(status: Status) -> Iterator[Metric]:
    """Exports zero counts too, so that an alert on an increase sees the first packet."""
    rows = {(row["direction"], row["reason"]): row for row in status["counters"]}
    for unit in ("packets", "bytes"):
        labels = ["direction", "action", "reason"]
        family = CounterMetricFamily(f"wireveil_{unit}", "By what became of them.", labels=labels)
        for direction in DIRECTIONS:
            for reason in REASONS:
                count = rows.get((direction, reason.name), {}).get(unit, 0)
                family.add_metric([direction, reason.action.value, reason.name], count)
        yield family
    yield _counter("exposed_packets", "Left with a real pool address.", status["exposed"])
    by_rule = CounterMetricFamily(
        "wireveil_rule_exposed_packets", "The same, by the rule that let them.", labels=["rule"]
    )
    for rule, packets in status["exposed_by_rule"].items():
        by_rule.add_metric([rule], packets)
    yield by_rule
    yield _gauge("held_packets", "Waiting for a first fragment or a rotation.", status["held"])
    meaning = "missed and unsent found a queue full; discarded found the link down."
    ports = CounterMetricFamily("wireveil_port_packets", meaning, labels=["port", "event"])
    for port in status.get("ports", ()):
        for event in ("received", "sent", "missed", "unsent", "discarded"):
            ports.add_metric([port["side"], event], port[event])
    yield ports


def _links(status: Status) -> Iterator[Metric]:
    if "drained" not in status:  # a card
        return
    up = GaugeMetricFamily("wireveil_link_up", "Whether it carries traffic.", labels=["port"])
    held = GaugeMetricFamily("wireveil_link_held", "Down by wireveil's doing.", labels=["port"])
    losses = CounterMetricFamily("wireveil_link_losses", "Of the carrier.", labels=["port"])
    for port in status["ports"]:
        up.add_metric([port["side"]], port["link"] == "up")
        held.add_metric([port["side"]], port["link"] == "held")
        losses.add_metric([port["side"]], port["link_losses"])
    yield from (up, held, losses)
    yield _gauge("drained", "Whether it is out of service on purpose.", bool(status["drained"]))


def _peers(status: Status) -> Iterator[Metric]:
    if not status.get("peers"):
        return
    yield _gauge("failover_safe", "Whether open flows would outlive one.", status["failover_safe"])
    in_sync = GaugeMetricFamily("wireveil_peer_in_sync", "It has the same pins.", labels=["peer"])
    for peer in status["peers"]:
        in_sync.add_metric([peer["peer"]], peer["in_sync"])
    yield in_sync


def _pools(status: Status) -> Iterator[Metric]:
    """There may be a thousand pools, so only the counts that alerts need are exported at zero."""
    labels = ["direction", "action", "reason"]
    units = {
        unit: CounterMetricFamily(f"wireveil_pool_{unit}", "By pool.", labels=["pool", *labels])
        for unit in ("packets", "bytes")
    }
    exposed = CounterMetricFamily(
        "wireveil_pool_exposed_packets", "Left with a real address.", labels=["pool", "rule"]
    )
    active = GaugeMetricFamily(
        "wireveil_pool_active_subscribers",
        f"Sent a hidden packet in the last {ACTIVE_SECONDS} seconds.",
        labels=["pool"],
    )
    for pool in status.get("pool_counters") or ():
        name = pool["pool"]
        for row, (unit, family) in product(pool["counters"], units.items()):
            family.add_metric([name, *(row[label] for label in labels)], row[unit])
        for rule, packets in pool["exposed_by_rule"].items():
            exposed.add_metric([name, rule], packets)
        if pool["active_subscribers"] is not None:
            active.add_metric([name], pool["active_subscribers"])
    yield from (*units.values(), exposed, active)


def _keys(status: Status) -> Iterator[Metric]:
    yield _gauge("fingerprint", "Equal at sites that map alike.", int(status["fingerprint"], 16))
    yield _gauge("generation", "Configurations and epochs loaded.", status["generation"])
    yield _gauge("reload_ok", "Whether the last reload was taken.", status["reload_error"] is None)
    yield _counter("write_failures", "Of the archive or the seed.", status["write_failures"])
    yield _gauge("lost_pools", "No longer protected, unconfirmed.", len(status["lost_pools"]))
    yield _gauge("old_keys_erased", "0 while a worker is stuck.", status["old_keys_erased"])
    if status["interval"]:
        start, end = map(parse_time, status["interval"])
        yield _gauge("epoch_start_time_seconds", "When the keys in force began.", start)
        yield _gauge("epoch_end_time_seconds", "When they are due to change.", end)
    if status["keys_until"]:
        end = parse_time(status["keys_until"])
        yield _gauge("keys_end_time_seconds", "When the seed runs out.", end)
    if pins := status["pins"]:
        yield _gauge("pin_flows", "Flows in the pin table, learned or pinned.", pins["flows"])
        yield _gauge("pin_capacity", "Flows that it can hold.", pins["capacity"])
        yield _gauge("pins", "Flows whose endpoint is in the pin log.", pins["pinned"])
        yield _counter("pin_displacements", "New flows that a pin moved.", pins["displacements"])


def _clock(status: Status) -> Iterator[Metric]:
    yield _gauge(
        "clock_behind", "Whether it is before the keys in force.", status["clock_is_behind"]
    )
    yield _gauge("clock_steps", "Since `run` began, or `reset-clock`.", status["clock_steps"])
    timex = _Timex()
    if (state := _libc.adjtimex(ctypes.byref(timex))) >= 0:
        yield _gauge("clock_synchronized", "As the kernel says.", state != _CLOCK_UNSYNCHRONIZED)
        yield _gauge("clock_error_seconds", "The kernel's estimate.", timex.esterror / 1e6)


def _fleet(status: Status) -> Iterator[Metric]:
    if not (fleet := status.get("fleet")):
        return
    standing = fleet["standing"]
    yield _gauge("fleet_version", "The one in force here.", fleet["version"])
    yield _gauge("fleet_connected", "Whether etcd answers.", not fleet["etcd_problem"])
    yield _gauge("fleet_behind", "Whether it has missed a version.", standing == "behind")
    yield _gauge("fleet_in_doubt", "Whether it was cut off in a push.", standing == "in doubt")
    yield _gauge(
        "fleet_ok",
        "0 if it has refused a version, or has any of those faults.",
        not fleet["problem"],
    )


class _StatusCollector(Collector):
    def __init__(self, ask: Callable[[], Status]) -> None:
        self._ask = ask

    def collect(self) -> Iterator[Metric]:
        try:
            status = self._ask()
        except WireveilError:
            status = {}
        yield _gauge("up", "Whether the device answers.", bool(status))
        for metrics in (_packets, _links, _peers, _pools, _keys, _clock, _fleet) if status else ():
            yield from metrics(status)


def serve_metrics(
    stack: ExitStack, name: str, where: Endpoint | None, ask: Callable[[], Status]
) -> str | None:
    """Returns the URL. A default port that is in use is only a warning: traffic matters more."""
    kind, _, number = name.partition(":")
    port = USUAL_PORT + 2 * int(number) + (kind != "soft")
    chosen = where or Endpoint.parse(f"127.0.0.1:{port}")
    registry = CollectorRegistry()
    registry.register(_StatusCollector(ask))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(chosen.port or 0, str(chosen.address), registry)
    except OSError as error:
        problem = f"cannot serve metrics on {chosen} ({error.strerror}); choose with --metrics"
        if where:
            raise WireveilError(problem) from None
        _log.warning("warning: %s", problem)
        return None
    # Drop a client that stalls or hangs up, without logging it.
    server.handle_error = lambda *_: None  # type: ignore[method-assign]
    server.RequestHandlerClass.timeout = limits.METRICS_WAIT.most  # type: ignore[attr-defined]
    stack.callback(server.server_close)
    stack.callback(server.shutdown)
    # This wakes its thread, which would otherwise add up to half a second to a stop.
    stack.callback(server.socket.shutdown, socket.SHUT_RDWR)
    return f"http://{chosen._replace(port=server.server_port)}/metrics"
