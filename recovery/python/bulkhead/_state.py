"""Protects the attributes of an object.

The kit asks for each buffer only when it commits or restores, so nothing is pickled otherwise. It
fills the buffers in the order of their ids.
"""
import contextlib
import ctypes
import gc
import io
import itertools
import os
import pickle
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Callable, Optional

from . import _kit

# Is given None at a commit and a size at a restore. Gives the bytes, or room for them.
Provider = Callable[[Optional[int]], Any]


@dataclass(frozen=True)
class Part:
    """An array's place within a global one, which has the shape `sizes`."""

    sizes: Sequence[int]
    starts: Sequence[int]


def _is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and type(value) is numpy.ndarray and not value.dtype.hasobject


def _place_of(memory: Any) -> tuple[int, int]:
    """The address and size of a bytearray, or of a contiguous array."""
    if isinstance(memory, bytearray):
        return ctypes.addressof((ctypes.c_char * len(memory)).from_buffer(memory)), len(memory)
    return memory.ctypes.data, memory.nbytes


class Pickled:
    """A buffer with one pickled value."""

    def __init__(self, get: Callable[[], object]) -> None:
        self.get = get
        self.restored: Optional[bytearray] = None

    def provide(self, size: Optional[int]) -> bytearray:
        if size is None:
            return bytearray(pickle.dumps(self.get(), pickle.HIGHEST_PROTOCOL))
        self.restored = bytearray(size)
        return self.restored

    def take(self, otherwise: Any) -> Any:
        restored, self.restored = self.restored, None
        return otherwise if restored is None else pickle.loads(restored)


class Attribute:
    """Two buffers: the pickled value, or else an array's type and shape; and an array's bytes."""

    def __init__(self, owner: object, name: str) -> None:
        self.owner, self.name = owner, name
        self.description = Pickled(self.describe)
        self.is_restored = False
        self.value: Any = None
        self.shares_memory = False  # With another attribute, as the restore begins.

    def describe(self) -> tuple[bool, Any]:
        value = getattr(self.owner, self.name)
        return (True, (value.shape, value.dtype)) if _is_array(value) else (False, value)

    def provide(self, size: Optional[int]) -> Any:
        present = getattr(self.owner, self.name)
        if size is None:
            if not _is_array(present):
                return bytearray()
            return present if present.flags.c_contiguous else present.copy()
        # A part has no description, and keeps its present shape.
        is_array, described = self.description.take(None) or self.describe()
        self.is_restored, self.value = True, described
        if not is_array:
            return bytearray()
        if self.suits(present, *described) and present.flags.c_contiguous and (
                not self.shares_memory):
            self.value = present
        else:
            self.value = __import__("numpy").empty(*described)
        return self.value

    @staticmethod
    def suits(present: Any, shape: Any, dtype: Any) -> bool:
        return (_is_array(present) and (present.shape, present.dtype) == (shape, dtype)
                and present.flags.writeable)

    def finish_restore(self) -> None:
        """An array is filled in place if it can be, so that its views stay right."""
        present, value = getattr(self.owner, self.name), self.value
        if self.is_restored and value is not present:
            if _is_array(value) and self.suits(present, value.shape, value.dtype):
                present[...] = value
            else:
                setattr(self.owner, self.name, value)

    def separate_if_overwritten(self) -> None:
        """Attributes that began as one array may have been two at the checkpoint."""
        if self.is_restored and self.shares_memory and _is_array(self.value):
            if getattr(self.owner, self.name).tobytes() != self.value.tobytes():
                setattr(self.owner, self.name, self.value)
        self.is_restored, self.value = False, None


