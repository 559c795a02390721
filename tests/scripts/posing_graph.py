"""A torch.cuda.CUDAGraph for the CPU. As the real one, a replay runs ops and none of the Python."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Capture(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        assert op is not torch.ops.aten._local_scalar_dense.default, "a capture allows no read"
        result = op(*args, **(kwargs or {}))
        if op.namespace == "aten" and not op.is_view:
            self.ops.append((op, args, kwargs or {}, result))
        return result

    def replay(self):
        with torch.no_grad():
            for op, args, kwargs, result in self.ops:
                for old, new in zip(tree_leaves(result), tree_leaves(op(*args, **kwargs))):
                    if old is not None:
                        old.data.copy_(new)


def captured(step, state, log):
    """A real capture runs nothing, so `state` is put back as it was."""
    capture, before = Capture(), [tensor.detach().clone() for tensor in state]
    graph = torch.cuda.CUDAGraph(capture)
    graph.capture_begin()
    log("capture", 1)
    torch.cuda.is_initialized = lambda: False
    torch.cuda._initialized, torch.cuda.is_current_stream_capturing = True, lambda: True
    with capture:
        step()
    torch.cuda._initialized, torch.cuda.is_current_stream_capturing = False, lambda: False
    log("capture", 0)
    graph.capture_end()
    for tensor, value in zip(state, before):
        tensor.data.copy_(value)
    return graph.replay
