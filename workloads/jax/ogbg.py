"""A graph network that predicts properties of molecules. A batch's last graph is padding."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from jax.ops import segment_sum
from synthetic import Synthetic
from training import Batch, Workload, main

NODES, BONDS = 26, 28  # the budget for each graph


class Update(nn.Module):
    width: int
    dropout: float
    train: bool

    @nn.compact
    def __call__(self, *parts: jax.Array) -> jax.Array:
        x = nn.relu(nn.LayerNorm()(nn.Dense(self.width)(jnp.concatenate(parts, axis=1))))
        return nn.Dropout(self.dropout, deterministic=not self.train)(x)


class GraphNetwork(Workload):
    width: int = 256
    rounds: int = 5
    outputs: int = 128

    @nn.nowrap
    def make_batch(self, data: Synthetic, size: int) -> Batch:
        def counts(budget: int, spare: int) -> np.ndarray:
            real = data.integers(8, budget + 1, size)
            return np.append(real, size * budget + spare - real.sum()).astype(np.int32)

        graphs = np.arange(size + 1, dtype=np.int32)
        node_counts = counts(NODES, 1)
        bond_graph = graphs.repeat(counts(BONDS, 0))
        first_nodes = node_counts.cumsum(dtype=np.int32) - node_counts
        ends = data.integers(0, 2**24, 2, size * BONDS) % node_counts[bond_graph]
        ends += first_nodes[bond_graph]
        return {
            "nodes": data.uniform(size * NODES + 1, 9),
            "edges": np.tile(data.uniform(size * BONDS, 3), (2, 1)),
            "labels": data.integers(0, 2, size + 1, self.outputs).astype(np.float32),
            "present": (data.integers(0, 3, size + 1, self.outputs) > 0) & (graphs < size)[:, None],
            "senders": ends.ravel(),
            "receivers": ends[::-1].ravel(),
            "node_graph": graphs.repeat(node_counts),
            "edge_graph": np.tile(bond_graph, 2),
        }

    @nn.compact
    def __call__(self, batch: Batch, train: bool) -> jax.Array:
        senders, receivers = batch["senders"], batch["receivers"]
        node_graph, edge_graph = batch["node_graph"], batch["edge_graph"]
        update = functools.partial(Update, self.width, self.dropout, train)
        nodes = nn.Dense(self.width)(batch["nodes"])
        edges = nn.Dense(self.width)(batch["edges"])
        graphs = jnp.zeros(batch["labels"].shape)
        for _ in range(self.rounds):
            edges = update()(edges, nodes[senders], nodes[receivers], graphs[edge_graph])
            sent, received = (segment_sum(edges, end, len(nodes)) for end in (senders, receivers))
            nodes = update()(nodes, sent, received, graphs[node_graph])
            node_sums = segment_sum(nodes, node_graph, len(graphs))
            graphs = update()(node_sums, segment_sum(edges, edge_graph, len(graphs)), graphs)
        return nn.Dense(self.outputs)(graphs)

    @nn.nowrap
    def loss(self, logits: jax.Array, batch: Batch) -> jax.Array:
        losses = optax.sigmoid_binary_cross_entropy(logits, batch["labels"])
        return losses.mean(where=batch["present"])


if __name__ == "__main__":
    main(full=GraphNetwork(), small=GraphNetwork(width=64, rounds=3, outputs=16))