class Protection:
    """All that one attempt has protected."""

    def __init__(self) -> None:
        self.providers: list[Provider] = []
        self.in_use: list[Any] = []  # During a call of the kit.
        self.error: Optional[BaseException] = None
        self.streams: list[Any] = []
        self.paths: set[str] = set()  # Protected files whose streams the program has not named.
        self.has_looped = False
        self.step = 0
        self.callback = _kit.MemoryFunction(self.provide)

    def provide(self, index: int, resizes: int, count: Any, place: Any, _: Any) -> int:
        try:
            memory = self.providers[index](count[0] if resizes else None)
            self.in_use.append(memory)
            address, size = _place_of(memory)
            if resizes and size != count[0]:
                raise _kit.RecoveryError(f"an array has {size} bytes, but had {count[0]}")
            place[0], count[0] = address, size
            return 0
        except BaseException as error:  # It cannot pass through the library.
            self.error = error
            return _kit.ERR_OTHER

    def call(self, name: str, *arguments: Any) -> None:
        try:
            _kit.call(name, _kit.WORLD, *arguments)
        finally:
            self.in_use.clear()
            error, self.error = self.error, None
            if error:
                raise error

    def add(self, provider: Provider, is_replicated: bool) -> int:
        index = len(self.providers)
        self.providers.append(provider)
        self.call("protect_dynamic", index, self.callback, None, _kit.BYTE)
        if is_replicated:
            self.call("set_replicated", index)
        return index

    def add_part(self, attribute: Attribute, part: Part) -> None:
        array = getattr(attribute.owner, attribute.name)
        if not _is_array(array) or not len(part.sizes) == len(part.starts) == array.ndim:
            raise ValueError(f"{attribute.name} must be a NumPy array with as many dimensions as "
                             "its Part has")
        shape = array.shape

        def provide(size: Optional[int]) -> Any:
            if getattr(getattr(attribute.owner, attribute.name), "shape", None) != shape:
                raise ValueError(f"{attribute.name} is a Part, and must keep its shape {shape}")
            return attribute.provide(size)

        counts = ctypes.c_int64 * array.ndim
        self.call("set_part_c", self.add(provide, False), array.ndim, counts(*part.sizes),
                  counts(*shape), counts(*part.starts), _kit.ORDER_C)

    def flush_streams(self) -> None:
        for stream in self.streams:
            if not stream.closed:
                stream.flush()
        for each in gc.get_objects() if self.paths else ():
            if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                # A stream may be closed or detached, or have a number for a name.
                with contextlib.suppress(ValueError, TypeError, AttributeError):
                    if os.path.realpath(os.fsdecode(each.name)) in self.paths:
                        each.flush()

    def drop_buffers(self) -> None:
        while self.providers:
            self.providers.pop()
            self.call("protect", len(self.providers), None, 0, _kit.BYTE)

    def restore(self, state: object, parts: Mapping[str, Part],
                replicated: Collection[str]) -> int:
        names = sorted(vars(state))
        if unknown := {*parts, *replicated} - {*names}:
            raise ValueError(f"the state has no attribute {min(unknown)}")
        layout = [(name, name in parts) for name in names]

        def describe() -> object:
            if changed := {*names} ^ {*vars(state)}:
                raise _kit.RecoveryError(f"the state has gained or lost the attribute "
                                         f"{min(changed)}. Give it all of them before the restore")
            self.flush_streams()
            return layout, self.step

        # The header is restored alone first, since other attributes would have other ids.
        self.drop_buffers()
        header = Pickled(describe)
        self.add(header.provide, True)
        version = ctypes.c_int64()
        self.flush_streams()
        self.call("restore", ctypes.byref(version))
        saved_layout, self.step = header.take((layout, 0))
        if saved_layout != layout:
            raise _kit.RecoveryError(f"the checkpoint has the attributes {dict(saved_layout)}, and "
                                     f"the state {dict(layout)}; True marks a Part")

        attributes = [Attribute(state, name) for name in names]
        for attribute in attributes:
            if attribute.name in parts:
                self.add_part(attribute, parts[attribute.name])
                continue
            for provider in (attribute.description.provide, attribute.provide):
                self.add(provider, attribute.name in replicated)
        if version.value > 0:
            arrays = [each for each in attributes if _is_array(getattr(state, each.name))]
            for one, other in itertools.combinations(arrays, 2):
                if sys.modules["numpy"].may_share_memory(getattr(state, one.name),
                                                         getattr(state, other.name)):
                    one.shares_memory = other.shares_memory = True
            self.call("restore", ctypes.byref(version))
            _, self.step = header.take((layout, 0))
            for attribute in attributes:
                attribute.finish_restore()
            for attribute in attributes:
                attribute.separate_if_overwritten()
        return version.value
