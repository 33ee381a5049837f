"""Streams a capture through the feeds. Packets are handled in C; this moves buffers."""

from collections.abc import Callable, Sequence
from io import BufferedIOBase

from wireveil.capture.stream import CaptureStream
from wireveil.common.errors import InputError, WireveilError
from wireveil.config.feed import Mirror
from wireveil.monitor.library import library
from wireveil.monitor.report import Counters
from wireveil.monitor.settings import KeyedFeed, pack_settings
from wireveil.native import CData, ffi, pointer

# Takes pcapng blocks and their count of packets. The bytes are valid only during the call.
Consumer = Callable[[memoryview, int], object]


class Replay:
    """Runs feeds over one capture. The first ones have consumers; the rest only count."""

    def __init__(
        self,
        feeds: Sequence[KeyedFeed],
        consumers: Sequence[Consumer] = (),
        after_each: Callable[[], None] = lambda: None,
        mirrors: Sequence[Mirror] = (),
    ) -> None:
        self._settings, self._consumers = pack_settings(feeds, mirrors), consumers
        self._feed_count, self._after_each = len(feeds), after_each
        self._library, self._state = library(), ffi.new("struct mon_replay_state *")
        self.stream = CaptureStream(lambda: int(self._state.packets))
        self.counters: list[Counters] = []

    def run(self, source: BufferedIOBase) -> None:
        """On damage it raises InputError, after passing on every packet before it."""
        handle = self._library.mon_replay_new(self._settings, len(self._settings))
        if not handle:
            raise WireveilError("cannot reserve the feeds' memory; lower `memory`")
        try:
            self.stream.run(source, lambda data: self._take(handle, data))
            if self._has_read_nothing():
                raise self._refusal()
        finally:
            feeds = (self._library.mon_replay_counters(handle, n) for n in range(self._feed_count))
            self.counters = [{name: getattr(feed, name) for name in dir(feed)} for feed in feeds]
            self._library.mon_replay_free(handle)

    @property
    def unread(self) -> dict[str, int]:
        """The packets of a link type that it cannot read, if there were any."""
        state = self._state
        return {"packets": state.unread, "link_type": state.link_type} if state.unread else {}

    def _has_read_nothing(self) -> bool:
        return bool(0 < self._state.unread == self._state.packets)

    def _refusal(self) -> InputError:
        self.stream.started = False
        return InputError(
            f"link type {self._state.link_type} cannot be read; "
            "capture on an Ethernet interface, or with `tcpdump -i any`"
        )

    def _take(self, handle: CData, data: memoryview) -> int:
        state, consumed = self._state, 0
        start = pointer(data)
        while True:
            self._library.mon_replay_take(handle, start + consumed, len(data) - consumed, state)
            consumed += int(state.consumed)
            if self._has_read_nothing():
                # The outputs stay as they were. In pcapng, another interface may yet be readable.
                if state.has_one_link_type:
                    raise self._refusal()
            elif state.consumed:
                self.stream.started = True
                for index, consume in enumerate(self._consumers):
                    chunk = state.chunks[index]
                    consume(memoryview(ffi.buffer(chunk.bytes, chunk.size)), chunk.packets)
                self._after_each()
            if state.damage:
                raise self.stream.damage(ffi.string(state.damage).decode())
            if not state.consumed:
                return consumed
