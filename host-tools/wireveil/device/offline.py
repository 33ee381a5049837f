"""A software device with no ports, for captures and look-ups."""

from functools import lru_cache

from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.image.build import build_image
from wireveil.image.space import Image
from wireveil.keyring import Keyring
from wireveil.times import Epoch

_LARGE_IMAGE_WORDS = 4 << 20


class OfflineDevice:
    def __init__(self, keyring: Keyring) -> None:
        self.keyring = keyring
        self._memory = SoftwareMemory()
        self.address = self._memory.address
        self.registers = Registers(self._memory)
        self.epoch: Epoch | None = None
        # A merged capture steps back and forth over a rotation.
        self._image = lru_cache(maxsize=2)(self._build)

    def _build(self, epoch: Epoch | None) -> Image:
        return build_image(self.keyring, epoch, self.registers.control)

    def key_for(self, second: int) -> Image:
        """Loads the keys in force at a Unix second."""
        self.epoch = self.keyring.config.epoch_at(second)
        image = self._image(self.epoch)
        self.registers.load(image)
        if sum(image.header.slot_words) > _LARGE_IMAGE_WORDS:
            self._image.cache_clear()
        return image
