// Generated from protocol/schema.yaml by `tools/dev format`.
#include "causes/definition.hpp"

namespace traindiff::causes {

Definition define_uninitialised_memory();
Definition define_leftover_file();
Definition define_unseeded_rng();
Definition define_race();
Definition define_os_entropy();
Definition define_clock();
Definition define_pid();
Definition define_hash_seed();
Definition define_directory_order();
Definition define_environment();
Definition define_software();
Definition define_hardware();
Definition define_algorithm_choice();
Definition define_implementation();
Definition define_batch_dependence();
Definition define_parallel_kernel();
Definition define_address_order();
Definition define_lost_state();
Definition define_replica_drift();

const Definition& definition_of(CauseId id) {
  static const std::array table = {
      define_uninitialised_memory(),
      define_leftover_file(),
      define_unseeded_rng(),
      define_race(),
      define_os_entropy(),
      define_clock(),
      define_pid(),
      define_hash_seed(),
      define_directory_order(),
      define_environment(),
      define_software(),
      define_hardware(),
      define_algorithm_choice(),
      define_implementation(),
      define_batch_dependence(),
      define_parallel_kernel(),
      define_address_order(),
      define_lost_state(),
      define_replica_drift(),
  };
  static_assert(std::size(table) == spellings(CauseId()).size());
  return table.at(static_cast<size_t>(id));
}

}  // namespace traindiff::causes
