// A graph network that predicts properties of molecules. A batch's last graph is padding.
#pragma once

#include "layers.hpp"

namespace workloads::ogbg {

constexpr int64_t kNodes = 26, kBonds = 28;  // the budget for each graph
constexpr int64_t kNodeFeatures = 9, kEdgeFeatures = 3;

struct Dimensions {
  int64_t width, rounds, outputs;
};

struct Features {
  Tensor nodes, edges, graphs;
};

// A row for each row of `like`: the sum of the `rows` that it owns.
inline Tensor sum_by(const Tensor& rows, const Tensor& owners, const Tensor& like) {
  return rows.new_zeros({like.size(0), rows.size(1)}).index_add(0, owners, rows);
}

class Update : public Layer {
 public:
  Update(int64_t in, int64_t width, double dropout)
      : dropout_(dropout),
        linear_(register_module("linear", dense(in, width, lecun))),
        norm_(register_module("norm", layer_norm(width))) {}

  Tensor forward(at::TensorList parts) {
    return drop(norm_(linear_(torch::cat(parts, 1))).relu(), dropout_);
  }

 private:
  double dropout_;
  nn::Linear linear_;
  nn::LayerNorm norm_;
};

class Round : public Layer {
 public:
  Round(int64_t width, int64_t graph_width, double dropout)
      : edge_(add<Update>("edge", 3 * width + graph_width, width, dropout)),
        node_(add<Update>("node", 3 * width + graph_width, width, dropout)),
        graph_(add<Update>("global", 2 * width + graph_width, width, dropout)) {}

  void forward(Features& features, const Batch& batch) {
    auto& [nodes, edges, graphs] = features;
    const Tensor& senders = batch.at("senders");
    const Tensor& receivers = batch.at("receivers");
    const Tensor& node_graph = batch.at("node_graph");
    const Tensor& edge_graph = batch.at("edge_graph");
    edges = edge_->forward({edges, nodes.index_select(0, senders), nodes.index_select(0, receivers),
                            graphs.index_select(0, edge_graph)});
    nodes = node_->forward({nodes, sum_by(edges, senders, nodes), sum_by(edges, receivers, nodes),
                            graphs.index_select(0, node_graph)});
    graphs = graph_->forward(
        {sum_by(nodes, node_graph, graphs), sum_by(edges, edge_graph, graphs), graphs});
  }

 private:
  Child<Update> edge_, node_, graph_;
};

class Model : public Workload {
 public:
  static constexpr Dimensions kFull{256, 5, 128};
  static constexpr Dimensions kSmall{64, 3, 16};

  Model(const Dimensions& size, double dropout)
      : outputs_(size.outputs),
        node_embed_(register_module("node_embed", dense(kNodeFeatures, size.width, lecun))),
        edge_embed_(register_module("edge_embed", dense(kEdgeFeatures, size.width, lecun))),
        rounds_(add_list("rounds", size.rounds,
                         [&](int64_t index) {
                           return std::make_shared<Round>(
                               size.width, index == 0 ? size.outputs : size.width, dropout);
                         })),
        head_(register_module("head", dense(size.width, size.outputs, lecun))) {}

  Batch make_batch(Synthetic& data, int64_t size) const override {
    const auto counts = [&](int64_t budget, int64_t spare) {
      const Tensor real = data.integers(8, budget + 1, {size});
      return torch::cat({real, size * budget + spare - real.sum(0, true)});
    };
    const Tensor node_counts = counts(kNodes, 1);
    const Tensor bond_graph = torch::repeat_interleave(counts(kBonds, 0));
    const Tensor first_nodes = node_counts.cumsum(0) - node_counts;
    const Tensor ends =
        data.integers(0, 1 << 24, {2, size * kBonds}) % node_counts.take(bond_graph) +
        first_nodes.take(bond_graph);
    const Tensor is_real = (torch::arange(size + 1) < size).unsqueeze(1);
    return {{"nodes", data.uniform({size * kNodes + 1, kNodeFeatures})},
            {"edges", data.uniform({size * kBonds, kEdgeFeatures}).repeat({2, 1})},
            {"labels", data.integers(0, 2, {size + 1, outputs_}).to(torch::kFloat)},
            {"present", (data.integers(0, 3, {size + 1, outputs_}) > 0) & is_real},
            {"senders", ends.flatten()},
            {"receivers", ends.flip(0).flatten()},
            {"node_graph", torch::repeat_interleave(node_counts)},
            {"edge_graph", bond_graph.repeat(2)}};
  }

  Tensor loss(const Batch& batch) override {
    const Tensor& labels = batch.at("labels");
    const Tensor present = batch.at("present").to(torch::kFloat);
    Features features{node_embed_(batch.at("nodes")), edge_embed_(batch.at("edges")),
                      torch::zeros_like(labels)};
    for (const auto& round : rounds_) round->forward(features, batch);
    return torch::binary_cross_entropy_with_logits(head_(features.graphs), labels, present, {},
                                                   at::Reduction::Sum) /
           present.sum();
  }

 private:
  int64_t outputs_;
  nn::Linear node_embed_, edge_embed_;
  Children<Round> rounds_;
  nn::Linear head_;
};

}  // namespace workloads::ogbg
