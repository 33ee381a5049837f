"""The ciphers in C. host-tools/native/fpe/fpe.h has the contracts."""

from array import array
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from wireveil.fpe.errors import FpeError
from wireveil.fpe.standards import STANDARDS, CipherName, Standard
from wireveil.native import PACKAGE_DIRECTORY, ffi, layout

_NOT_A_SYMBOL = 0xFFFFFFFF

library = ffi.dlopen(str(PACKAGE_DIRECTORY / "libwireveil-fpe.so"))

# A cipher keeps its format and secret as bytes, so that it can be pickled. The tweak follows.
pack_secret = layout("struct wv_fpe_secret", key_size="I", tweak_size="I", key="32s").pack


class Format(NamedTuple):
    standard: Standard
    radix: int
    lengths: range
    symbol_size: int
    separator: str
    packed: bytes  # struct wv_fpe_format

    @property
    def type_code(self) -> str:
        """Of a symbol, for `array`."""
        return "B" if self.symbol_size == 1 else "I"


@lru_cache(maxsize=32)
def format_of(cipher: CipherName, alphabet: str | int, insecure: bool) -> Format:
    """Given a radix instead of an alphabet, the symbols are the numerals themselves."""
    if cipher not in STANDARDS:
        raise FpeError(f"the cipher must be one of {', '.join(STANDARDS)}")
    standard = STANDARDS[cipher]
    radix = len(alphabet) if isinstance(alphabet, str) else alphabet
    lengths = standard.lengths(radix, insecure)
    symbols = array("I", map(ord, alphabet) if isinstance(alphabet, str) else range(radix))
    numerals = array("I", [_NOT_A_SYMBOL]) * max(256, max(symbols) + 1)
    for numeral, symbol in enumerate(symbols):
        if numerals[symbol] != _NOT_A_SYMBOL:
            raise FpeError(f"the alphabet has {chr(symbol)!r} twice")
        numerals[symbol] = numeral
    separator = next(n for n in count() if n == len(numerals) or numerals[n] == _NOT_A_SYMBOL)
    # Only text is joined by a separator, so only there must the separator fit in a byte.
    size = 1 if len(numerals) == 256 and (separator < 256 or alphabet == radix) else 4
    header = ffi.new("struct wv_fpe_format *")
    header.cipher, header.radix = standard.number, radix
    header.min_length, header.max_length = lengths[0], lengths[-1]
    header.symbol_size, header.symbol_limit, header.separator = size, len(numerals), separator
    packed = bytes(ffi.buffer(header)) + (numerals + symbols).tobytes()
    return Format(standard, radix, lengths, size, chr(separator), packed)
