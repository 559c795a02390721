#include "base/text.hpp"
#include "catch.hpp"
#include "commands/doctor/advice.hpp"
#include "commands/doctor/probing.hpp"
#include "render/words.hpp"

using namespace traindiff;

namespace {

commands::Surroundings tidy_machine() {
  return {.environment = {{"OMP_NUM_THREADS", "2"}, {"PYTHONHASHSEED", "0"}},
          .machine = {{"cpu", "Intel Xeon"}, {"cores", "4"}, {"cpu features", "avx avx2 fma"}},
          .gpus = {.driver = "570", .cuda = 12080, .gpus = {{.model = "A", .uuid = "GPU-aaaa"}}},
          .python = "python",
          .packages = {{"torch", "2.10.0+cu128"}, {"torch cuda", "12.8"}}};
}

std::string findings_with(const Settings& variables, commands::Surroundings here = tidy_machine()) {
  for (const auto& [name, value] : variables) here.environment[name] = value;
  std::vector<std::string> lines;
  for (const commands::Advice& finding : commands::advice_for(here)) {
    CHECK_FALSE(finding.advice.empty());
    lines.push_back(finding.kind);
  }
  return joined(lines, " ");
}

// Each probe's command is what its processes print in turn; "!" stands for a crash.
Report probed(std::vector<commands::Probe> probes, commands::ProbeCounts& counts) {
  std::map<std::string, size_t> launches;
  const commands::ProbeLauncher launch = [&](const commands::Probe& probe) {
    const std::string& line = probe.command.at(launches[probe.name]++);
    return line == "!" ? commands::ChildOutput{{"result\t\t\t1 1"}, "it crashed"}
                       : commands::ChildOutput{{"a library's chatter", line}};
  };
  Report report;
  counts = commands::add_probes({{"cudnn", "conv", "the algorithm", "", std::move(probes)}}, 2,
                                launch, report);
  return report;
}

std::string column(const Report& report, size_t index) {
  std::vector<std::string> cells;
  for (const ResultTable::Row& row : report.tables.at(0).rows) {
    cells.push_back(std::get<std::string>(row.cells.at(index)));
  }
  return joined(cells, ",");
}

}  // namespace

