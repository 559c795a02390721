#include "tensor/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace traindiff::inline tensor {
namespace {

// Small enough to stay in the cache between two steps of a conversion.
constexpr size_t kScratchBytes = size_t{256} << 10U;

class MemorySource final : public Source {
 public:
  explicit MemorySource(Bytes bytes) : Source(bytes.size()), bytes_(bytes) {}
  explicit MemorySource(std::string bytes)
      : Source(bytes.size()), owned_(std::move(bytes)), bytes_(bytes_of(owned_)) {}

  Reader open() const override {
    return [this](uint64_t offset, MutableBytes out) {
      std::copy_n(bytes_.data() + offset, out.size(), out.data());
    };
  }

 private:
  std::string owned_;
  Bytes bytes_;
};

class Slice final : public Source {
 public:
  Slice(SourcePtr whole, uint64_t offset, uint64_t size)
      : Source(size), whole_(std::move(whole)), offset_(offset) {}

  Reader open() const override {
    return [this, read = whole_->open()](uint64_t offset, MutableBytes out) {
      read(offset_ + offset, out);
    };
  }

  bool sequential() const override { return whole_->sequential(); }

  std::optional<FileRange> file_range() const override {
    std::optional<FileRange> range = whole_->file_range();
    if (range) range->offset += offset_;
    return range;
  }

 private:
  SourcePtr whole_;
  uint64_t offset_;
};

class Concatenation final : public Source {
 public:
  Concatenation(std::vector<SourcePtr> parts, std::vector<uint64_t> ends)
      : Source(ends.empty() ? 0 : ends.back()), parts_(std::move(parts)), ends_(std::move(ends)) {}

  Reader open() const override {
    return [this, read = Reader(), opened = parts_.size()](uint64_t offset,
                                                           MutableBytes out) mutable {
      while (!out.empty()) {
        const size_t part = std::upper_bound(ends_.begin(), ends_.end(), offset) - ends_.begin();
        if (part != opened) read = parts_[part]->open();
        opened = part;
        const size_t size = std::min<uint64_t>(out.size(), ends_[part] - offset);
        read(offset - (ends_[part] - parts_[part]->size()), out.first(size));
        offset += size;
        out = out.subspan(size);
      }
    };
  }

  bool sequential() const override {
    return std::any_of(parts_.begin(), parts_.end(),
                       [](const SourcePtr& part) { return part->sequential(); });
  }

 private:
  std::vector<SourcePtr> parts_;
  std::vector<uint64_t> ends_;
};

class Conversion final : public Source {
 public:
  Conversion(SourcePtr input, size_t in_unit, size_t out_unit, Converter convert,
             std::string scheme)
      : Source(input->size() / in_unit * out_unit),
        input_(std::move(input)),
        in_unit_(in_unit),
        out_unit_(out_unit),
        convert_(std::move(convert)),
        scheme_(std::move(scheme)) {}

  Reader open() const override {
    return [this, state = State{input_->open()}](uint64_t offset, MutableBytes out) mutable {
      while (!out.empty()) {
        const size_t size = fill_some(state, offset, out);
        offset += size;
        out = out.subspan(size);
      }
    };
  }

  bool sequential() const override { return input_->sequential(); }

  std::optional<PackedForm> packed_form() const override {
    return scheme_.empty() ? std::nullopt : std::optional(PackedForm{scheme_, input_});
  }

 private:
  struct State {
    Reader read;
    std::vector<std::byte> input;
    // The unit that was last read in part; kept so that a stream never has to go back for it.
    std::vector<std::byte> partial;
    std::optional<uint64_t> partial_unit;
  };

  void convert_units(State& state, uint64_t first, MutableBytes out) const {
    state.input.resize(out.size() / out_unit_ * in_unit_);
    state.read(first * in_unit_, state.input);
    convert_(state.input, out, first);
  }

  size_t fill_some(State& state, uint64_t offset, MutableBytes out) const {
    const uint64_t unit = offset / out_unit_;
    const size_t skipped = offset % out_unit_;
    if (skipped == 0 && out.size() >= out_unit_) {
      const size_t size =
          std::min(out.size() / out_unit_, kScratchBytes / in_unit_ + 1) * out_unit_;
      convert_units(state, unit, out.first(size));
      return size;
    }
    if (state.partial_unit != unit) {
      state.partial.resize(out_unit_);
      convert_units(state, unit, state.partial);
      state.partial_unit = unit;
    }
    const size_t size = std::min(out.size(), out_unit_ - skipped);
    std::copy_n(state.partial.data() + skipped, size, out.data());
    return size;
  }

  SourcePtr input_;
  size_t in_unit_;
  size_t out_unit_;
  Converter convert_;
  std::string scheme_;
};

class StreamedSource final : public Source {
 public:
  StreamedSource(uint64_t size, std::function<Stream()> start)
      : Source(size), start_(std::move(start)) {}

