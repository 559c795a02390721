#pragma once

#include "commands/compare/inference/grafts.hpp"
#include "commands/compare/inference/scene.hpp"
#include "experiment/proof.hpp"
#include "result/report.hpp"

namespace traindiff::commands::parity::inference {

// Finds the parts of B that make its outputs differ, and proves each by putting in A's values.
class FaultSearch {
 public:
  // `pairing` is of the commands as they are.
  FaultSearch(Sides& sides, const Pairing& pairing, const Allowance& allowance)
      : sides_(sides), plain_(pairing), allowance_(allowance) {
    prover_.report_to(sides.progress());
    sides.progress().estimate("locating the fault", 4, experiment::kUsualProofRuns);
    sides.progress().know("A and B differ by more than rounding");
  }

  void run(const Measured& symptom);
  // Where the outputs agree, and what the script makes of them does not.
  void run_for_results();

  // Set where the models agree, and one side alone returns what it has made of their outputs.
  std::optional<Side> side_that_hides_outputs() const { return hiding_side_; }

  // What is known so far, even if a run was cut short.
  void add_to(Report& report) const;

 private:
  struct Fault {
    Cause cause;
    Grafts grafts;
    std::string key;                   // of the first value that it replaces
    Grafts inputs;                     // of the part
    std::vector<std::string> spoiled;  // the keys of later values that differ with it
    std::optional<std::pair<std::string, std::string>> mended;  // one of those, and A's for it
  };

  // A run of B, judged against the traced run of A.
  struct Probe {
    Probe(Log run, const PassLog& a, const Pairing& plain, const Allowance& allowance);

    bool is_close() const { return judgement.outside.empty() && !judgement.all.empty(); }
    const Measured& symptom() const;

    Log log;
    Pairing pairing;
    Judgement judgement;
  };

  void choose_passes(const UnitPair& witness, size_t further);
  void trace();
  std::unique_ptr<Probe> probe(const Grafts& grafts, const std::string& purpose,
                               bool with_ops = false);
  Grafts all_grafts(std::optional<size_t> without = {}) const;
  std::optional<Side> find_hiding_side() const;
  bool try_arguments();
  Fault fault_at(const Scene& scene, size_t node) const;
  static bool is_same_fault(const Scene& scene, const Fault& known, const Node& node);
  void note_mended(const Scene& scene);
  bool is_mended(const Probe& run) const;
  bool add_fault(const Probe& latest);
  void drop_needless();
  void prove(size_t index);

  Sides& sides_;
  const Pairing& plain_;
  const Allowance& allowance_;
  std::array<request::Passes, 2> traced_;
  Log a_;
  std::unique_ptr<Probe> b_;  // traced, with no graft
  LayerNoise noise_;
  std::vector<Fault> faults_;
  std::vector<PartRow> parts_;
  std::optional<Side> hiding_side_;
  experiment::Prover prover_;
};

}  // namespace traindiff::commands::parity::inference
