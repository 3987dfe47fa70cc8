#include "model/drift.h"

#include <cmath>

#include "model/feature_histograms.h"
#include "preprocessing/column_matching.h"
#include "runtime/percent.h"

namespace pgc {
namespace {

constexpr double kUnknown = FeatureDistribution::kUnknown;
// Replaces a smaller share in the PSI, which would otherwise be infinite for an empty bin.
constexpr double kMinPsiShare = 1e-4;
// With fewer rows, most of them can be outside the training range by chance.
constexpr uint64_t kMinFaultRowCount = 10;
// A constant or missing feature is a fault only if it is less probable than this under the training shares.
constexpr double kFaultSignificance = 1e-3;

double compute_psi_term(double expected_share, double actual_share) {
  const double expected = std::max(expected_share, kMinPsiShare);
  const double actual = std::max(actual_share, kMinPsiShare);
  return (actual - expected) * std::log(actual / expected);
}

double compute_binary_psi(double expected_share, double actual_share) {
  return compute_psi_term(expected_share, actual_share) +
         compute_psi_term(1 - expected_share, 1 - actual_share);
}

// For a model that stores no distributions. NaN if neither its scaling nor its clusters determine the value.
double derive_stddev(const Model& model, size_t feature_index) {
  const Feature& feature = model.get_encoding().get_features()[feature_index];
  const PreprocessingOptions& options = model.get_spec().get_preprocessing_options();
  if (feature.factor == 0) return std::isnan(feature.mean) ? kUnknown : 0;
  if (feature.transform.get_kind() != Transform::Kind::none) return kUnknown;
  const ScalingMode scale = model.get_encoding().get_scaling_mode();
  if (scale == ScalingMode::standard && feature.offset == feature.mean && options.feature_weights.empty())
    return 1 / feature.factor;
  if (options.metric == Metric::cosine || options.metric == Metric::correlation) return kUnknown;
  // The law of total variance. It is exact if the centers are the clusters' means, and no row is noise.
  double sum_of_squares = 0;
  double total_size = 0;
  for_each_index({0, model.get_clusters().size()}, 32, [&](size_t c) {
    const Cluster& cluster = model.get_clusters()[c];
    if (cluster.size == 0) return;
    const double offset = cluster.center[feature_index] - feature.mean;
    sum_of_squares += cluster.size * (std::pow(cluster.stddev[feature_index], 2) + offset * offset);
    total_size += cluster.size;
  });
  return std::sqrt(sum_of_squares / total_size);
}

std::vector<FeatureDistribution> derive_distributions(const Model& model) {
  const std::vector<Feature>& features = model.get_encoding().get_features();
  const MissingPolicy policy = model.get_encoding().get_missing_policy();
  const bool was_complete =
      policy == MissingPolicy::error ||
      (policy == MissingPolicy::skip && model.get_summary().row_counts.skipped_count == 0);
  std::vector<FeatureDistribution> distributions(features.size());
  for_each_index({0, features.size()}, 32 * (1 + model.get_clusters().size()), [&](size_t f) {
    FeatureDistribution& distribution = distributions[f];
    if (was_complete) distribution.missing_share = 0;
    if (features[f].is_categorical()) return;
    distribution.stddev = derive_stddev(model, f);
    if (features[f].factor == 0) distribution.min = distribution.max = features[f].mean;
  });
  return distributions;
}

// Compares the histogram of one feature with its training distribution.
class FeatureComparison {
 public:
  FeatureComparison(const Feature& feature, const FeatureDistribution& training, FeatureHistogram histogram)
      : feature_(feature),
        training_(training),
        histogram_(std::move(histogram)),
        bin_shares_(training.bins.size() + 2, 0.0) {
    const bool was_constant = training.min == training.max;
    for (const FeatureHistogram::Interval& interval : histogram_.intervals) {
      bin_shares_[was_constant && interval.is_unseen ? bin_shares_.size() - 1 : interval.bin] +=
          interval.weight;
      if (interval.is_unseen) unseen_weight_ += interval.weight;
      if (interval.upper_edge == 0) continue;
      nonzero_row_count_ += interval.row_count;
      nonzero_weight_ += interval.weight;
      if (std::abs(interval.upper_edge) < training.low_magnitude) small_weight_ += interval.weight;
      if (std::abs(interval.upper_edge) > training.high_magnitude) large_weight_ += interval.weight;
    }
    for (double& share : bin_shares_) share = round_share(share / histogram_.weight);
  }

