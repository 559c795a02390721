#include "commands/sweep/batches.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "causes/definition.hpp"
#include "causes/locators/place.hpp"
#include "commands/sweep/row_gaps.hpp"
#include "workspace/disk.hpp"

namespace traindiff::commands {
namespace {

using Variant = note::VariedRows::Variant;

const char* label_of(Variant variant) {
  return variant == Variant::kAlone       ? "each row alone"
         : variant == Variant::kReordered ? "rows reordered"
                                          : "batched with different rows";
}

class BatchSweep {
 public:
  BatchSweep(Report& report, experiment::Trials& trials, const launch::Setup& setup)
      : report_(report), trials_(trials), setup_(setup) {}

  void run(experiment::Prover& prover) {
    const RowSurvey survey = survey_of({}, "different batches");
    for (const std::string& model : survey.unrepeatable)
      report_.skipped.add(
          finding::RowsNotVaried{finding::RowsNotVaried::Why::kDoesNotRepeat, model});
    if (survey.changes.empty()) {
      if (survey.unrepeatable.empty()) report_.skipped.add(finding::RowsNotVaried());
      return;
    }
    add_experiments(survey);
    // A leak shows best where the kernels stay the same.
    const auto weight = [](const RowChange& it) {
      return std::tuple(it.is_leak, it.is_leak && it.varied.variant == Variant::kBeside, it.gap);
    };
    const RowChange& worst = *std::max_element(survey.changes.begin(), survey.changes.end(),
                                               [&](const RowChange& left, const RowChange& right) {
                                                 return weight(left) < weight(right);
                                               });
    if (worst.gap == 0) return;
    report_.facts.differs = true;
    conclude(report_);
    report_.headline = finding::RowsDependOnBatch{worst.is_leak};
    report_.first_divergence = {.step = worst.varied.call, .tensor = {worst.output, Kind::kOutput}};
    report_.max_abs = worst.max_abs;
    Cause& cause = report_.causes.emplace_back(
        causes::new_cause(CauseId::kBatchDependence, evidence_of(worst)));
    describe(cause, worst);
    prove(cause, worst, prover);
  }

 private:
  compare::PassLog launch(const request::Rows& rows, const std::string& label) {
    launch::RunRequest request = trials_.request();
    request.setup = setup_;
    request.setup.requests.add(rows);
    request.label = label;
    request.artifacts.clear();
    request.describes_files = false;
    request.plan = {.value_budget = INT64_MAX};
    return compare::PassLog(trials_.run(request));
  }

  RowSurvey survey_of(const request::Rows& rows, const std::string& label) {
    const compare::PassLog log = launch(rows, label);
    RowSurvey survey =
        ValueIndex(log.recording().folder()).has_overflowed() ? RowSurvey() : survey_rows(log);
    workspace::remove_values(log.recording().folder());
    return survey;
  }

  static request::Rows request_for(const RowChange& change) {
    return {change.varied.call, change.varied.axis,
            spelled<request::Rows::Variant>(spelling(change.varied.variant)).value(), change.row};
  }

  void add_experiments(const RowSurvey& survey) {
    for (const Variant variant : {Variant::kAlone, Variant::kReordered, Variant::kBeside}) {
      Experiment row{label_of(variant)};
      for (const RowChange& change : survey.changes) {
        if (change.varied.variant != variant) continue;
        row.runs = 1;
        if (change.gap == 0) continue;
        row.outcome = Experiment::Outcome::kDiffers;
        row.first_step = row.first_step.value_or(change.varied.call);
        row.max_abs = std::max(row.max_abs.value_or(0), change.max_abs);
      }
      if (row.runs > 0) report_.experiments.push_back(row);
    }
  }

  static std::string evidence_of(const RowChange& change) {
    return fmt::format("{}: row {} of {} in step {} changes by {} (relative)",
                       label_of(change.varied.variant), change.row, change.rows, change.varied.call,
                       brief_number(change.gap));
  }

  void describe(Cause& cause, const RowChange& change) {
    request::Rows rows = request_for(change);
    rows.with_ops = true;
    const compare::PassLog log = launch(rows, "finding the op");
    const bool is_whole = !ValueIndex(log.recording().folder()).has_overflowed();
    const RowCulprit culprit =
        (is_whole ? find_row_culprit(log, change) : std::nullopt).value_or(RowCulprit());
    workspace::remove_values(log.recording().folder());
    const std::string name = culprit.layer.empty() ? change.model : culprit.layer;
    const std::string part = culprit.module == nullptr || culprit.layer.empty()
                                 ? name
                                 : fmt::format("module {} ({})", name, culprit.module->kind);
    cause.subject = name;
    cause.op = culprit.op;
    cause.part = FaultyPart{.step = change.varied.call, .names = {name}};
    const Lines of_call = log.passes().empty() ? Lines() : log.passes().front().stack;
    // An op that runs in a library alone has no line but the one that made its layer.
    const bool is_in_library = culprit.stack.size() <= of_call.size() &&
                               culprit.module != nullptr && !culprit.module->stack.empty();
    const Lines& stack = is_in_library           ? culprit.module->stack
                         : culprit.stack.empty() ? of_call
                                                 : culprit.stack;
    if (!stack.empty()) causes::place_at(cause, Site::of(stack.front()), log.recording());
    if (!change.is_leak) {
      cause.summary = part +
                      " rounds a row differently in a different batch, as when a kernel is chosen "
                      "by batch size";
      cause.fix =
          "where bits must agree, pad every batch to one size, or use batch-invariant kernels";
      return;
    }
    cause.summary = part + " lets values leak between the rows of a batch";
    const Lines none;
    const Lines& settings = culprit.module == nullptr ? none : culprit.module->settings;
    const bool is_in_training_mode =
        culprit.op.find("batch_norm") != std::string::npos &&
        std::count(settings.begin(), settings.end(), "training=True") > 0;
    if (is_in_training_mode)
      cause.fix = "model.eval()  # in training mode it normalises with batch statistics";
  }

  void prove(Cause& cause, const RowChange& change, experiment::Prover& prover) {
    const experiment::Proof proof = prover.prove(
        [&](bool is_varied) {
          request::Rows rows = request_for(change);
          if (!is_varied) rows.variant = request::Rows::Variant::kAgain;
          const RowSurvey survey =
              survey_of(rows, is_varied ? label_of(change.varied.variant) : "the same batch");
          if (!survey.unrepeatable.empty()) return experiment::RunOutcome::kOdd;
          if (survey.changes.empty()) return experiment::RunOutcome::kUnclear;
          const RowChange& now = survey.changes.front();
          return now.gap > 0 && now.is_leak >= change.is_leak ? experiment::RunOutcome::kOdd
                                                              : experiment::RunOutcome::kUsual;
        },
        {1, 1});
    cause.proved = proof.holds;
    cause.evidence +=
        fmt::format(". This recurred in {} of {} runs; with the batch unchanged, in {} of {}",
                    proof.with.odd, proof.with.runs, proof.without.odd, proof.without.runs);
  }

  Report& report_;
  experiment::Trials& trials_;
  const launch::Setup& setup_;
};

}  // namespace

void sweep_batches(Report& report, experiment::Trials& trials, const launch::Setup& setup,
                   experiment::Prover& prover) {
  BatchSweep(report, trials, setup).run(prover);
}

}  // namespace traindiff::commands
