"""`wireveil monitor --read`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from wireveil.capture.files import CaptureFiles
from wireveil.common.errors import InputError, WireveilError
from wireveil.config.model import Config
from wireveil.monitor import figure
from wireveil.monitor.replay import Replay
from wireveil.monitor.report import Summary, feed_summary
from wireveil.monitor.settings import KeyedFeed
from wireveil.monitor.sinks import Sink, failure_of, is_stream, open_sink


def _open_sink(
    config: Config, feeds: Sequence[KeyedFeed], index: int, mtu: int, undo: ExitStack
) -> Sink:
    feed = feeds[index].feed
    may_wait = feed.lossless or len(feeds) == 1
    if feed.output:
        return open_sink(
            config, feed.output, may_wait=may_wait or not is_stream(config, feed.output)
        )
    from wireveil.monitor.live import open_relay

    return open_relay(feed.label, index, mtu, undo, may_wait=may_wait)


def read_capture(
    config: Config, feeds: Sequence[KeyedFeed], source: str, mtu: int, plot: Path | None
) -> tuple[Summary | None, WireveilError | None]:
    """Returns the summary, unless the input was no capture, and the error, if any."""
    first = feeds[0].feed
    alphas, windows = (*figure.ALPHAS, first.alpha), (*figure.PAPER_WINDOWS, first.window)
    swept = figure.sweep(feeds[0], alphas, windows) if plot else []
    damage = None
    with ExitStack() as stack:
        files = stack.enter_context(CaptureFiles(source))
        sinks = []
        for index in range(len(feeds)):
            sinks.append(_open_sink(config, feeds, index, mtu, stack))
            stack.callback(sinks[-1].close)

        def stop_if_nobody_listens() -> None:
            if not plot and all(sink.failure for sink in sinks) and (failure := failure_of(sinks)):
                raise failure

        offers = [sink.offer for sink in sinks]
        replay = Replay([*feeds, *swept], offers, stop_if_nobody_listens, config.monitor.mirror)
        try:
            replay.run(files.input)
        except InputError as error:
            damage = InputError(f"{files.source_name}: {error}")
    if not replay.stream.started:
        return None, damage
    summary: Summary = {
        "feeds": [
            feed_summary(keyed.feed.label, counters, sink.lost)
            for keyed, counters, sink in zip(feeds, replay.counters, sinks, strict=False)
        ]
    }
    if replay.unread:
        summary["unread"] = replay.unread
    if plot:
        points = figure.points_of(swept, replay.counters[len(feeds) :])
        figure.draw(points, plot)
        summary["plot"] = [point._asdict() for point in points]
    return summary, damage or failure_of(sinks)