  Reader open() const override {
    return
        [this, next = Stream(), position = uint64_t{0}](uint64_t offset, MutableBytes out) mutable {
          if (out.empty()) return;
          if (!next || offset < position) {
            next = start_();
            position = 0;
          }
          std::vector<std::byte> skipped;
          for (; position < offset; position += skipped.size()) {
            skipped.resize(std::min<uint64_t>(offset - position, kScratchBytes));
            next(skipped);
          }
          next(out);
          position += out.size();
        };
  }

  bool sequential() const override { return true; }

 private:
  std::function<Stream()> start_;
};

class BufferedSource final : public Source {
 public:
  explicit BufferedSource(SourcePtr input) : Source(input->size()), input_(std::move(input)) {}

  Reader open() const override {
    return [this, whole = std::string()](uint64_t offset, MutableBytes out) mutable {
      if (whole.empty()) whole = read_range(*input_, 0, size());
      std::copy_n(bytes_of(whole).data() + offset, out.size(), out.data());
    };
  }

  bool sequential() const override { return true; }  // so that one reader does all the work

 private:
  SourcePtr input_;
};

class ReadAhead {
 public:
  explicit ReadAhead(const Source& source) : read_(source.open()), size_(source.size()) {}

  void operator()(uint64_t offset, MutableBytes out) {
    const bool follows = offset >= last_end_ && offset - last_end_ + out.size() <= kNearBytes;
    last_end_ = offset + out.size();
    if (offset < start_ || last_end_ > start_ + window_.size()) {
      if (!follows) return read_(offset, out);
      // A read that throws must leave no half-filled window behind.
      std::vector<std::byte> next = std::exchange(window_, {});
      next.resize(std::min(kWindowBytes, size_ - offset));
      read_(offset, next);
      window_ = std::move(next);
      start_ = offset;
    }
    std::copy_n(window_.data() + (offset - start_), out.size(), out.data());
  }

 private:
  static constexpr uint64_t kNearBytes = 2048;
  static constexpr uint64_t kWindowBytes = 8 * kNearBytes;

  Reader read_;
  uint64_t size_;
  uint64_t last_end_ = 0;
  uint64_t start_ = 0;
  std::vector<std::byte> window_;
};

}  // namespace

void check_range(const Source& source, uint64_t offset, uint64_t size) {
  if (offset <= source.size() && size <= source.size() - offset) return;
  throw Error(
      fmt::format("it is truncated, or its header is wrong: {} at offset {} do not fit in {}",
                  counted(size, "byte"), grouped(offset), counted(source.size(), "byte")));
}

SourcePtr borrowed_source(Bytes bytes) { return std::make_shared<MemorySource>(bytes); }

SourcePtr memory_source(std::string bytes) {
  return std::make_shared<MemorySource>(std::move(bytes));
}

SourcePtr slice(const SourcePtr& source, uint64_t offset, uint64_t size) {
  check_range(*source, offset, size);
  return size == source->size() ? source : std::make_shared<Slice>(source, offset, size);
}

SourcePtr concatenate(std::vector<SourcePtr> parts) {
  if (parts.size() == 1) return parts.front();
  std::vector<uint64_t> ends;
  ends.reserve(parts.size());
  uint64_t end = 0;
  for (const SourcePtr& part : parts) {
    if (__builtin_add_overflow(end, part->size(), &end)) throw Error("its parts are too large");
    ends.push_back(end);
  }
  return std::make_shared<Concatenation>(std::move(parts), std::move(ends));
}

SourcePtr converted(SourcePtr source, size_t in_unit, size_t out_unit, Converter convert,
                    std::string scheme) {
  return std::make_shared<Conversion>(std::move(source), in_unit, out_unit, std::move(convert),
                                      std::move(scheme));
}

SourcePtr streamed(uint64_t size, std::function<Stream()> start) {
  return std::make_shared<StreamedSource>(size, std::move(start));
}

SourcePtr buffered(SourcePtr source) {
  return source->sequential() ? std::make_shared<BufferedSource>(std::move(source)) : source;
}

Reader reading_ahead(const Source& source) {
  // A read across the end of a window would make a stream start again.
  return source.sequential() ? source.open() : ReadAhead(source);
}

void read_whole_units(uint64_t offset, MutableBytes out, uint64_t unit,
                      const std::function<void(uint64_t first_unit, MutableBytes)>& read_units) {
  const uint64_t lead = offset % unit;
  if (lead == 0 && out.size() % unit == 0) return read_units(offset / unit, out);
  std::vector<std::byte> whole((lead + out.size() + unit - 1) / unit * unit);
  read_units(offset / unit, whole);
  std::copy_n(whole.data() + lead, out.size(), out.data());
}

std::string read_range(const Source& source, uint64_t offset, uint64_t size) {
  check_range(source, offset, size);
  std::string bytes(size, '\0');
  if (size > 0) source.open()(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string read_start(const Source& source, uint64_t most) {
  return read_range(source, 0, std::min(most, source.size()));
}

}  // namespace traindiff::inline tensor
