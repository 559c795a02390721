#pragma once

#include <memory>

#include "cli/arguments.hpp"

namespace traindiff::cli {

std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_explain_command();
std::unique_ptr<Command> make_replay_command();
std::unique_ptr<Command> make_bisect_command();
std::unique_ptr<Command> make_sweep_command();
std::unique_ptr<Command> make_compare_command();
std::unique_ptr<Command> make_diff_command();
std::unique_ptr<Command> make_hash_command();
std::unique_ptr<Command> make_suite_command(const std::vector<std::unique_ptr<Command>>& commands);
std::unique_ptr<Command> make_record_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_env_command();
std::unique_ptr<Command> make_doctor_command();
std::unique_ptr<Command> make_completion_command(
    const std::vector<std::unique_ptr<Command>>& commands);

}  // namespace traindiff::cli
