"""Format-preserving encryption: FF1, FF3-1, FF2 and FF3. See docs/research/fpe.md.

>>> cards = TextCipher("ff1", bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c"), radix=10)
>>> cards.encrypt("0123456789")
'2433477484'
"""

from wireveil.fpe.cipher import Cipher
from wireveil.fpe.errors import BadValueError, FpeError
from wireveil.fpe.kinds import DIGITS, BytesCipher, IntegerCipher, NumeralCipher, TextCipher
from wireveil.fpe.standards import CipherName

__all__ = [
    "DIGITS",
    "BadValueError",
    "BytesCipher",
    "Cipher",
    "CipherName",
    "FpeError",
    "IntegerCipher",
    "NumeralCipher",
    "TextCipher",
]
