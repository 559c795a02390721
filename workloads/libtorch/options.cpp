#include "options.hpp"

#include <charconv>
#include <initializer_list>
#include <stdexcept>
#include <string_view>

namespace workloads {
namespace {

struct Argument {
  std::string name;
  std::string value;

  [[noreturn]] void refuse(const std::string& wanted) const {
    throw std::invalid_argument(name + " takes " + wanted + ", not '" + value + "'");
  }

  template <typename Number>
  Number number(Number least, const std::string& wanted) const {
    Number result{};
    const char* last = value.data() + value.size();
    const auto [end, error] = std::from_chars(value.data(), last, result);
    if (error != std::errc() || end != last || !(result >= least)) refuse(wanted);
    return result;
  }

  const std::string& choice(std::initializer_list<std::string_view> choices) const {
    std::string listed;
    for (const std::string_view known : choices) {
      if (value == known) return value;
      listed.append(listed.empty() ? "" : " or ").append(known);
    }
    refuse(listed);
  }
};

void apply(const Argument& argument, Options& options) {
  if (argument.name == "--size") {
    options.full_size = argument.choice({"small", "full"}) == "full";
  } else if (argument.name == "--device") {
    options.device = argument.value;
  } else if (argument.name == "--optimizer") {
    options.optimizer = argument.choice({"sgd", "adam", "shampoo"});
  } else if (argument.name == "--seed") {
    options.seed = argument.number<uint64_t>(0, "a whole number");
  } else if (argument.name == "--steps") {
    options.steps = argument.number<int64_t>(0, "a whole number");
  } else if (argument.name == "--batch") {
    options.batch = argument.number<int64_t>(1, "a whole number of at least 1");
  } else if (argument.name == "--dropout") {
    const std::string wanted = "a rate from 0 to below 1";
    options.dropout = argument.number<double>(0, wanted);
    if (options.dropout >= 1) argument.refuse(wanted);
  } else {
    throw std::invalid_argument("no option is named " + argument.name + "\n" + kUsage);
  }
}

}  // namespace

Options parse_options(int argc, char** argv) {
  Options options;
  const std::string program = argv[0];
  options.workload = program.substr(program.rfind('/') + 1);
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--count-parameters") {
      options.count_parameters = true;
    } else if (word == "--help" || word == "-h") {
      options.help = true;
    } else if (const size_t equals = word.find('='); equals != std::string::npos) {
      apply({word.substr(0, equals), word.substr(equals + 1)}, options);
    } else {
      apply({word, ++i < argc ? argv[i] : ""}, options);
    }
  }
  return options;
}

}  // namespace workloads
