#include "commands/compare/given_values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace traindiff::commands::parity {

void GivenValues::add(int rank, int64_t step, const std::string& key, DType dtype,
                      const Shape& shape, const compare::Values& values) {
  if (!compare::is_encodable(dtype))
    dtype = dtype_size(dtype) == 1 ? DType::kFloat16 : DType::kFloat64;
  if (encoding_of(dtype).parts != 1) return;
  writer_.add(
      fmt::format("{} {} {} {}\n{}", rank, step, dtype_name(dtype), fmt::join(shape, " "), key),
      compare::encoded(dtype, values));
}

void GivenValues::add(int64_t step, const Assembly& assembly, const compare::Values& whole,
                      const std::string& prefix, const std::string& suffix) {
  for (size_t i = 0; i < assembly.shares.size(); ++i) {
    const Share& share = assembly.shares[i];
    add(share.rank, step, prefix + (share.key.empty() ? share.name : share.key) + suffix,
        assembly.dtype, share.shape(), assembly.share_of(i, whole));
  }
}

}  // namespace traindiff::commands::parity
