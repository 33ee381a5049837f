"""The memory of a software device, which this process and a software NIC can share."""

import os
import weakref

from wireveil.native import CData, ffi, lib, pointer


class SoftwareMemory:
    """It is in no file system and no core dump, so the keys vanish when it is last unmapped."""

    def __init__(self) -> None:
        self.descriptor = os.memfd_create("wireveil-registers")
        weakref.finalize(self, os.close, self.descriptor)
        os.ftruncate(self.descriptor, lib.wv_device_size())
        self.address: CData = lib.wv_device_map(self.descriptor)
        if not self.address:
            raise MemoryError
        weakref.finalize(self, lib.wv_device_unmap, self.address).atexit = False
        lib.wv_device_format(self.address)
        self._bytes = ffi.cast("uint8_t *", self.address)
        self._symbols: dict[str, tuple[range, int]] = {}  # each copy's offset, and the size
        symbol = lib.wv_device_symbols()
        while symbol.name:
            start, stride = symbol.offset, symbol.stride or 1
            starts = range(start, start + symbol.copies * stride, stride)
            self._symbols[ffi.string(symbol.name).decode()] = starts, symbol.size
            symbol += 1

    def _copies(self, name: str, offset: int, size: int) -> range:
        starts, symbol_size = self._symbols[name]
        if offset + size > symbol_size:
            raise IndexError(f"{name} ends before byte {offset + size}")
        return starts

    def want_huge_pages(self, symbol: str, offset: int, size: int) -> None:
        """For a table that is read at random. Huge pages are allocated whole, at once."""
        start = self._copies(symbol, offset, size)[0] + offset
        lib.wv_device_want_huge_pages(self.address, start, size)

    def in_place(self, symbol: str, offset: int, size: int) -> CData:
        """A pointer for C code that reads as a worker does, with no copy."""
        return ffi.cast("void *", self._bytes + self._copies(symbol, offset, size)[0] + offset)

    def read(self, symbol: str, offset: int, size: int) -> list[bytearray]:
        starts = self._copies(symbol, offset, size)
        whole, first = bytearray(size * len(starts)), self._bytes + starts[0] + offset
        lib.wv_device_gather(pointer(whole), first, size, starts.step, len(starts))
        if len(starts) == 1:
            return [whole]
        return [whole[n * size : (n + 1) * size] for n in range(len(starts))]

    def write(self, symbol: str, offset: int, content: bytearray) -> None:
        for start in self._copies(symbol, offset, len(content)):
            lib.wv_device_copy(self._bytes + start + offset, pointer(content), len(content))
