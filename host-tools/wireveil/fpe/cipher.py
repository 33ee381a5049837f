"""What the ciphers on text, bytes and numerals share."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Sequence, Sized
from functools import partial
from typing import Any, Generic, TypeVar, cast, overload

from wireveil.common.arrays import Array, is_array
from wireveil.fpe import native
from wireveil.fpe.errors import BadValueError, FpeError
from wireveil.fpe.standards import KEY_BYTES, MIN_DOMAIN, OVERRIDE, CipherName
from wireveil.native import ffi, lib, pointer

Value = TypeVar("Value")

_BYTES = ffi.typeof("char[]")
_VALUES_AT_ONCE = 4096  # They stay in the cache between joining, the cipher and splitting.


class Cipher(ABC, Generic[Value]):
    """A key and a format. It never changes, so threads may share it.

    Each method takes a `tweak` to use in place of the cipher's own.
    """

    __slots__ = ("_format", "_key", "_secret", "_tweak_radix")

    def __init__(
        self,
        cipher: CipherName,
        key: bytes,
        tweak: bytes | None,
        alphabet: str | int,
        insecure: bool,
        tweak_radix: int,
    ) -> None:
        self._format = native.format_of(cipher, alphabet, insecure)
        if not isinstance(key, bytes):
            key = _as_bytes("key", key)
        if len(key) not in KEY_BYTES:
            raise FpeError(f"the key has {len(key)} bytes, but AES takes 16, 24 or 32")
        self._key, self._tweak_radix = key, tweak_radix
        # FF3 has no empty tweak, so without one here each call must bring its own.
        self._secret = None if tweak is None else self._secret_with(tweak)

    @property
    def radix(self) -> int:
        return self._format.radix

    @property
    def lengths(self) -> range:
        """The lengths that a value may have."""
        return self._format.lengths

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._format.standard.name}, radix {self.radix}>"

    def encrypt(self, value: Value, tweak: bytes | None = None) -> Value:
        return self._one(value, tweak, 0)

    def decrypt(self, value: Value, tweak: bytes | None = None) -> Value:
        return self._one(value, tweak, 1)

    @overload
    def encrypt_many(self, values: Array, tweak: bytes | None = None) -> Array: ...  # type: ignore[overload-overlap]
    @overload
    def encrypt_many(self, values: Iterable[Value], tweak: bytes | None = None) -> list[Value]: ...
    def encrypt_many(self, values: Any, tweak: bytes | None = None) -> Any:
        """Much faster than one at a time. The values may differ in length.

        A numpy array gives an array of the same shape.
        """
        return (self._array if is_array(values) else self._many)(values, tweak, 0)

    @overload
    def decrypt_many(self, values: Array, tweak: bytes | None = None) -> Array: ...  # type: ignore[overload-overlap]
    @overload
    def decrypt_many(self, values: Iterable[Value], tweak: bytes | None = None) -> list[Value]: ...
    def decrypt_many(self, values: Any, tweak: bytes | None = None) -> Any:
        return (self._array if is_array(values) else self._many)(values, tweak, 1)

    def length_problem(self, length: int) -> str:
        """Why a value cannot have this length; empty if it can."""
        lengths = self._format.lengths
        if length in lengths:
            return ""
        problem = (
            f"the length is {length:,}, but {self._format.standard.name} in radix {self.radix:,} "
            f"takes {lengths[0]} to {lengths[-1]:,}"
        )
        if 2 <= length < lengths[0]:
            problem += f"; fewer than {MIN_DOMAIN:,} possible values need {OVERRIDE}"
        return problem

    def _secret_with(self, tweak: bytes | None) -> bytes:
        if tweak is None:
            return self._secret or self._secret_with(b"")
        if not isinstance(tweak, bytes):
            tweak = _as_bytes("tweak", tweak)
        tweak = self._format.standard.checked_tweak(tweak, self._tweak_radix)
        return native.pack_secret(len(self._key), len(tweak), self._key) + tweak

    def _one(self, value: Value, tweak: bytes | None, decrypt: int) -> Value:
        secret = self._secret if tweak is None and self._secret else self._secret_with(tweak)
        try:
            symbols = self._encode(value)
        except (ValueError, OverflowError):
            raise BadValueError(self._problem(value)) from None
        text, size = ffi.new(_BYTES, symbols), len(symbols)
        if status := native.library.wv_fpe_one(self._format.packed, secret, decrypt, text, size):
            is_memory = status == lib.WV_FPE_NO_MEMORY
            raise MemoryError if is_memory else BadValueError(self._problem(value))
        return self._decode(ffi.unpack(text, size))

    def _many(self, values: Iterable[Value], tweak: bytes | None, decrypt: int) -> list[Value]:
        if isinstance(values, str | bytes | bytearray):
            raise TypeError("this takes many values; put the one in a list")
        secret, results = self._secret_with(tweak), []
        values = values if isinstance(values, list) else list(values)
        for start in range(0, len(values), _VALUES_AT_ONCE):
            batch = values[start : start + _VALUES_AT_ONCE]
            if (text := self._run_batch(batch, secret, decrypt)) is None:
                problems = enumerate(map(self._problem, batch), start)
                raise next(BadValueError(problem, index) for index, problem in problems if problem)
            results += self._split(text, batch)
        return results

    def _array(self, values: Array, tweak: bytes | None, decrypt: int) -> Array:
        """An array whose entries are whole values."""
        from wireveil.fpe.arrays import permute_objects

        return permute_objects(values, partial(self._many, tweak=tweak, decrypt=decrypt))

    def _run_rows(self, tweak: bytes | None, decrypt: int, symbols: Array) -> None:
        """Permutes each row in place. The caller has checked the symbols."""
        count, length = symbols.shape
        if problem := self.length_problem(length):
            raise BadValueError(problem)
        secret, lengths = self._secret_with(tweak), array("Q", [length]) * count
        if count and native.library.wv_fpe_many(
            self._format.packed,
            secret,
            decrypt,
            pointer(symbols),
            symbols.nbytes,
            pointer(lengths),
            count,
        ):
            raise MemoryError

    def _run_batch(self, batch: list[Value], secret: bytes, decrypt: int) -> bytes | None:
        try:
            symbols, lengths = self._join(batch)
        except (ValueError, OverflowError):
            return None
        text = ffi.new(_BYTES, symbols)
        place = pointer(lengths) if lengths else ffi.NULL
        status = native.library.wv_fpe_many(
            self._format.packed, secret, decrypt, text, len(symbols), place, len(batch)
        )
        if status == lib.WV_FPE_NO_MEMORY:
            raise MemoryError
        return None if status else ffi.unpack(text, len(symbols))

    def _problem(self, value: Value) -> str:
        """Why C refused a value; empty if it did not."""
        return self._invalid_digit(value) or self.length_problem(self._length(value))

    def _join(self, values: Sequence[Value]) -> tuple[bytes, "array[int] | None"]:
        """The symbols of all, and each one's length unless a separator ends it."""
        return b"".join(map(self._encode, values)), array("Q", map(self._length, values))

    def _split(self, symbols: bytes, like: Sequence[Value]) -> list[Value]:
        end, size = 0, self._format.symbol_size
        sizes = (size * length for length in map(self._length, like))
        return [self._decode(symbols[end : (end := end + each)]) for each in sizes]

    def _length(self, value: Value) -> int:
        return len(cast(Sized, value))

    @abstractmethod
    def _encode(self, value: Value) -> bytes: ...

    @abstractmethod
    def _decode(self, symbols: bytes) -> Value: ...

    @abstractmethod
    def _invalid_digit(self, value: Value) -> str:
        """Names the first digit that is outside the alphabet, if any."""


def _as_bytes(what: str, given: object) -> bytes:
    if not isinstance(given, bytearray | memoryview):
        raise TypeError(f"the {what} must be bytes; for hex, use bytes.fromhex")
    return bytes(given)
