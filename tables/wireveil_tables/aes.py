"""AES's tables, computed from their definition in FIPS 197."""


def _double(value: int) -> int:
    return (value << 1) ^ (0x11B if value & 0x80 else 0)


def _rotate(value: int, count: int, width: int) -> int:
    return (value << count | value >> (width - count)) & ((1 << width) - 1)


def s_box() -> list[int]:
    powers_of_three = [1]
    for _ in range(254):
        powers_of_three.append(powers_of_three[-1] ^ _double(powers_of_three[-1]))
    inverse = {value: powers_of_three[-exponent] for exponent, value in enumerate(powers_of_three)}
    box = []
    for value in range(256):
        affine = 0x63
        for count in range(5):
            affine ^= _rotate(inverse.get(value, 0), count, 8)
        box.append(affine)
    return box


def t_table(row: int) -> list[int]:
    """SubBytes and MixColumns for a byte in `row`, with the column's first byte lowest."""
    columns = (bytes([_double(s), s, s, _double(s) ^ s]) for s in s_box())
    return [_rotate(int.from_bytes(column, "little"), 8 * row, 32) for column in columns]
