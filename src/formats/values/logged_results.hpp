#pragma once

#include <string>
#include <vector>

#include "formats/values/plain_value.hpp"
#include "tensor/source.hpp"

// Where no step was seen, a loss or a score in a log may be the only trace of a model that was not
// saved. Logs never make a difference, but then they can stand in the way of "identical".
namespace traindiff::formats {

// The numbers of a log that are named like results.
std::vector<PlainValue> results_in_log(const SourcePtr& log, const std::string& name);

// The name of a result that ends in one log with a number that the other lacks; or "". Progress
// bars and parallel workers change how often and in which order a number is printed.
std::string result_that_differs(const std::vector<PlainValue>& a, const std::vector<PlainValue>& b);

}  // namespace traindiff::formats
