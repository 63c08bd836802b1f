"""Packs a function or its arguments for another process.

A plain pickle makes every array contiguous and separate, which would change what is timed.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cloudpickle, typed


def _view(whole: Any, offset: int, dtype: Any, shape: Any, strides: Any, is_writeable: bool) -> Any:
    view = np.ndarray(shape, dtype, whole, offset, strides)
    view.flags.writeable = is_writeable
    return view


def _typed_list(kind: Any, items: list[Any]) -> Any:
    made = typed.List.empty_list(kind)
    for item in items:
        made.append(item)
    return made


def _typed_dict(key_kind: Any, value_kind: Any, items: list[Any]) -> Any:
    made = typed.Dict.empty(key_kind, value_kind)
    made.update(dict(items))
    return made


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc,name-defined,unused-ignore]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, typed.List) and value._typed:
            return _typed_list, (value._dtype, list(value))
        if isinstance(value, typed.Dict) and value._typed:
            kind = value._dict_type
            return _typed_dict, (kind.key_type, kind.value_type, list(value.items()))
        whole = value.base if type(value) is np.ndarray and value.size else None
        if isinstance(whole, np.ndarray) and whole.flags.forc and not whole.dtype.hasobject:
            offset = value.ctypes.data - whole.ctypes.data
            layout = value.dtype, value.shape, value.strides, value.flags.writeable
            return _view, (whole, offset, *layout)
        return super().reducer_override(value)


def pack(value: Any) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


def leaves(value: Any) -> Iterator[Any]:
    """The numbers, arrays and other plain values in it."""
    if isinstance(value, (dict, typed.Dict)):
        value = list(value.items())
    if isinstance(value, (tuple, list, typed.List)):
        for item in value:
            yield from leaves(item)
    else:
        yield value
