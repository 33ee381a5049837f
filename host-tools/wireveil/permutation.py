"""One of the data plane's ciphers by itself, with no pool around it."""

from collections.abc import Sequence

from wireveil import native
from wireveil.config.model import Cipher, EngineName
from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.image.engines import Engines, engine_name
from wireveil.image.space import Image
from wireveil.keyring import CipherKey
from wireveil_tables.registers import SHAPE_DECRYPT

VALUE_BYTES = 16


class Permuter:
    """Permutes the low `bits` bits of 128-bit values, and leaves the rest."""

    def __init__(self, bits: int, cipher: Cipher, engine: EngineName, key: CipherKey) -> None:
        self._memory = SoftwareMemory()
        registers = Registers(self._memory)
        image = Image(registers.control)
        self._permutation = Engines(image).add(bits, cipher, engine, key)
        registers.load(image)
        self.engine = engine_name(self._permutation.shape)

    def permute(self, values: bytearray, *, decrypt: bool = False) -> None:
        """In place, on little-endian values."""
        if values:
            native.permute_values(
                self._memory.address,
                self._permutation.shape | SHAPE_DECRYPT.pack(decrypt),
                self._permutation.slot,
                native.address_of(values),
                len(values) // VALUE_BYTES,
            )

    def permute_numbers(self, numbers: Sequence[int], *, decrypt: bool = False) -> list[int]:
        values = bytearray().join(number.to_bytes(VALUE_BYTES, "little") for number in numbers)
        self.permute(values, decrypt=decrypt)
        starts = range(0, len(values), VALUE_BYTES)
        return [int.from_bytes(values[at : at + VALUE_BYTES], "little") for at in starts]
