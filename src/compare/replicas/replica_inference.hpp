#pragma once

#include "compare/replicas/replica_table.hpp"

namespace traindiff::compare {

// Decides, for the tensors of this tick that no framework has spoken for, on which ranks they are
// replicas. A tensor is judged once, by its first update. docs/guide/clusters.md has the rules.
void infer_replicas(ReplicaTable& table);

// The members, sorted into those with equal bits: the largest class first, then by rank.
std::vector<std::vector<size_t>> equal_classes(const ReplicaTable& table,
                                               const std::vector<size_t>& members, size_t slot);

}  // namespace traindiff::compare
