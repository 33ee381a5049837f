"""numpy arrays to rows of numerals, and back. Only a caller that has an array imports this."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wireveil.common.arrays import Array, first_outside, integers, unmasked
from wireveil.fpe.errors import BadValueError, FpeError

# Permutes each row of a contiguous array of numerals, in place.
PermuteRows = Callable[[Array], None]

_NUMERALS_AT_ONCE = 1 << 17


def _check_dtype(values: Array, end: int) -> None:
    if np.iinfo(values.dtype).max < end - 1:
        wider = "a wider dtype" if end <= 1 << 64 else "the dtype object"
        raise TypeError(
            f"a result may be as great as {end - 1:,}, which {values.dtype} cannot hold; "
            f"convert the array to {wider} with astype"
        )


def _numeral_type(radix: int) -> type[np.uint8 | np.uint32]:
    return np.uint8 if radix <= 256 else np.uint32


def permute_numerals(values: Array, radix: int, dimensions: int, permute: PermuteRows) -> Array:
    """The last axis is one value's numerals."""
    values = integers("the array", values)
    if values.ndim != dimensions:
        form = "one value has the shape (length,), and many have (count, length)"
        raise FpeError(f"the array has the shape {values.shape}, but {form}")
    _check_dtype(values, radix)
    if index := first_outside(values, radix):
        problem = f"{values[index]}, at position {index[-1] + 1:,}, is not from 0 to {radix - 1}"
        raise BadValueError(problem, index[0] if dimensions == 2 else None)
    numerals = np.array(values, _numeral_type(radix), order="C")
    permute(np.atleast_2d(numerals))
    return numerals.astype(values.dtype, copy=False)


def permute_integers(values: Array, radix: int, length: int, permute: PermuteRows) -> Array:
    values, end = integers("the array", values), radix**length
    _check_dtype(values, end)
    if (index := first_outside(values.ravel(), end)) is not None:
        raise BadValueError(f"it is not from 0 to {radix}**{length} - 1", index[0])
    numbers = values.astype(np.uint64, order="C").reshape(-1)
    step = _NUMERALS_AT_ONCE // length
    for first in range(0, len(numbers), step):
        batch = numbers[first : first + step]
        numerals = np.empty((len(batch), length), _numeral_type(radix))
        for place in reversed(range(length)):
            rest = batch // radix  # numpy's remainder is much slower than its quotient.
            numerals[:, place] = batch - rest * radix
            batch[:] = rest
        permute(numerals)
        for column in numerals.T:
            batch *= radix
            batch += column
    return numbers.astype(values.dtype).reshape(values.shape)


def permute_objects(values: Array, permute: Callable[[list[Any]], list[Any]]) -> Array:
    """For an array of strings, of bytes or of Python's own integers."""
    results = permute(unmasked("the array", values).ravel().tolist())
    objects = np.fromiter(results, object, len(results)).reshape(values.shape)
    # numpy's fixed-width strings lose a final NUL, which a ciphertext may have.
    is_text = values.dtype.kind in "UT"
    if is_text and not any(str(result).endswith("\0") for result in results):
        return objects.astype(values.dtype)
    return objects
