"""The ciphers on each kind of value."""

import operator
import string
from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any, overload

from wireveil.common.arrays import Array, is_array
from wireveil.fpe.cipher import Cipher
from wireveil.fpe.errors import FpeError
from wireveil.fpe.standards import CipherName

DIGITS = string.digits + string.ascii_letters + "+/"

_ENCODINGS = {1: "latin-1", 4: "utf-32-le"}
_LONGEST_SHOWN = 64


def _numeral_array(
    cipher: Cipher[Any], values: Array, tweak: bytes | None, decrypt: int, dimensions: int
) -> Array:
    from wireveil.fpe.arrays import permute_numerals

    run = partial(cipher._run_rows, tweak, decrypt)
    return permute_numerals(values, cipher.radix, dimensions, run)


class TextCipher(Cipher[str]):
    """Strings over `alphabet`, or over the first `radix` of DIGITS; by default, decimal."""

    __slots__ = ("_alphabet", "_encoding")

    def __init__(
        self,
        cipher: CipherName,
        key: bytes,
        tweak: bytes | None = None,
        *,
        radix: int | None = None,
        alphabet: str | None = None,
        insecure: bool = False,
        tweak_radix: int = 256,
    ) -> None:
        if alphabet is None:
            if radix is not None and not 2 <= radix <= len(DIGITS):
                raise FpeError(
                    f"the radix is {radix:,}, but the built-in digits serve 2 to {len(DIGITS)}; "
                    "beyond that, give an alphabet, or use numerals or bytes"
                )
            alphabet = DIGITS[: radix or 10]
        elif not isinstance(alphabet, str):
            raise TypeError("the alphabet must be a str")
        elif radix not in (None, len(alphabet)):
            raise FpeError(f"the radix is {radix}, but the alphabet has {len(alphabet):,} digits")
        Cipher.__init__(self, cipher, key, tweak, alphabet, insecure, tweak_radix)
        self._alphabet, self._encoding = alphabet, _ENCODINGS[self._format.symbol_size]

    @property
    def alphabet(self) -> str:
        return self._alphabet

    def _array(self, values: Array, tweak: bytes | None, decrypt: int) -> Array:
        if values.dtype.kind not in "UTO":
            raise TypeError(
                f"the array has the dtype {values.dtype}, but must hold strings; "
                "for numbers, use IntegerCipher"
            )
        return super()._array(values, tweak, decrypt)

    def _encode(self, value: str) -> bytes:
        return str.encode(value, self._encoding, "surrogatepass")

    def _decode(self, symbols: bytes) -> str:
        return symbols.decode(self._encoding, "surrogatepass")

    def _join(self, values: Sequence[str]) -> tuple[bytes, None]:
        separator = self._format.separator
        return self._encode(separator.join(values) + separator), None

    def _split(self, symbols: bytes, like: Sequence[str]) -> list[str]:
        return self._decode(symbols)[:-1].split(self._format.separator)

    def _invalid_digit(self, value: str) -> str:
        if not (rest := value.lstrip(self._alphabet)):
            return ""
        shown = repr(self._alphabet) if self.radix <= _LONGEST_SHOWN else "given"
        problem = (
            f"{rest[0]!r}, at position {len(value) - len(rest) + 1:,}, "
            f"is not in the alphabet {shown} (radix {self.radix:,})"
        )
        return problem + ("; case matters" if rest[0].swapcase() in self._alphabet else "")


class BytesCipher(Cipher[bytes]):
    """Messages of raw bytes, in radix 256."""

    __slots__ = ()

    def __init__(
        self,
        cipher: CipherName,
        key: bytes,
        tweak: bytes | None = None,
        *,
        insecure: bool = False,
        tweak_radix: int = 256,
    ) -> None:
        super().__init__(cipher, key, tweak, 256, insecure, tweak_radix)

    def _array(self, values: Array, tweak: bytes | None, decrypt: int) -> Array:
        if values.dtype.kind in "SVO":
            return super()._array(values, tweak, decrypt)
        return _numeral_array(self, values, tweak, decrypt, 2)

    def _encode(self, value: bytes) -> bytes:
        return b"" + value

    def _decode(self, symbols: bytes) -> bytes:
        return symbols

    def _join(self, values: Sequence[bytes]) -> tuple[bytes, "array[int]"]:
        symbols, lengths = b"".join(values), array("Q", map(len, values))
        if len(symbols) != sum(lengths):
            raise TypeError("each value must be bytes")
        return symbols, lengths

    def _split(self, symbols: bytes, like: Sequence[bytes]) -> list[bytes]:
        end = 0
        return [symbols[end : (end := end + len(value))] for value in like]

    def _invalid_digit(self, value: bytes) -> str:
        return ""


