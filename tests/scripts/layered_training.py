"""Trains any number of small layers through the C API, at the cost of starting Python.

    layered_training.py [LAYERS [STEPS]]

FAULT="LAYER STEP" disturbs one gradient, and the layers before it inherit that over the next steps.
"""

import ctypes
import os
import sys
from array import array
from ctypes import c_char_p, c_int32, c_size_t, c_void_p

from traindiff.core import recorder

GRADIENT, PARAMETER, BUFFER, OPTIMIZER = range(4, 8)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("dtype", c_char_p),
        *[(name, c_void_p) for name in ("data", "shape", "strides")],
        *[(name, c_int32) for name in ("ndim", "kind", "device", "device_index")],
        ("stream", c_void_p),
    ]


def tracked(name, kind, values):
    data, shape = array("f", values), array("q", [len(values)])
    addresses = data.buffer_info()[0], shape.buffer_info()[0], None
    tensor = Tensor(ctypes.sizeof(Tensor), os.fsencode(name), b"float32", *addresses, 1, kind)
    assert api.traindiff_register(ctypes.byref(tensor)) == 0
    return data


api = recorder.library()
count, steps = (int(word) for word in [*sys.argv[1:], *["3", "10"][len(sys.argv) - 1 :]])
fault = tuple(map(int, os.environ.get("FAULT", "").split()))
prefix = os.environ.get("PREFIX", "layers.")
kinds = (PARAMETER, GRADIENT, OPTIMIZER)
layers = [
    [tracked(f"{prefix}{i}.weight", kind, [1 + i / count, -0.5]) for kind in kinds]
    for i in range(count)
]
api.traindiff_begin()
for step in range(1, steps + 1):
    loss = sum(weight[0] ** 2 for weight, _, _ in layers) / count
    for i, (weight, gradient, momentum) in enumerate(layers):
        later = layers[i + 1 : i + 2 + count // 10]
        gradient[0] = weight[0] + sum(layer[0][0] for layer in later) / (1 + len(later))
        gradient[0] += 0.25 * (fault == (i, step))
        momentum[0] = 0.5 * momentum[0] + gradient[0]
        weight[0] -= momentum[0] / 32
    if api.traindiff_step(ctypes.c_double(float(os.environ.get("LOSS", loss)))) == recorder.STOP:
        break
layers[0][0][1] += float(os.environ.get("EDIT_AT_EXIT", 0))
api.traindiff_finish()
