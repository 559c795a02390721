#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "protocol/cause_id.hpp"

namespace traindiff::launch {

// One entry of env/knobs.yaml, which explains the fields.
struct Knob {
  enum class Effect : uint8_t { kRepeat, kResults, kNone };
  friend constexpr auto spellings(Effect) { return std::array{"repeat", "results", "none"}; }

  struct Trial {
    std::string value;
    std::vector<std::string> needs;
  };

  struct Fault {
    CauseId cause;
    std::string summary;
    std::string fix;  // unless that is to set the knob
  };

  std::string name;
  Effect effect = Effect::kNone;
  bool is_read_at_start = false;
  std::string late_after;
  std::optional<std::string> pin;
  std::vector<std::string> switch_values;
  bool flags = false;
  std::vector<std::string> yields_to;
  std::vector<Trial> sweep;
  std::vector<std::string> needs;
  CauseId cause = CauseId::kEnvironment;
  std::optional<Fault> mends;

  bool is_switch() const { return !switch_values.empty(); }
};

const std::vector<Knob>& all_knobs();
const Knob* find_knob(std::string_view name);

// " (did you mean NAME?)" if `name` is nearly a knob's, else "".
std::string knob_suggestion(std::string_view name);

// Checks that `name` is a switch or a variable's name and that `value` suits it. Returns the value,
// with a switch's true and false spelled "on" and "off".
std::string checked_setting(const std::string& name, const std::string& value);

bool is_variable_name(std::string_view name);

// A variable that shells and terminals change by themselves, such as PWD or SHLVL.
bool is_shell_bookkeeping(std::string_view name);

}  // namespace traindiff::launch
