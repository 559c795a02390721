#include <algorithm>

#include "cli/commands.hpp"
#include "cli/report_output.hpp"
#include "commands/doctor/doctor.hpp"

namespace traindiff::cli {
namespace {

class DoctorCommand : public Command {
 public:
  std::string name() const override { return "doctor"; }
  std::string summary() const override {
    return "Show what on this machine threatens reproducibility, and test its CPU and GPU";
  }

  void declare(Arguments& arguments) override {
    arguments.option("--probe", "TOPIC", options_.topics,
                     "Run only these probes (small test computations): cpu, cublas, cudnn, "
                     "atomics, allocator, or none");
    arguments.option("--runs", "N", processes_, 1,
                     "Run each probe in N fresh processes (default: 2)");
    arguments.option("--python", "PATH", options_.python,
                     "The Python whose frameworks are examined (default: the one on PATH)");
    output_.declare(arguments);
    arguments.examples("  traindiff doctor\n  traindiff doctor --probe cudnn --json doctor.json");
  }

  int run() override {
    constexpr int64_t kMostProcesses = 1000;
    if (processes_) options_.processes = static_cast<int>(std::min(*processes_, kMostProcesses));
    return output_.deliver([&] { return commands::doctor(options_); });
  }

 private:
  commands::DoctorOptions options_;
  std::optional<int64_t> processes_;
  ReportOutput output_;
};

}  // namespace

std::unique_ptr<Command> make_doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace traindiff::cli
