"""Just enough reverse-mode differentiation for a recurrent network."""

import numpy as np


class Node:
    def __init__(self, value, edges=()):
        self.value = value
        self.grad = np.zeros_like(value)
        self.edges = edges
        self.inputs = [node for node, _ in edges]

    def __add__(self, other):
        return Node(self.value + other.value, [(self, lambda g: g), (other, lambda g: g)])

    def __matmul__(self, other):
        a, b = self.value, other.value
        return Node(a @ b, [(self, lambda g: g @ b.T), (other, lambda g: a.T @ g)])

    def tanh(self):
        out = np.tanh(self.value)
        return Node(out, [(self, lambda g: g * (1 - out**2))])

    def mse(self, target):
        error = self.value - target
        return Node(np.mean(error**2), [(self, lambda g: 2 * g * error / error.size)])

    def backward(self):
        order, seen = [], set()

        def visit(node):
            if node not in seen:
                seen.add(node)
                for source in node.inputs:
                    visit(source)
                order.append(node)

        visit(self)
        self.grad = np.ones_like(self.value)
        for node in reversed(order):
            for source, pull in node.edges:
                source.grad = source.grad + pull(node.grad)
