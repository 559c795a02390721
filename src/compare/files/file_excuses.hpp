#pragma once

#include <set>
#include <string>

#include "formats/checkpoint.hpp"
#include "recording/manifest.hpp"
#include "result/report.hpp"

// Tests of whether a difference between two saved files has a harmless reason.
namespace traindiff::compare {

// Whether `later` is the table `earlier`, with the rows of the same run once more.
bool has_gained_rows(const formats::Checkpoint& earlier, const formats::Checkpoint& later);

// As "loss=0.51.pt" and "loss=0.83.pt" do, where a counter or an id would be harmless.
bool name_other_scores(const std::string& a, const std::string& b);

using ValuePairs = std::set<std::pair<std::string, std::string>>;

// The two values of each variable that differs; "" where it is not set.
ValuePairs changed_values(const Settings& a, const Settings& b);

// Whether each side has only written down the text of a variable that the sides were given.
bool echoes_variable(const ScalarRow& row, const ValuePairs& changed);

}  // namespace traindiff::compare