  FeatureDrift compute_drift(uint64_t missing_count, uint64_t row_count, size_t fitted_row_count,
                             const UnseenCategories& unseen) const {
    FeatureDrift drift{.feature = feature_.name,
                       .psi = compute_psi(),
                       .mean_shift = compute_mean_shift(),
                       .unseen_share = compute_unseen_share(),
                       .missing_share = static_cast<double>(missing_count) / static_cast<double>(row_count),
                       .training_missing_share = training_.missing_share,
                       .is_active = feature_.factor != 0};
    const DriftFault fault = find_fault(drift, row_count, fitted_row_count);
    if (drift.is_active) drift.fault = fault;

    // The PSI of a normal distribution that shifts by d standard deviations is d squared.
    const double value_severity =
        std::fmax(std::fmax(drift.psi, drift.mean_shift * drift.mean_shift),
                  compute_binary_psi(0, std::isnan(drift.psi) ? drift.unseen_share : 0));
    const double missing_severity = compute_binary_psi(drift.training_missing_share, drift.missing_share);
    drift.severity = std::fmax(0, std::fmax(value_severity, missing_severity));
    if (fault != DriftFault::none) {
      drift.description = describe_fault(fault, drift, unseen);
    } else if (drift.severity > 0) {
      drift.description =
          drift.severity == missing_severity ? describe_missing_share(drift) : describe_values(drift, unseen);
    }
    return drift;
  }

 private:
  bool has_values() const { return histogram_.weight > 0; }
  double get_training_share(size_t bin) const {
    return bin < training_.shares.size() ? training_.shares[bin] : 0;
  }

  double compute_psi() const {
    if (training_.shares.empty() || !has_values()) return kUnknown;
    double psi = 0;
    for (size_t bin = 0; bin < bin_shares_.size(); ++bin)
      psi += compute_psi_term(get_training_share(bin), bin_shares_[bin]);
    return psi;
  }

  double compute_mean_shift() const {
    if (feature_.is_categorical() || feature_.is_cyclic() || std::isnan(training_.stddev)) return kUnknown;
    if (training_.stddev == 0) return histogram_.mean_deviation == 0 ? 0 : kUnknown;
    // Removes the rounding error of the training mean.
    const double shift = histogram_.mean_deviation / training_.stddev;
    return std::abs(shift) < 1e-12 ? 0 : shift;
  }

  double compute_unseen_share() const {
    const bool is_known =
        feature_.is_categorical() ? feature_.levels->size() > 0 : !std::isnan(training_.min);
    return is_known ? unseen_weight_ / histogram_.weight : kUnknown;
  }

  bool has_become_constant() const {
    const bool was_constant = feature_.is_categorical() ? feature_.levels->size() < 2
                                                        : feature_.factor == 0 || training_.stddev == 0;
    if (was_constant || histogram_.min != histogram_.max) return false;
    const size_t bin = std::ranges::max_element(bin_shares_) - bin_shares_.begin();
    double share = training_.shares.empty() || unseen_weight_ > 0 ? 0.5 : get_training_share(bin);
    if (feature_.is_categorical() && feature_.levels->has_missing_level())
      share *= 1 - training_.missing_share;
    return histogram_.row_count >= kMinFaultRowCount &&
           std::pow(share, static_cast<double>(histogram_.row_count)) < kFaultSignificance;
  }

  DriftFault find_fault(const FeatureDrift& drift, uint64_t row_count, size_t fitted_row_count) const {
    const double expected_missing_share = std::isnan(training_.missing_share) ? 0.5 : training_.missing_share;
    if (drift.missing_share == 1 && row_count >= kMinFaultRowCount &&
        std::pow(expected_missing_share, static_cast<double>(row_count)) < kFaultSignificance)
      return DriftFault::all_missing;
    if (std::min<uint64_t>(histogram_.row_count, fitted_row_count) < kMinFaultRowCount)
      return DriftFault::none;
    if (has_become_constant()) return DriftFault::constant;
    if (drift.unseen_share > 0.5) return DriftFault::unseen;
    return has_unusual_magnitudes() || has_rescaled_mean(drift) ? DriftFault::rescaled : DriftFault::none;
  }

  bool has_unusual_magnitudes() const {
    return nonzero_row_count_ >= kMinFaultRowCount &&
           std::max(small_weight_, large_weight_) > nonzero_weight_ / 2;
  }

  double compute_mean_ratio() const { return 1 + histogram_.mean_deviation / feature_.mean; }

  // For a feature that spans so many orders of magnitude that rescaled values are not unusual. The PSI
  // excludes a change of the mean by a few extreme rows.
  bool has_rescaled_mean(const FeatureDrift& drift) const {
    constexpr double kMinRatio = 30;
    return !std::isnan(training_.low_magnitude) && training_.min >= 0 && drift.psi > 1 &&
           histogram_.row_count >= 10 * kMinFaultRowCount &&
           (compute_mean_ratio() > kMinRatio || compute_mean_ratio() < 1 / kMinRatio);
  }

