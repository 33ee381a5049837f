"""Integers and numpy arrays, against ff3 and libffx."""

import random

import numpy as np
import pytest

from tests.fpe.oracles import encryptor
from wireveil.fpe import (
    DIGITS,
    BadValueError,
    BytesCipher,
    FpeError,
    IntegerCipher,
    NumeralCipher,
    TextCipher,
    arrays,
)

KEY, TWEAK = bytes(range(16)), bytes(range(7))


def on_numerals(name, radix):
    alphabet = "".join(map(chr, range(0x100, 0x100 + radix)))
    encrypt = encryptor(name, KEY, TWEAK, alphabet)
    return lambda numerals: [
        ord(c) - 0x100 for c in encrypt("".join(alphabet[n] for n in numerals))
    ]


@pytest.mark.parametrize("name", ["ff1", "ff3-1"])
@pytest.mark.parametrize(
    ("radix", "length", "dtype"),
    [(2, 32, ">u4"), (2, 64, "u8"), (10, 9, "i4"), (10, 19, "u8"), (1000, 3, "i8"), (10, 40, "O")],
)
def test_an_integer_encrypts_as_its_digits_do(name, radix, length, dtype, monkeypatch):
    monkeypatch.setattr(arrays, "_NUMERALS_AT_ONCE", 64)
    cipher, end = IntegerCipher(name, KEY, TWEAK, radix=radix, length=length), radix**length
    chance, oracle = random.Random(1), on_numerals(name, radix)
    numbers = [0, 1, end - 1, *(chance.randrange(end) for _ in range(21))]
    weights = [radix**place for place in reversed(range(length))]
    digits = (oracle([number // weight % radix for weight in weights]) for number in numbers)
    expected = [sum(map(int.__mul__, each, weights)) for each in digits]
    assert cipher.encrypt_many(numbers) == list(map(cipher.encrypt, numbers)) == expected
    assert cipher.decrypt_many(expected) == list(map(cipher.decrypt, expected)) == numbers
    values = np.array(numbers, dtype).reshape(4, 6).T
    for encrypt, decrypt in (
        (cipher.encrypt, cipher.decrypt),
        (cipher.encrypt_many, cipher.decrypt_many),
    ):
        result = encrypt(values)
        assert (result.dtype, result.T.ravel().tolist()) == (values.dtype, expected)
        assert decrypt(result).T.ravel().tolist() == values.T.ravel().tolist() == numbers
    assert cipher.encrypt(values[0, 0]) == expected[0]
    assert cipher.encrypt(values[:0]).shape == (0, 4)


@pytest.mark.parametrize("name", ["ff1", "ff3-1"])
@pytest.mark.parametrize(("radix", "dtype"), [(10, "i8"), (256, "u1"), (257, "u2")])
def test_rows_of_numerals(name, radix, dtype):
    cipher = NumeralCipher(name, KEY, TWEAK, radix=radix)
    values = np.random.default_rng(1).integers(radix, size=(20, 14), dtype=dtype)[:, ::2]
    expected, result = (
        list(map(on_numerals(name, radix), values.tolist())),
        cipher.encrypt_many(values),
    )
    assert (result.dtype, result.tolist()) == (values.dtype, expected)
    assert cipher.decrypt_many(result).tolist() == values.tolist()
    assert cipher.encrypt(values[3]).tolist() == expected[3]
    if radix == 256:
        assert BytesCipher(name, KEY, TWEAK).encrypt_many(values).tolist() == expected


def test_arrays_of_strings_and_of_bytes():
    values = np.array([["0123456789", "000000"]])
    result, oracle = (
        TextCipher("ff1", KEY, TWEAK).encrypt_many(values),
        encryptor("ff1", KEY, TWEAK, DIGITS[:10]),
    )
    assert (result.dtype, result.tolist()) == (
        values.dtype,
        [list(map(oracle, values[0].tolist()))],
    )


def test_a_final_nul_is_not_lost():
    for cipher, values in (
        (BytesCipher("ff1", KEY), [b"abc%d" % number for number in range(2000)]),
        (TextCipher("ff1", KEY, alphabet="\0" + DIGITS[:10]), [f"{n:07}" for n in range(50)]),
    ):
        result = cipher.encrypt_many(np.array(values))
        assert any(each[-1] in (0, "\0") for each in result)
        assert cipher.decrypt_many(result).tolist() == values


NINE, NUMERALS = IntegerCipher("ff1", KEY, length=9), NumeralCipher("ff1", KEY, radix=300)


@pytest.mark.parametrize(
    ("call", "value", "kind", "complaint"),
    [
        (NINE.encrypt, -1, BadValueError, r"not from 0 to 10\*\*9 - 1"),
        (NINE.encrypt, 1.0, TypeError, "float"),
        (NINE.encrypt_many, [1, 10**9], BadValueError, r"values\[1\]: it is not from 0"),
        (NINE.encrypt, np.array([1, 2, -3]), BadValueError, r"values\[2\]: it is not from 0"),
        (NINE.encrypt, np.array([1.0]), TypeError, "dtype float64"),
        (NINE.encrypt, np.array([1], "u2"), TypeError, "uint16 cannot hold"),
        (NINE.encrypt, np.ma.array([1, 2], mask=[0, 1]), TypeError, "masked"),
        (
            IntegerCipher("ff1", KEY, length=20).encrypt,
            np.array([1], "u8"),
            TypeError,
            "dtype object",
        ),
        (lambda length: IntegerCipher("ff1", KEY, length=length), 5, FpeError, "insecure"),
        (NUMERALS.encrypt, np.ones((2, 6), int), FpeError, r"shape \(2, 6\)"),
        (NUMERALS.encrypt_many, np.ones(6, int), FpeError, r"shape \(6,\)"),
        (NUMERALS.encrypt_many, np.ones((2, 2), int), BadValueError, "the length is 2"),
        (
            NUMERALS.encrypt_many,
            np.array([[1, 2, 3], [4, 300, 6]]),
            BadValueError,
            r"\[1\]: 300, at position 2",
        ),
        (TextCipher("ff1", KEY).encrypt_many, np.arange(3), TypeError, "use IntegerCipher"),
    ],
)
def test_a_bad_number_or_array_names_its_cause(call, value, kind, complaint):
    with pytest.raises(kind, match=complaint):
        call(value)
