"""DeepSpeed steps its optimizer once for each group, on flat master copies of the parameters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from traindiff.frameworks.pytorch import shards
from traindiff.frameworks.pytorch.shards import Span

Layout = Iterator[tuple[Any, list[tuple[Any, Span]]]]


def _spans_in(partition: Any, parameters: list[Any]) -> list[tuple[Any, Span]]:
    """The parameters are views of one buffer, of which `partition` is a part."""
    spans = []
    for parameter in parameters:
        first = (parameter.data_ptr() - partition.data_ptr()) // partition.element_size()
        start, end = max(first, 0), min(first + parameter.numel(), partition.numel())
        spans.append((parameter, Span(start, max(end - start, 0), parameter.shape, start - first)))
    return spans


def _partitioned(
    optimizer: Any, masters: list[Any], partitions: list[Any], groups: list[Any]
) -> Layout:
    for master, parts, group, ranks in zip(
        masters, partitions, groups, optimizer.real_dp_process_group
    ):
        yield master, _spans_in(parts[torch.distributed.get_rank(ranks)], group)


def _of_stage_3(optimizer: Any) -> Layout:
    for master, group in zip(optimizer.fp32_partitioned_groups_flat, optimizer.fp16_groups):
        spans, start = [], 0
        for parameter in group:
            spans.append((parameter, shards.span_in_zero3(parameter, start)))
            start += parameter.ds_tensor.ds_numel
        yield master, spans


def _layout(it: Any) -> Layout:
    if hasattr(it, "fp32_partitioned_groups_flat"):
        yield from _of_stage_3(it)
    elif hasattr(it, "single_partition_of_fp32_groups"):
        masters = it.single_partition_of_fp32_groups
        yield from _partitioned(it, masters, it.parallel_partitioned_bit16_groups, it.bit16_groups)
    elif hasattr(it, "fp32_groups_flat_partition"):
        yield from _partitioned(
            it, it.fp32_groups_flat_partition, it.bf16_partitioned_groups, it.bf16_groups
        )
    elif hasattr(it, "fp32_groups_flat"):
        for master, flat, group in zip(it.fp32_groups_flat, it.fp16_groups_flat, it.fp16_groups):
            yield master, _spans_in(flat, group)
    elif hasattr(it, "fp32_groups"):
        for copies, group in zip(it.fp32_groups, it.fp16_groups):
            yield from ((copy, _spans_in(p, [p])) for copy, p in zip(copies, group))


def pair_masters(engine: Any) -> None:
    for master, spans in _layout(engine.optimizer):
        shards.add_master(master, spans)


def loss_scale(engine: Any) -> float | None:
    return getattr(engine.optimizer, "cur_scale", None) if engine.fp16_enabled() else None
