"""Engines against the oracle. Emulated CPUs run this too, so it imports little."""

import random

from testbed.permutation import Permuter
from tests.support.oracle import encryptor
from wireveil.keys.keyring import CipherKey
from wireveil.native import lib

CIPHERS = ["ff3-1", "ff1"]


def check_against_oracle(cipher, engine, bits, count):
    chance = random.Random(bits)
    tweak = chance.randbytes(7 if cipher == "ff3-1" else chance.randrange(40))
    key = CipherKey(chance.randbytes(chance.choice([16, 16, 24, 32])), tweak)
    encrypt, mask = encryptor(cipher, *key, bits), (1 << bits) - 1
    # All-zero halves, then values with bits above the width, which must stay.
    values = [0, 1, 1 << bits - 1, mask, *(chance.getrandbits(128) for _ in range(count))]
    expected = [value & ~mask | encrypt(value & mask) for value in values]
    permuter = Permuter(bits, cipher, engine, key)
    assert permuter.permute(values) == expected
    assert permuter.permute(expected, decrypt=True) == values
    assert permuter.permute(values[-1:]) == expected[-1:]


def check_on_this_cpu(vector_unit):
    assert lib.wv_vector_unit() == vector_unit
    for cipher in CIPHERS:
        check_against_oracle(cipher, "round-table", 21, count=15)
        for bits in (24, 63, 64, 65, 80, 104, 127, 128):
            check_against_oracle(cipher, "vector", bits, count=bits % 32 + 8)
