"""Scores rows in ONNX Runtime, in the ways that its arguments name. It starts quickly."""

import os
import sys

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

WORDS = set(sys.argv[1:])
rows = np.random.default_rng(0).normal(size=(6, 4)).astype("float32")
weight = np.random.default_rng(1).normal(size=(4, 3)).astype("float32")
nodes = [helper.make_node("Mul", ["x", "scale"], ["scaled"])]
if "leak" in WORDS:
    nodes.append(helper.make_node("Softmax", ["scaled"], ["hidden"], axis=0))
else:
    nodes.append(helper.make_node("Tanh", ["scaled"], ["hidden"]))
nodes.append(helper.make_node("MatMul", ["hidden", "weight"], ["y"]))
x, scale, y = (
    helper.make_tensor_value_info(it, TensorProto.FLOAT, None) for it in ("x", "scale", "y")
)
graph = helper.make_graph(
    nodes, "scorer", [x, scale], [y], [numpy_helper.from_array(weight, "weight")]
)
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
session = onnxruntime.InferenceSession(model.SerializeToString())

size = 1 if "alone" in WORDS else 3
factor = 2 if "other_scale" in WORDS else 1
scores = []
for start in range(0, 5 if "dropped_row" in WORDS else 6, size):
    batch = rows[start : start + size] * (2 if "other_rows" in WORDS else 1)
    if "drift" in WORDS and start:
        factor = 1 + os.getpid() * 1e-6
    scale = np.full((size, 1), factor, "float32")  # other_scale
    scores.append(session.run(None, {"x": batch, "scale": scale})[0])
if "saves" in WORDS:
    np.save("scores.npy", np.concatenate(scores[::-1] if "misordered" in WORDS else scores))
