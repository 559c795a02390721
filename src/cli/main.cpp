#include "cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace traindiff::cli;
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(make_check_command());
  commands.push_back(make_explain_command());
  commands.push_back(make_replay_command());
  commands.push_back(make_bisect_command());
  commands.push_back(make_sweep_command());
  commands.push_back(make_compare_command());
  commands.push_back(make_diff_command());
  commands.push_back(make_hash_command());
  commands.push_back(make_suite_command(commands));
  commands.push_back(make_record_command());
  commands.push_back(make_run_command());
  commands.push_back(make_env_command());
  commands.push_back(make_doctor_command());
  commands.push_back(make_completion_command(commands));

  return run_command_line(argc, argv, commands);
}