  // Dates and intervals are stored as counts of days or seconds, and ordinal values as ranks.
  bool has_printable_values() const {
    return !feature_.is_categorical() && !feature_.is_ordinal() && feature_.unit == Unit::number;
  }

  std::string describe_fault(DriftFault fault, const FeatureDrift& drift,
                             const UnseenCategories& unseen) const {
    if (fault == DriftFault::all_missing) return "is missing in every row";
    if (fault == DriftFault::unseen) return describe_unseen_values(drift, unseen);
    if (fault == DriftFault::rescaled && !has_unusual_magnitudes()) {
      return concat("has changed scale: its mean is ", round_to_digits(compute_mean_ratio(), 2),
                    " times that in training");
    }
    if (fault == DriftFault::rescaled) {
      return concat(
          "has changed scale: ", format_percent(std::max(small_weight_, large_weight_) / nonzero_weight_),
          " of its nonzero values are much ", small_weight_ > large_weight_ ? "smaller" : "larger",
          " than in training");
    }
    std::string value = has_printable_values() ? concat(histogram_.min) : "";
    if (feature_.is_categorical()) {
      const double level = feature_.levels->find_level(histogram_.min);
      value = level < 0 ? unseen.format_example()
                        : format_quoted(feature_.levels->format_label(static_cast<size_t>(level)));
    }
    return concat("has become constant", value.empty() ? "" : " at ", value);
  }

  std::string describe_unseen_values(const FeatureDrift& drift, const UnseenCategories& unseen) const {
    const std::string prefix = concat("has ", format_percent(drift.unseen_share), " of its values ");
    if (feature_.is_categorical()) {
      const std::string example = unseen.format_example();
      return concat(prefix, "in unseen categories", example.empty() ? "" : ", such as ", example);
    }
    if (!has_printable_values()) return prefix + "outside the training range";
    return concat(prefix, "outside the training range of ", round_to_digits(training_.min, 6), " to ",
                  round_to_digits(training_.max, 6));
  }

  static std::string describe_missing_share(const FeatureDrift& drift) {
    return concat("is missing in ", format_percent(drift.missing_share), " of the rows, against ",
                  format_percent(drift.training_missing_share), " in training");
  }

  std::string describe_values(const FeatureDrift& drift, const UnseenCategories& unseen) const {
    const std::string psi = std::isnan(drift.psi) ? "" : concat(" (PSI ", round_to_digits(drift.psi, 2), ")");
    const double squared_shift = drift.mean_shift * drift.mean_shift;
    if (squared_shift > drift.severity / 4) {
      return concat("has a mean that is ", round_to_digits(std::abs(drift.mean_shift), 2),
                    " standard deviations ", drift.mean_shift > 0 ? "higher" : "lower", " than in training",
                    psi);
    }
    size_t top_bin = 0;
    const auto compute_term = [&](size_t bin) {
      return compute_psi_term(get_training_share(bin), bin_shares_[bin]);
    };
    for (size_t bin = 1; bin < bin_shares_.size(); ++bin) {
      if (compute_term(bin) > compute_term(top_bin)) top_bin = bin;
    }
    // A renamed category changes its own bin as much as that of the unseen ones.
    if (std::isnan(drift.psi) || compute_term(bin_shares_.size() - 1) > compute_term(top_bin) / 2)
      return describe_unseen_values(drift, unseen) + psi;
    const std::string values = describe_bin(top_bin);
    if (values.empty()) return "has a different distribution than in training" + psi;
    return concat("is ", values, " in ", format_percent(bin_shares_[top_bin]), " of the rows, against ",
                  format_percent(get_training_share(top_bin)), " in training", psi);
  }

  // Empty if the bin has no short description.
  std::string describe_bin(size_t bin) const {
    const Buffer<double>& bins = training_.bins;
    if (feature_.is_categorical())
      return bin < bins.size() ? format_quoted(feature_.levels->format_label(static_cast<size_t>(bins[bin])))
                               : "";
    if (!has_printable_values() || bins.empty()) return "";
    if (bin == 0) return concat("at most ", bins[0]);
    return bin == bins.size() ? concat("above ", bins.back())
                              : concat("between ", bins[bin - 1], " and ", bins[bin]);
  }

