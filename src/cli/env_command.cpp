#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/launch_options.hpp"

namespace traindiff::cli {
namespace {

class EnvCommand : public Command {
 public:
  std::string name() const override { return "env"; }
  std::string summary() const override {
    return "Print a profile's environment variables as shell exports";
  }

  void declare(Arguments& arguments) override {
    options_.declare_setup(arguments);
    arguments.examples("  eval \"$(traindiff env --profile strict)\"");
  }

  int run() override {
    const launch::Setup setup = options_.setup();
    print_warnings(setup.warnings);
    Settings exports =
        setup.seed || !setup.switches.empty() ? launch::agent_variables(setup) : Settings();
    exports.insert(setup.variables.begin(), setup.variables.end());
    for (const auto& [variable, value] : exports) {
      fmt::print("export {}={}\n", variable, shell_quoted(value));
    }
    if (launch::pinned_process({}, setup).fixed_addresses) {
      fmt::print(
          "# No variable turns off address randomisation: use setarch -R, or traindiff run.\n");
    }
    return 0;
  }

 private:
  LaunchOptions options_{"standard"};
};

}  // namespace

std::unique_ptr<Command> make_env_command() { return std::make_unique<EnvCommand>(); }

}  // namespace traindiff::cli
