"""Records every call that the process makes to the CUDA driver, through CUPTI's callbacks."""

import ctypes
from contextlib import contextmanager

import pytest

DRIVER_DOMAIN, ON_ENTRY = 1, 0


class CallbackData(ctypes.Structure):
    _fields_ = [("site", ctypes.c_int), ("function", ctypes.c_char_p)]


Callback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(CallbackData)
)


def load_cupti():
    from cuda import pathfinder

    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cupti").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        pytest.skip("CUPTI is not installed (pip install nvidia-cuda-cupti)")


@contextmanager
def driver_calls():
    """Yields a list that gains the name of each driver function called inside the block."""
    cupti, subscriber, names = load_cupti(), ctypes.c_void_p(), []

    @Callback
    def record(_, domain, number, data):
        if data.contents.site == ON_ENTRY:
            names.append(data.contents.function.decode())

    assert cupti.cuptiSubscribe(ctypes.byref(subscriber), record, None) == 0
    try:
        assert cupti.cuptiEnableDomain(1, subscriber, DRIVER_DOMAIN) == 0
        yield names
    finally:
        cupti.cuptiUnsubscribe(subscriber)
