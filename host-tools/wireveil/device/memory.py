"""What the host needs from a device: named pieces of memory."""

from typing import Protocol


class Memory(Protocol):
    """Offsets and sizes are in bytes and multiples of 8; words are little-endian."""

    def read(self, symbol: str, offset: int, size: int) -> list[bytearray]:
        """Reads each copy of the symbol: one for each worker or island, or just one."""

    def write(self, symbol: str, offset: int, content: bytearray) -> None:
        """Writes every copy."""
