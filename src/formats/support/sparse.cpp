#include "formats/support/sparse.hpp"

#include <algorithm>
#include <tuple>

#include "formats/support/limits.hpp"

namespace traindiff::formats {
namespace {

// A run of the values, and where it lies in the dense tensor; both are counted in runs.
struct Entry {
  uint64_t position;
  uint64_t value;

  bool operator<(const Entry& other) const {
    return std::tie(position, value) < std::tie(other.position, other.value);
  }
};

void require(bool condition) {
  if (!condition) throw Error("its sparse indices do not fit its shape");
}

void check_dense_size(const Shape& shape) {
  try {
    checked_element_count(shape);
  } catch (const Error&) {
    throw Undecodable("its dense form is past the limit on elements");
  }
}

std::vector<int64_t> indices_of(const Array& array) {
  require(array.dtype == DType::kInt64 || array.dtype == DType::kInt32);
  const std::string bytes = read_start(*array.values, array.values->size());
  std::vector<int64_t> indices(element_count(array.shape));
  for (size_t i = 0; i < indices.size(); ++i) {
    indices[i] =
        array.dtype == DType::kInt64 ? load<int64_t>(&bytes[i * 8]) : load<int32_t>(&bytes[i * 4]);
  }
  return indices;
}

template <typename T>
void add_each(char* sum, const char* term, size_t size) {
  for (size_t at = 0; at < size; at += sizeof(T)) {
    store(sum + at, static_cast<T>(load<T>(sum + at) + load<T>(term + at)));
  }
}

void add_run(DType dtype, char* sum, const char* term, size_t size) {
  const Encoding& encoding = encoding_of(dtype);
  if (dtype == DType::kBool) {
    std::transform(sum, sum + size, term, sum,
                   [](char a, char b) { return static_cast<char>(a | b); });
  } else if (encoding.bits == 64) {
    (encoding.is_float() ? add_each<double> : add_each<uint64_t>)(sum, term, size);
  } else if (encoding.bits == 32) {
    (encoding.is_float() ? add_each<float> : add_each<uint32_t>)(sum, term, size);
  } else if (!encoding.is_float()) {
    (encoding.bits == 16 ? add_each<uint16_t> : add_each<uint8_t>)(sum, term, size);
  } else {
    throw Undecodable("it has repeated indices in a narrow float type; coalesce it before saving");
  }
}

class DenseSource final : public Source {
 public:
  DenseSource(uint64_t size, const Array& values, uint64_t run_elements, std::vector<Entry> entries)
      : Source(size),
        run_(run_elements * dtype_size(values.dtype)),
        values_(read_start(*values.values, values.values->size())) {
    std::sort(entries.begin(), entries.end());
    for (const Entry& entry : entries) {
      if (entries_.empty() || entries_.back().position != entry.position) {
        entries_.push_back(entry);
      } else {
        add_run(values.dtype, &values_[entries_.back().value * run_], &values_[entry.value * run_],
                run_);
      }
    }
  }

  Reader open() const override {
    return [this](uint64_t offset, MutableBytes out) {
      std::fill(out.begin(), out.end(), std::byte{0});
      const uint64_t end = offset + out.size();
      auto entry = std::lower_bound(entries_.begin(), entries_.end(), Entry{offset / run_, 0});
      for (; entry != entries_.end() && entry->position * run_ < end; ++entry) {
        const uint64_t start = entry->position * run_;
        const uint64_t from = std::max(start, offset);
        std::memcpy(out.data() + (from - offset), &values_[entry->value * run_ + (from - start)],
                    std::min(start + run_, end) - from);
      }
    };
  }

 private:
  uint64_t run_;
  std::string values_;
  std::vector<Entry> entries_;
};

Array dense_array(const Array& values, const Shape& shape, uint64_t run,
                  std::vector<Entry> entries) {
  return {values.dtype, shape,
          std::make_shared<DenseSource>(element_count(shape) * dtype_size(values.dtype), values,
                                        run, std::move(entries))};
}

uint64_t product(const Shape& shape, size_t begin, size_t end) {
  return element_count(
      {shape.begin() + static_cast<ptrdiff_t>(begin), shape.begin() + static_cast<ptrdiff_t>(end)});
}

}  // namespace

Array dense_from_coordinates(const Array& indices, const Array& values, const Shape& shape) {
  check_dense_size(shape);
  if (element_count(shape) == 0) return {values.dtype, shape, memory_source({})};
  require(indices.shape.size() == 2 && static_cast<size_t>(indices.shape[0]) <= shape.size());
  const auto axes = static_cast<size_t>(indices.shape[0]);
  const auto count = static_cast<size_t>(indices.shape[1]);
  const uint64_t run = product(shape, axes, shape.size());
  require(element_count(values.shape) == checked_product(count, run));
  const std::vector<int64_t> coordinates = indices_of(indices);
  std::vector<Entry> entries(count);
  for (size_t i = 0; i < count; ++i) {
    entries[i].value = i;
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t coordinate = coordinates[axis * count + i];
      require(coordinate >= 0 && coordinate < shape[axis]);
      entries[i].position = entries[i].position * shape[axis] + coordinate;
    }
  }
  return dense_array(values, shape, run, std::move(entries));
}

Array dense_from_compressed(const CompressedParts& parts, const Shape& shape) {
  check_dense_size(shape);
  const Array& values = parts.values;
  if (element_count(shape) == 0) return {values.dtype, shape, memory_source({})};
  require(!parts.starts.shape.empty() && !parts.indices.shape.empty());
  const size_t row_axis = parts.starts.shape.size() - 1;
  require(shape.size() >= row_axis + 2 && (!parts.blocked || values.shape.size() >= row_axis + 3));
  const int64_t height = parts.blocked ? values.shape[row_axis + 1] : 1;
  const int64_t width = parts.blocked ? values.shape[row_axis + 2] : 1;
  require(height > 0 && width > 0 && shape[row_axis] % height == 0 &&
          shape[row_axis + 1] % width == 0);
  const int64_t rows = shape[row_axis] / height;
  const int64_t columns = shape[row_axis + 1] / width;
  const int64_t lines = parts.by_column ? columns : rows;
  const auto batches = static_cast<int64_t>(product(shape, 0, row_axis));
  const int64_t count = parts.indices.shape.back();
  // A run is one row of one block.
  const uint64_t run = width * product(shape, row_axis + 2, shape.size());
  const std::vector<int64_t> starts = indices_of(parts.starts);
  const std::vector<int64_t> indices = indices_of(parts.indices);
  require(starts.size() == checked_product(batches, lines + 1) &&
          indices.size() == checked_product(batches, count) &&
          element_count(values.shape) == checked_product(indices.size(), height * run));

  std::vector<Entry> entries;
  for (int64_t batch = 0; batch < batches; ++batch) {
    const int64_t* start = &starts[batch * (lines + 1)];
    require(start[0] == 0 && start[lines] == count && std::is_sorted(start, start + lines + 1));
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t i = batch * count + start[line]; i < batch * count + start[line + 1]; ++i) {
        const int64_t row = parts.by_column ? indices[i] : line;
        const int64_t column = parts.by_column ? line : indices[i];
        require(row >= 0 && row < rows && column >= 0 && column < columns);
        for (int64_t inner = 0; inner < height; ++inner) {
          const int64_t position = ((batch * rows + row) * height + inner) * columns + column;
          entries.push_back(
              {static_cast<uint64_t>(position), static_cast<uint64_t>(i * height + inner)});
        }
      }
    }
  }
  return dense_array(values, shape, run, std::move(entries));
}

}  // namespace traindiff::formats
