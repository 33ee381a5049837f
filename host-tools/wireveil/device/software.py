"""The memory of a software device, which this process and a software NIC can share."""

import itertools
import mmap
import os
import weakref

from wireveil import native


class SoftwareMemory:
    """It is in no file system and no core dump, so the keys end with its last user."""

    def __init__(self) -> None:
        self.descriptor = os.memfd_create("wireveil-registers")
        weakref.finalize(self, os.close, self.descriptor)
        os.ftruncate(self.descriptor, native.device_size())
        self._mapping = mmap.mmap(self.descriptor, native.device_size())
        self._mapping.madvise(mmap.MADV_DONTDUMP)
        self.address = native.address_of(self._mapping)
        native.device_format(self.address)
        symbols = itertools.takewhile(lambda symbol: symbol.name, native.device_symbols())
        self._symbols = {symbol.name.decode(): symbol for symbol in symbols}

    def _copies(self, name: str, offset: int, size: int) -> list[int]:
        symbol = self._symbols[name]
        if offset + size > symbol.size:
            raise IndexError(f"{name} ends before byte {offset + size}")
        start = self.address + symbol.offset + offset
        return [start + copy * symbol.stride for copy in range(symbol.copies)]

    def read(self, symbol: str, offset: int, size: int) -> list[bytearray]:
        contents = []
        for address in self._copies(symbol, offset, size):
            contents.append(bytearray(size))
            native.device_copy(native.address_of(contents[-1]), address, size)
        return contents

    def write(self, symbol: str, offset: int, content: bytearray) -> None:
        for address in self._copies(symbol, offset, len(content)):
            native.device_copy(address, native.address_of(content), len(content))