class NumeralCipher(Cipher[Sequence[int]]):
    """Sequences of numbers below `radix`, as the standard has them.

    A numpy array gives an array, and any other sequence a list.
    """

    __slots__ = ()

    def __init__(
        self,
        cipher: CipherName,
        key: bytes,
        tweak: bytes | None = None,
        *,
        radix: int,
        insecure: bool = False,
        tweak_radix: int = 256,
    ) -> None:
        super().__init__(cipher, key, tweak, radix, insecure, tweak_radix)

    @overload
    def encrypt(self, value: Array, tweak: bytes | None = None) -> Array: ...
    @overload
    def encrypt(self, value: Sequence[int], tweak: bytes | None = None) -> Sequence[int]: ...
    def encrypt(self, value: Any, tweak: bytes | None = None) -> Any:
        return self._one(value, tweak, 0)

    @overload
    def decrypt(self, value: Array, tweak: bytes | None = None) -> Array: ...
    @overload
    def decrypt(self, value: Sequence[int], tweak: bytes | None = None) -> Sequence[int]: ...
    def decrypt(self, value: Any, tweak: bytes | None = None) -> Any:
        return self._one(value, tweak, 1)

    def _one(self, value: Any, tweak: bytes | None, decrypt: int) -> Any:
        if is_array(value):
            return _numeral_array(self, value, tweak, decrypt, 1)
        return super()._one(value, tweak, decrypt)

    def _array(self, values: Array, tweak: bytes | None, decrypt: int) -> Array:
        if values.dtype.kind == "O" and values.ndim == 1:  # Its sequences may differ in length.
            return super()._array(values, tweak, decrypt)
        return _numeral_array(self, values, tweak, decrypt, 2)

    def _encode(self, value: Sequence[int]) -> bytes:
        # Given bytes, array would read them as machine words.
        return array(self._format.type_code, list(value)).tobytes()

    def _decode(self, symbols: bytes) -> list[int]:
        return array(self._format.type_code, symbols).tolist()

    def _invalid_digit(self, value: Sequence[int]) -> str:
        for position, numeral in enumerate(value, 1):
            if not 0 <= numeral < self.radix:
                return f"{numeral}, at position {position:,}, is not from 0 to {self.radix - 1}"
        return ""


class IntegerCipher(Cipher[int]):
    """Integers below `radix` ** `length`, and numpy arrays of them.

    An integer stands for its `length` digits, the most significant first. So it encrypts as the
    same digits do in text, with their leading zeros.
    """

    __slots__ = ("_digits", "_end")

    def __init__(
        self,
        cipher: CipherName,
        key: bytes,
        tweak: bytes | None = None,
        *,
        radix: int = 10,
        length: int,
        insecure: bool = False,
        tweak_radix: int = 256,
    ) -> None:
        super().__init__(cipher, key, tweak, operator.index(radix), insecure, tweak_radix)
        self._digits = operator.index(length)
        if problem := self.length_problem(self._digits):
            raise FpeError(problem)
        self._end: int = self.radix**self._digits

    @property
    def lengths(self) -> range:
        return range(self._digits, self._digits + 1)

    @overload
    def encrypt(self, value: int, tweak: bytes | None = None) -> int: ...
    @overload
    def encrypt(self, value: Array, tweak: bytes | None = None) -> Array: ...
    def encrypt(self, value: Any, tweak: bytes | None = None) -> Any:
        return (self._array if is_array(value) else self._one)(value, tweak, 0)

    @overload
    def decrypt(self, value: int, tweak: bytes | None = None) -> int: ...
    @overload
    def decrypt(self, value: Array, tweak: bytes | None = None) -> Array: ...
    def decrypt(self, value: Any, tweak: bytes | None = None) -> Any:
        return (self._array if is_array(value) else self._one)(value, tweak, 1)

    def _array(self, values: Array, tweak: bytes | None, decrypt: int) -> Array:
        from wireveil.fpe.arrays import permute_integers

        if values.dtype.kind == "O":
            return super()._array(values, tweak, decrypt)
        run = partial(self._run_rows, tweak, decrypt)
        return permute_integers(values, self.radix, self._digits, run)

    def _length(self, value: int) -> int:
        return self._digits

    def _encode(self, value: int) -> bytes:
        if self._invalid_digit(value):
            raise ValueError
        number, radix, numerals = int(value), self.radix, [0] * self._digits
        for place in reversed(range(self._digits)):
            number, numerals[place] = divmod(number, radix)
        return array(self._format.type_code, numerals).tobytes()

    def _decode(self, symbols: bytes) -> int:
        number, radix = 0, self.radix
        for numeral in array(self._format.type_code, symbols):
            number = number * radix + numeral
        return number

    def _invalid_digit(self, value: int) -> str:
        if 0 <= operator.index(value) < self._end:
            return ""
        return f"it is not from 0 to {self.radix}**{self._digits} - 1"
