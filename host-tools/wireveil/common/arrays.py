"""Checks on numpy arrays that a caller gives. numpy is optional, and slow to import."""

import sys
from typing import TYPE_CHECKING, Any, TypeGuard

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = Any


def is_array(value: object) -> TypeGuard[Array]:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


def unmasked(name: str, values: object) -> Array:
    """numpy would drop the mask, and take what lay under it for data."""
    import numpy as np

    if hasattr(values, "_mask") and np.ma.is_masked(values):
        raise TypeError(f"{name} has masked entries; leave those rows out")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None


def integers(name: str, values: object, fix: str = "convert it with astype") -> Array:
    array = unmasked(name, values)
    if array.dtype.kind in "iu":
        return array
    if not array.size and not is_array(values):  # numpy takes [] for floats.
        return array.astype("uint64")
    raise TypeError(f"{name} has the dtype {array.dtype}, but must hold integers; {fix}")


def first_outside(array: Array, end: int) -> tuple[int, ...] | None:
    """The index of the first entry that is not from 0 to `end` - 1."""
    import numpy as np

    limits = np.iinfo(array.dtype)
    if not array.size or (limits.min >= 0 and limits.max < end):
        return None
    if int(array.min()) >= 0 and int(array.max()) < end:
        return None
    is_outside = (array < 0) | (array > min(end - 1, limits.max))
    return tuple(map(int, np.unravel_index(is_outside.argmax(), array.shape)))
