#include <nlohmann/json.hpp>

#include "formats/hash_list.hpp"

namespace traindiff::formats {
namespace {

using Json = nlohmann::ordered_json;

Json rows_of(const std::vector<Tensor>& tensors) {
  Json rows = Json::array();
  for (const Tensor& tensor : tensors) {
    rows.push_back({{"name", tensor.name},
                    {"dtype", dtype_name(tensor.dtype)},
                    {"shape", tensor.shape},
                    {"digest", tensor.stored_digest.value().hex()}});
  }
  return rows;
}

Json rows_of(const std::vector<PlainValue>& values) {
  Json rows = Json::array();
  for (const PlainValue& value : values)
    rows.push_back({{"name", value.name}, {"digest", value.essence.hex()}});
  return rows;
}

}  // namespace

std::string format_hash_json(const std::vector<HashedCheckpoint>& checkpoints,
                             const std::string& error) {
  Json json = {
      {"schema", 1}, {"digest", nullptr}, {"checkpoints", Json::array()}, {"error", nullptr}};
  if (error.empty()) {
    json["digest"] = digest_of_whole(checkpoints).hex();
  } else {
    json["error"] = error;
  }
  for (const HashedCheckpoint& checkpoint : checkpoints) {
    json["checkpoints"].push_back({{"name", checkpoint.name},
                                   {"digest", digest_of_whole(checkpoint).hex()},
                                   {"tensors", rows_of(checkpoint.tensors)},
                                   {"attributes", rows_of(checkpoint.attributes)},
                                   {"values", rows_of(checkpoint.values)}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace traindiff::formats
