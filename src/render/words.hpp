#pragma once

#include <string>
#include <vector>

#include "result/report.hpp"

namespace traindiff::render {

// "" for an empty finding.
std::string words_for(const Finding& found);

// Each text once.
std::vector<std::string> words_for(const Findings& findings);

// With the resume, if one was seen.
std::string headline_of(const Report& report);

// The sentence beside the verdict.
std::string sentence_of(const Report& report);

// Why there is no verdict; "" if the sentence has said so already.
std::string further_reason(const Report& report);

// "2 of 3 reruns differ", "fails".
std::string outcome_of(const Experiment& experiment);

}  // namespace traindiff::render