  const Feature& feature_;
  const FeatureDistribution& training_;
  FeatureHistogram histogram_;
  // The bins of the training distribution, then one for unseen categories and for changes of a constant.
  Buffer<double> bin_shares_;
  double unseen_weight_ = 0;
  uint64_t nonzero_row_count_ = 0;
  double nonzero_weight_ = 0;
  // Of the nonzero values below and above the usual magnitudes.
  double small_weight_ = 0;
  double large_weight_ = 0;
};

}  // namespace

class DriftAccumulator::State {
 public:
  explicit State(const Model& model)
      : model_(model),
        derived_(model.get_training_distributions() ? std::vector<FeatureDistribution>()
                                                    : derive_distributions(model)),
        derived_memory_(derived_.size() * sizeof(FeatureDistribution)),
        training_(derived_.empty() ? model.get_training_distributions()->get_features() : derived_),
        histograms_(model.get_encoding(), training_),
        missing_counts_(training_.size(), 0) {}

  void add_batch(const FeatureTable& batch) {
    if (batch.row_count() == 0) return;
    if (!validate_columns(model_.get_encoding(), batch)) {
      // An array has been NULL in every row, so the features have no positions.
      for (uint64_t& missing_count : missing_counts_) missing_count += batch.row_count();
    } else {
      Buffer<uint32_t> rows;
      rows.reserve(batch.row_count());
      for_each_index({0, batch.row_count()}, 8 + 4 * batch.feature_count(), [&](size_t row) {
        if (count_missing_values(batch[row]) && batch.get_weight(row) > 0) rows.push_back(row);
      });
      histograms_.add_rows(batch, rows);
      count_missing_categories(batch);
    }
    row_count_ += batch.row_count();
  }

  std::vector<FeatureDrift> compute_drift() const {
    budget::require_available(training_.size() * (sizeof(FeatureDrift) + 256));
    std::vector<FeatureDrift> features;
    for_each_index({0, training_.size()}, 8192, [&](size_t f) {
      const FeatureComparison comparison(model_.get_encoding().get_features()[f], training_[f],
                                         histograms_.get_histogram(f));
      features.push_back(comparison.compute_drift(missing_counts_[f], row_count_,
                                                  model_.get_summary().row_counts.fitted_count,
                                                  histograms_.get_unseen_categories(f)));
    });
    return features;
  }

 private:
  // Returns false for a row of a kind that the fit skipped. The training distributions omit such rows, so
  // including them would show drift in the training table itself. A feature that had no missing values in
  // training does not exclude a row: its other features remain comparable.
  bool count_missing_values(const double* row) {
    const size_t feature_count = training_.size();
    const bool has_skipped_rows = model_.get_summary().row_counts.skipped_count > 0;
    if (is_complete(row, feature_count))
      return !has_skipped_rows ||
             !has_zero_norm(row, feature_count, model_.get_encoding().get_space().metric);
    bool was_missing = false;
    for (size_t f = 0; f < feature_count; ++f) {
      if (std::isfinite(row[f])) continue;
      ++missing_counts_[f];
      was_missing |= training_[f].missing_share != 0;
    }
    return !was_missing || model_.get_encoding().get_missing_policy() != MissingPolicy::skip;
  }

  // Where missing is a category, it has a finite code.
  void count_missing_categories(const FeatureTable& batch) {
    for (const Column& column : batch.get_columns()) {
      if (!column.rules.has_missing_level) continue;
      const size_t f = column.first_feature_index;
      for_each_index({0, batch.row_count()}, 4,
                     [&](size_t row) { missing_counts_[f] += batch[row][f] == kMissingCode ? 1 : 0; });
    }
  }

  const Model& model_;
  std::vector<FeatureDistribution> derived_;
  MemoryReservation derived_memory_;
  std::span<const FeatureDistribution> training_;
  FeatureHistograms histograms_;
  Buffer<uint64_t> missing_counts_;
  uint64_t row_count_ = 0;
};

DriftAccumulator::DriftAccumulator(const Model& model) : state_(std::make_unique<State>(model)) {}
DriftAccumulator::DriftAccumulator(DriftAccumulator&&) noexcept = default;
DriftAccumulator::~DriftAccumulator() = default;

void DriftAccumulator::add_batch(const FeatureTable& batch) { state_->add_batch(batch); }

std::vector<FeatureDrift> DriftAccumulator::compute_drift() const { return state_->compute_drift(); }

std::optional<DriftFinding> find_largest_drift(std::span<const FeatureDrift> features) {
  const FeatureDrift* largest = nullptr;
  for (const FeatureDrift& drift : features) {
    if (!drift.is_active || (drift.fault == DriftFault::none && drift.severity < 1e-6)) continue;
    if (largest == nullptr ||
        std::tie(drift.fault, drift.severity) > std::tie(largest->fault, largest->severity))
      largest = &drift;
  }
  if (largest == nullptr) return std::nullopt;
  return DriftFinding{largest->fault, largest->severity,
                      concat("feature ", format_quoted(largest->feature), " ", largest->description)};
}

}  // namespace pgc