TEST_CASE("doctor tells each faulty setting from its sound twin") {
  struct Case {
    const char* kinds;
    Settings faulty;
    Settings sound;
  };
  const std::vector<Case> cases = {
      {"conflict", {{"MKL_NUM_THREADS", "3"}}, {{"MKL_NUM_THREADS", "2"}}},
      {"conflict",
       {{"PYTORCH_ALLOC_CONF", "a:1"}, {"PYTORCH_CUDA_ALLOC_CONF", "b:1"}},
       {{"PYTORCH_ALLOC_CONF", "a:1"}}},
      {"conflict",
       {{"XLA_CLIENT_MEM_FRACTION", ".5"}, {"XLA_PYTHON_CLIENT_MEM_FRACTION", ".5"}},
       {{"XLA_CLIENT_MEM_FRACTION", ".5"}}},
      {"conflict",
       {{"NVIDIA_TF32_OVERRIDE", "0"}, {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1"}},
       {{"NVIDIA_TF32_OVERRIDE", "0"}}},
      {"folklore", {{"CUDNN_DETERMINISTIC", "1"}}, {{"CUDNN_DETERMINISTIC", ""}}},
      {"folklore", {{"CUDA_LAUNCH_BLOCKING", "1"}}, {{"CUDA_LAUNCH_BLOCKING", "0"}}},
      {"ignored", {{"CUBLAS_WORKSPACE_CONFG", ":16:8"}}, {{"CUBLAS_WORKSPACE_CONFIG", ":16:8"}}},
      {"ignored",
       {{"PYTHON_HASH_SEED", "0"}},
       {{"OMP_NUM_TEAMS", "1"}, {"NUMBA_NUM_THREADS", "1"}}},
      {"ignored", {{"OMP_NUM_THREADS", "9"}}, {{"OMP_NUM_THREADS", "9"}, {"MKL_DYNAMIC", "false"}}},
      {"ignored folklore",
       {{"XLA_FLAGS", "--a intra_op_parallelism_threads=1 --b"}},
       {{"XLA_FLAGS", " --a='x y'  --b"}}},
      {"broken", {{"XLA_FLAGS", "xla_gpu_autotune_level=0"}}, {{"XLA_FLAGS", "--a=0"}}},
      {"broken", {{"XLA_FLAGS", "--xla_gpu_deterministic_reductions"}}, {}},
      {"broken", {{"ATEN_CPU_CAPABILITY", "avx512"}}, {{"ATEN_CPU_CAPABILITY", "avx2"}}},
      {"broken", {{"PYTHONHASHSEED", "4294967296"}}, {{"PYTHONHASHSEED", "4294967295"}}},
      {"risk", {{"PYTHONHASHSEED", "random"}}, {}},
      {"risk", {{"CUBLAS_WORKSPACE_CONFIG", "4096:8"}}, {{"CUBLAS_WORKSPACE_CONFIG", ":4096:8"}}},
      {"ignored", {{"CUDA_VISIBLE_DEVICES", "1,0"}}, {{"CUDA_VISIBLE_DEVICES", "0,GPU-aa"}}},
  };
  for (const Case& each : cases) {
    INFO(each.faulty.begin()->first << "=" << each.faulty.begin()->second);
    CHECK(findings_with(each.faulty) == each.kinds);
    CHECK(findings_with(each.sound).empty());
  }
}

TEST_CASE("doctor knows what this version and this machine ignore") {
  const Settings variables = {{"PYTORCH_ALLOC_CONF", "backend:native"},
                              {"TORCHINDUCTOR_DETERMINISTIC", "1"},
                              {"MKL_CBWR", "AVX2"}};
  commands::Surroundings old = tidy_machine();
  old.packages["torch"] = "2.8.0";
  commands::Surroundings amd = tidy_machine();
  amd.machine["cpu"] = "AMD EPYC";
  commands::Surroundings too_new = tidy_machine();
  too_new.packages["torch cuda"] = "13.0";

  CHECK(findings_with(variables).empty());
  CHECK(findings_with(variables, old) == "ignored ignored risk");
  CHECK(findings_with(variables, amd) == "ignored");
  CHECK(findings_with(variables, too_new) == "broken");
}

TEST_CASE("a probe repeats only if every process ran and all agree") {
  commands::ProbeCounts counts;
  const Report report = probed({{"steady", "", {"result\t\t\t1 1", "result\t\t\t1 1"}},
                                {"other bits", "", {"result\t\t\t2 2", "result\t\t\t2 2"}},
                                {"same bits", "", {"result\t\t\t1 1", "result\t\t\t1 1"}},
                                {"by process", "", {"result\t\t\t1 1", "result\t\t\t2 2"}},
                                {"absent", "", {"skipped\tnot offered"}},
                                {"then absent", "", {"result\t\t\t1 1", "skipped\tgone"}},
                                {"crashes", "", {"result\t\t\t1 1", "!"}},
                                {"silent", "", {"result\t\t\t"}}},
                               counts);

  CHECK(column(report, 2) == "repeats,repeats,repeats,varies,skipped,skipped,failed,failed");
  CHECK(column(report, 5) == "A,B,A,,,,,");
  CHECK(std::vector{counts.repeat, counts.vary, counts.skipped, counts.failed} ==
        std::vector{3, 1, 2, 2});
  CHECK(render::words_for(report.notes)
            .at(0)
            .starts_with("conv: the result changes with the algorithm"));
  CHECK(render::words_for(report.skipped).back() == "conv: absent (not offered)");
  CHECK(render::words_for(report.warnings).size() == 2);
}

TEST_CASE("doctor warns where a claim and an observation disagree") {
  const auto warnings = [](const char* claim, const std::string& line) {
    commands::ProbeCounts counts;
    return probed({{"it", claim, {line, line}}}, counts).warnings.size();
  };

  CHECK(warnings("", "result\trepeats\t\t1 2") == 1);
  CHECK(warnings("", "result\tmay vary\t\t1 2") == 0);
  CHECK(warnings("", "result\tmay vary\t\t1 1") == 0);
  CHECK(warnings(commands::kMustVary, "result\t\t\t1 1") == 1);
  CHECK(warnings(commands::kMustVary, "result\t\t\t1 2") == 0);
}
