// Marks trainings within one C++ process, and compares them. It needs no launcher.
//
//   for (const char* label : {"first", "second"}) {
//     const traindiff::Mark mark(label);
//     train();  // with a traindiff::Recorder or a traindiff::TorchRecorder of its own
//   }
//   const traindiff::Comparison result = traindiff::compare_marks("first", "second");
//   if (!result.identical()) std::cerr << result.text;
#ifndef TRAINDIFF_MARKS_HPP
#define TRAINDIFF_MARKS_HPP

#include <traindiff/marks.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

namespace traindiff {

// Lasts as long as the training. Throws std::runtime_error if it cannot begin.
class Mark {
 public:
  explicit Mark(const std::string& label) {
    if (traindiff_mark_begin(label.c_str()) == TRAINDIFF_ERROR)
      throw std::runtime_error(traindiff_last_error());
  }
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;
  ~Mark() {
    if (std::uncaught_exceptions() > exceptions_) traindiff_fail("an exception ended the training");
    traindiff_mark_end();
  }

 private:
  int exceptions_ = std::uncaught_exceptions();
};

// See traindiff_comparison.
struct Comparison {
  traindiff_verdict verdict;
  int64_t steps;
  std::optional<int64_t> first_step;
  std::string first_name;
  std::string first_kind;
  double max_abs;
  std::string text;
  std::string json;

  bool identical() const { return verdict == TRAINDIFF_IDENTICAL; }
};

// Throws std::runtime_error if they cannot be compared, as for an unknown label.
inline Comparison compare_marks(const std::string& a, const std::string& b) {
  traindiff_comparison result{};
  result.struct_size = sizeof result;
  const int verdict = traindiff_compare_marks(a.c_str(), b.c_str(), &result);
  if (verdict == TRAINDIFF_ERROR) throw std::runtime_error(traindiff_last_error());
  return {static_cast<traindiff_verdict>(verdict),
          result.steps,
          result.first_step < 0 ? std::nullopt : std::optional(result.first_step),
          result.first_name,
          result.first_kind,
          result.max_abs,
          result.text,
          result.json};
}

}  // namespace traindiff

#endif
