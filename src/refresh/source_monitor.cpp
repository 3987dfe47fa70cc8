#include "refresh/source_monitor.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/percent.h"

namespace pgc {
namespace {

// As fractions of the rows.
constexpr double kMinReplacedFraction = 0.02;
constexpr double kMinActivatedFraction = 0.01;
constexpr double kMinRestoredFraction = 0.25;
constexpr double kMinRowCount = 5;

double replace_nan(double value) { return std::isnan(value) ? 0 : value; }

// The square root of the PSI is about a shift in standard deviations.
bool is_abrupt(DriftFault fault, const FeatureBaseline& now, const FeatureBaseline& last) {
  if (fault >= DriftFault::constant) return now.fault_rank != last.fault_rank;
  return now.unseen_share - last.unseen_share > 0.25 || std::abs(now.mean_shift - last.mean_shift) > 1 ||
         std::sqrt(now.psi) - std::sqrt(last.psi) > 1;
}

}  // namespace

SourceMonitor::SourceMonitor(const Model& model, const Model* pre_fault_model)
    : model_(model), drift_(model) {
  if (pre_fault_model != nullptr) pre_fault_drift_.emplace(*pre_fault_model);
  const std::vector<Feature>& features = model.get_encoding().get_features();
  const FeatureMap<double>& weights = model.get_spec().get_preprocessing_options().feature_weights;
  for (uint32_t f = 0; f < features.size(); ++f) {
    const Feature& feature = features[f];
    const auto excludes_feature = [&](const auto& entry) {
      return entry.second == 0 && (entry.first == feature.name || entry.first == feature.column);
    };
    if (feature.factor == 0 ? std::ranges::none_of(weights, excludes_feature) : feature.is_categorical())
      counts_.push_back({f, Buffer<bool>(feature.factor == 0 ? 0 : feature.levels->size(), false)});
  }
}

void SourceMonitor::add_batch(const FeatureTable& rows, std::span<const int32_t> stored,
                              std::span<const int32_t> predicted) {
  drift_.add_batch(rows);
  if (pre_fault_drift_) pre_fault_drift_->add_batch(rows);
  moves_.add_moves(stored, predicted);
  if (rows.feature_count() != model_.get_encoding().get_features().size()) return;
  parallel_for(counts_.size(), 16 * rows.row_count(), [&](size_t i) {
    FeatureCounts& counts = counts_[i];
    const Feature& feature = model_.get_encoding().get_features()[counts.feature_index];
    for_each_index({0, rows.row_count()}, 16, [&](size_t row) {
      const double value = rows[row][counts.feature_index];
      if (!std::isfinite(value) || predicted[row] == kSkippedRow) return;
      const double level = feature.is_categorical() ? feature.levels->find_level(value) : 0;
      if (level >= 0 && feature.factor != 0) counts.is_level_present[static_cast<size_t>(level)] = true;
      // The tolerance covers a feature that varies only by rounding.
      if (feature.is_categorical() ? level >= 0 : std::abs(value - feature.mean) <= 1e-12 * std::abs(value))
        return;
      ++counts.unseen_count;
      counts.moved_count += stored[row] != kSkippedRow && stored[row] != predicted[row] ? 1 : 0;
    });
  });
}

SourceChange SourceMonitor::compute_change(const RunBaseline& baseline) const {
  SourceChange change;
  change.findings = moves_;
  std::vector<FeatureDrift> drifts = drift_.compute_drift();
  const auto get_last = [&](size_t f) {
    return f < baseline.features.size() ? baseline.features[f] : FeatureBaseline();
  };
  for (size_t f = 0; f < drifts.size(); ++f) {
    FeatureDrift& drift = drifts[f];
    change.features.push_back({static_cast<int>(drift.fault), replace_nan(drift.psi),
                               replace_nan(drift.mean_shift), replace_nan(drift.unseen_share)});
    if (!is_abrupt(drift.fault, change.features[f], get_last(f))) drift.fault = DriftFault::none;
  }

  const auto row_count = static_cast<double>(moves_.row_count);
  const auto exceeds_fraction = [&](size_t count, double fraction) {
    return static_cast<double>(count) >= std::max(kMinRowCount, fraction * row_count);
  };
  for (const FeatureCounts& counts : counts_) {
    const uint32_t f = counts.feature_index;
    if (counts.is_level_present.empty()) {
      if (exceeds_fraction(counts.unseen_count, kMinActivatedFraction))
        change.activated_features.push_back(f);
      change.has_restored_feature |= exceeds_fraction(counts.unseen_count, kMinRestoredFraction);
      continue;
    }
    FeatureBaseline& now = change.features[f];
    now.absent_level_count = std::ranges::count(counts.is_level_present, false);
    if (now.absent_level_count <= get_last(f).absent_level_count ||
        !exceeds_fraction(counts.unseen_count, get_last(f).unseen_share + kMinReplacedFraction))
      continue;
    change.has_replaced_category = true;
    if (drifts[f].fault != DriftFault::none || !exceeds_fraction(counts.moved_count, kMinReplacedFraction))
      continue;
    drifts[f].fault = DriftFault::unseen;
    drifts[f].description =
        concat("has lost a category, and has an unseen one in ",
               format_percent(static_cast<double>(counts.unseen_count) / row_count, 1), " of the rows");
  }
  if (std::optional<DriftFinding> finding = find_largest_drift(drifts))
    change.findings.feature = {static_cast<int>(finding->fault), finding->severity, std::move(finding->text)};
  if (pre_fault_drift_ && (change.findings.has_fault() || change.has_restored_feature)) {
    const std::optional<DriftFinding> remaining = find_largest_drift(pre_fault_drift_->compute_drift());
    change.is_fault_reverted =
        !remaining ||
        (remaining->fault == DriftFault::none &&
         (change.has_restored_feature || remaining->severity < change.findings.feature->severity));
  }
  return change;
}

}  // namespace pgc
