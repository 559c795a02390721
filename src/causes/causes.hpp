#pragma once

#include <string>
#include <string_view>

#include "recording/recording.hpp"
#include "result/report.hpp"

namespace traindiff {

// The summary of "os-entropy" where nothing shows that the seed comes from the system.
inline constexpr const char* kVaryingSeed = "a seed changes from run to run";

// A cause with the summary and the fix that its id always has. `generator` says which one, for
// the causes that concern one: "python", "numpy", "torch", or a source of entropy.
Cause make_cause(std::string_view id, std::string evidence, std::string_view generator = {});

// "NumPy's global generator".
std::string generator_phrase(std::string_view generator);

// The text of a line of one of the run's source files, or "".
std::string source_line(const Recording& recording, const std::string& file, int line);

// Gives `cause` the file and line that `note` names, if any.
void place_at(Cause& cause, const Note& note, const Recording& recording);

// The same where an experiment has singled out that very line.
void confirm_at(Cause& cause, const Note& note, const Recording& recording);

}  // namespace traindiff
