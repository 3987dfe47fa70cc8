#include "report/rules.h"

#include <numeric>
#include <optional>

#include "report/formatting.h"
#include "report/rule_accuracy.h"
#include "report/split_rules.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::report {
namespace {

// The minimum F1 gain of an additional condition, and of an additional bound or listed value in a condition.
constexpr double kMinConditionGain = 0.01;
constexpr double kMinTermGain = 0.004;

// The weight of the selected rows that are in the cluster, and of all selected rows.
struct Coverage {
  double true_positives = 0;
  double selected_weight = 0;

  Coverage operator+(Coverage other) const {
    return {true_positives + other.true_positives, selected_weight + other.selected_weight};
  }
  Coverage operator-(Coverage other) const {
    return {true_positives - other.true_positives, selected_weight - other.selected_weight};
  }
};
using CoverageHistogram = std::array<Coverage, BinnedFeature::kMissing + 1>;

struct ConditionCandidate {
  Condition condition;
  // F1 minus the complexity penalty.
  double score = 0;
};

// The values of a bound at which F1 is near its maximum: [lower_value, upper_value).
struct Plateau {
  double lower_value;
  double upper_value;
  // Whether rows beyond those that were searched could change it.
  bool is_truncated;
};

// Forward selection with backfitting: adds the best condition, then reoptimizes each condition given the
// others, until the F1 gain is below the threshold.
class RuleSearch {
 public:
  RuleSearch(const ClusteredRows& clustered_rows, const RuleSample& sample, size_t cluster_index)
      : features_(clustered_rows.get_features()),
        sample_(sample),
        cluster_range_(sample.cluster_ranges[cluster_index]) {
    for (size_t i = cluster_range_.begin; i < cluster_range_.end; ++i) cluster_weight_ += sample.weights[i];
  }

  Buffer<Condition> find_conditions(size_t max_conditions) {
    while (conditions_.size() < max_conditions) {
      const Buffer<uint32_t> rows =
          conditions_.empty() ? list_cluster_rows() : filter_rows_except(conditions_.size());
      const ConditionCandidate added = find_best_condition(conditions_.size(), rows);
      const double current_f1 = compute_f1(
          conditions_.empty() ? Coverage{cluster_weight_, sample_.total_weight} : compute_coverage(rows));
      // When F1 is near 1, a condition with a small gain can still remove a large fraction of the errors.
      if (added.score <= current_f1 + std::clamp((1 - current_f1) / 2, kMinTermGain, kMinConditionGain))
        break;
      conditions_.push_back(added.condition);
      for (size_t condition_index = 0; conditions_.size() > 1 && condition_index < conditions_.size();
           ++condition_index) {
        const ConditionCandidate replacement =
            find_best_condition(condition_index, filter_rows_except(condition_index));
        if (replacement.score > 0) conditions_[condition_index] = replacement.condition;
      }
    }
    remove_redundant_conditions();
    for (size_t condition_index = 0; condition_index < conditions_.size(); ++condition_index)
      refine_condition(condition_index);
    return std::move(conditions_);
  }

 private:
  double compute_f1(Coverage coverage) const {
    return 2 * coverage.true_positives / (coverage.selected_weight + cluster_weight_);
  }
  bool is_in_cluster(uint32_t row) const { return row >= cluster_range_.begin && row < cluster_range_.end; }
  Coverage compute_coverage(uint32_t row) const {
    return {is_in_cluster(row) ? sample_.weights[row] : 0, sample_.weights[row]};
  }
  Coverage compute_coverage(const Buffer<uint32_t>& rows) const {
    Coverage sum;
    for (const uint32_t row : rows) sum = sum + compute_coverage(row);
    return sum;
  }

  // The rows that satisfy all conditions except the one at `excluded_index`.
  Buffer<uint32_t> filter_rows_except(size_t excluded_index) {
    Buffer<Condition> other_conditions;
    for (size_t condition_index = 0; condition_index < conditions_.size(); ++condition_index) {
      if (condition_index != excluded_index) other_conditions.push_back(conditions_[condition_index]);
    }
    return sample_.filter_rows(other_conditions, poller_);
  }

  Buffer<uint32_t> list_cluster_rows() const {
    Buffer<uint32_t> rows(cluster_range_.size());
    std::iota(rows.begin(), rows.end(), cluster_range_.begin);
    return rows;
  }

  // For the first condition, `rows` need only contain the cluster's rows, because the sample stores the total
  // weight of each bin.
  ConditionCandidate find_best_condition(size_t condition_index, const Buffer<uint32_t>& rows) {
    ConditionCandidate best;
    for (uint32_t f = 0; f < features_.size(); ++f) {
      if (features_[f].is_latent) continue;
      const Condition* existing = std::ranges::find(conditions_, f, &Condition::feature);
      if (existing != conditions_.end() && existing != conditions_.begin() + condition_index) continue;
      const BinnedFeature& binned = sample_.features[f];
      CoverageHistogram histogram{};
      for (const uint32_t row : rows)
        histogram[binned.bins[row]] = histogram[binned.bins[row]] + compute_coverage(row);
      for (size_t bin = 0; conditions_.empty() && bin < histogram.size(); ++bin)
        histogram[bin].selected_weight = binned.weights[bin];
      poller_.add_cost(4 * rows.size() + 32'768);
      ConditionCandidate candidate = features_[f].is_categorical() ? find_best_level_set(binned, histogram)
                                                                   : find_best_range(binned, histogram);
      if (features_[f].is_cyclic())
        candidate = std::ranges::max(candidate, find_best_complement(binned, histogram), {},
                                     &ConditionCandidate::score);
      if (binned.index)
        candidate =
            std::ranges::max(candidate, find_enclosing_range(binned, rows), {}, &ConditionCandidate::score);
      if (candidate.score <= best.score) continue;
      best = candidate;
      best.condition.feature = f;
    }
    return best;
  }

  ConditionCandidate find_best_range(const BinnedFeature& binned, const CoverageHistogram& histogram) const {
    const size_t bin_count = binned.bin_edges.size();
    ConditionCandidate best;
    for (size_t first = 0; first < bin_count; ++first) {
      if (first > 0 && histogram[first].true_positives == 0) continue;
      Coverage coverage;
      for (size_t last = first; last < bin_count; ++last) {
        coverage = coverage + histogram[last];
        const bool is_unbounded = last + 1 == bin_count;
        if ((first == 0 && is_unbounded) || (!is_unbounded && histogram[last].true_positives == 0)) continue;
        const double score = compute_f1(coverage) - (first > 0 && !is_unbounded ? kMinTermGain : 0);
        if (score <= best.score) continue;
        best.score = score;
        best.condition.lower_bound = first > 0 ? binned.bin_edges[first - 1] : -Condition::kUnbounded;
        best.condition.upper_bound = is_unbounded ? Condition::kUnbounded : binned.bin_edges[last];
      }
    }
    return best;
  }

  // The ranks in `binned.index` from the minimum to the maximum of the cluster's values among `rows`.
  IndexRange find_cluster_ranks(const BinnedFeature& binned, std::span<const uint32_t> rows) const {
    double min_value = Condition::kUnbounded;
    double max_value = -Condition::kUnbounded;
    for (const uint32_t row : rows) {
      if (!is_in_cluster(row)) continue;
      min_value = std::min(min_value, binned.values[row]);
      max_value = std::max(max_value, binned.values[row]);
    }
    if (min_value > max_value) return {};
    const SortedColumnIndex& index = binned.index.value();
    return {index.find_ranks(min_value).begin, index.find_ranks(max_value).end};
  }

  // With thousands of clusters, a bin holds many of them. The range of the cluster's own values is then more
  // selective than any range of bins, and leaves few rows for the later steps.
  ConditionCandidate find_enclosing_range(const BinnedFeature& binned, const Buffer<uint32_t>& rows) const {
    const SortedColumnIndex& index = binned.index.value();
    const size_t value_count = index.get_sorted_rows().size();
    const IndexRange ranks = find_cluster_ranks(binned, rows);
    if (ranks.size() == 0 || ranks.size() >= value_count / BinnedFeature::kMaxBins) return {};
    const Condition range{
        .lower_bound = ranks.begin > 0 ? index.get_value(ranks.begin - 1) : -Condition::kUnbounded,
        .upper_bound = ranks.end < value_count ? index.get_value(ranks.end - 1) : Condition::kUnbounded};
    Coverage coverage;
    for (const uint32_t row :
         conditions_.empty() ? index.get_sorted_rows().subspan(ranks.begin, ranks.size()) : std::span(rows)) {
      if (range.matches(binned.values[row])) coverage = coverage + compute_coverage(row);
    }
    return {range, compute_f1(coverage) - (ranks.begin > 0 && ranks.end < value_count ? kMinTermGain : 0)};
  }

  // A range that wraps around the end of the period, as the complement of an interior range.
  ConditionCandidate find_best_complement(const BinnedFeature& binned,
                                          const CoverageHistogram& histogram) const {
    const size_t bin_count = binned.bin_edges.size();
    const Coverage total = std::accumulate(histogram.begin(), histogram.begin() + bin_count, Coverage{});
    ConditionCandidate best;
    for (size_t first = 1; first < bin_count; ++first) {
      Coverage coverage = total;
      for (size_t last = first; last + 1 < bin_count; ++last) {
        coverage = coverage - histogram[last];
        const double score = compute_f1(coverage) - kMinTermGain;
        if (score <= best.score) continue;
        best = {{.lower_bound = binned.bin_edges[first - 1],
                 .upper_bound = binned.bin_edges[last],
                 .is_negated = true},
                score};
      }
    }
    return best;
  }

  // Greedy search over both inclusion and exclusion lists.
  ConditionCandidate find_best_level_set(const BinnedFeature& binned,
                                         const CoverageHistogram& histogram) const {
    ConditionCandidate best;
    for (const bool is_negated : {false, true}) {
      Coverage coverage;
      for (size_t bin = 0; is_negated && bin <= BinnedFeature::kRare; ++bin)
        coverage = coverage + histogram[bin];
      Condition condition{.is_negated = is_negated};
      std::array<bool, BinnedFeature::kMaxBins> is_listed{};
      const auto compute_coverage_with = [&](size_t bin) {
        return is_negated ? coverage - histogram[bin] : coverage + histogram[bin];
      };
      while (condition.code_count < std::min(Condition::kMaxCodes, binned.bin_edges.size())) {
        size_t next = std::ranges::find(is_listed, false) - is_listed.begin();
        for (size_t bin = next + 1; bin < binned.bin_edges.size(); ++bin) {
          if (!is_listed[bin] &&
              compute_f1(compute_coverage_with(bin)) > compute_f1(compute_coverage_with(next)))
            next = bin;
        }
        coverage = compute_coverage_with(next);
        is_listed[next] = true;
        condition.codes[condition.code_count++] = binned.bin_edges[next];
        // Break ties in favor of the inclusion list, which is more readable.
        const double score =
            compute_f1(coverage) -
            kMinTermGain * (static_cast<double>(condition.code_count) - (is_negated ? 0.5 : 1));
        if (score > best.score) best = {condition, score};
      }
    }
    return best;
  }

  // Later conditions can make an earlier one redundant.
  void remove_redundant_conditions() {
    for (size_t condition_index = 0; conditions_.size() > 1 && condition_index < conditions_.size();) {
      if (compute_f1(compute_coverage(filter_rows_except(conditions_.size()))) >
          compute_f1(compute_coverage(filter_rows_except(condition_index))) + kMinTermGain) {
        ++condition_index;
        continue;
      }
      std::copy(conditions_.begin() + condition_index + 1, conditions_.end(), &conditions_[condition_index]);
      conditions_.resize(conditions_.size() - 1);
    }
  }

  void refine_condition(size_t condition_index) {
    Condition& condition = conditions_[condition_index];
    const BinnedFeature& binned = sample_.features[condition.feature];
    if (condition.code_count > 0) return;
    if (condition.is_negated) return round_complement_bounds(condition);
    if (binned.bin_edges.size() == 2 && binned.is_integer &&
        features_[condition.feature].unit == Unit::number) {
      condition.codes[condition.code_count++] =
          binned.bin_edges[condition.matches(binned.bin_edges[0]) ? 0 : 1];
      return;
    }
    for (double* bound : {&condition.lower_bound, &condition.upper_bound}) {
      if (!std::isinf(*bound)) refine_bound(condition, bound == &condition.lower_bound);
    }
  }

  // Moves a bound to the value with the fewest digits whose F1 is near the maximum. Beyond the cluster's
  // values F1 only decreases, so the search covers a margin around them, which grows until it contains that
  // plateau.
  void refine_bound(Condition& condition, bool is_lower) {
    const BinnedFeature& binned = sample_.features[condition.feature];
    double& bound = is_lower ? condition.lower_bound : condition.upper_bound;
    const double initial_bound = bound;
    const IndexRange ranks = binned.index ? find_cluster_ranks(binned, list_cluster_rows()) : IndexRange();
    for (size_t margin = 16 + ranks.size() / 8;; margin *= 8) {
      bound = is_lower ? -Condition::kUnbounded : Condition::kUnbounded;
      if (ranks.size() > 0 && is_lower && margin < ranks.begin)
        bound = binned.index.value().get_value(ranks.begin - margin);
      if (ranks.size() > 0 && !is_lower && ranks.end + margin < binned.index.value().get_sorted_rows().size())
        bound = binned.index.value().get_value(ranks.end + margin);
      const std::optional<Plateau> plateau =
          find_plateau(binned, filter_rows_except(conditions_.size()), is_lower);
      if (!std::isinf(bound) && (!plateau || plateau->is_truncated)) continue;
      bound = plateau ? round_threshold(plateau->lower_value, plateau->upper_value,
                                        features_[condition.feature].unit, binned.is_integer)
                      : initial_bound;
      return;
    }
  }

  // Moves each bound within the gap to the next value, which does not change the selected sample rows.
  void round_complement_bounds(Condition& condition) const {
    const BinnedFeature& binned = sample_.features[condition.feature];
    for (double* bound : {&condition.lower_bound, &condition.upper_bound}) {
      double next_value = Condition::kUnbounded;
      for (const double value : binned.values)
        next_value = value > *bound ? std::min(next_value, value) : next_value;
      *bound = round_threshold(*bound, next_value, features_[condition.feature].unit, binned.is_integer);
    }
  }

  // Empty if all `rows` have the same value.
  std::optional<Plateau> find_plateau(const BinnedFeature& binned, const Buffer<uint32_t>& rows,
                                      bool is_lower) {
    Buffer<double> values;
    for (const uint32_t row : rows) values.push_back(binned.values[row]);
    struct Split {
      double lower_value;
      double upper_value;
      double f1;
    };
    Buffer<Split> splits;
    const Buffer<uint32_t> order = argsort(values.data(), values.size());
    const Coverage total_coverage = compute_coverage(rows);
    Coverage prefix_coverage;
    for (size_t i = 0; i + 1 < order.size(); ++i) {
      prefix_coverage = prefix_coverage + compute_coverage(rows[order[i]]);
      if (values[order[i]] < values[order[i + 1]])
        splits.push_back({values[order[i]], values[order[i + 1]],
                          compute_f1(is_lower ? total_coverage - prefix_coverage : prefix_coverage)});
    }
    poller_.add_cost(64 * rows.size());
    if (splits.empty()) return std::nullopt;
    const Split* first = std::ranges::max_element(splits, {}, &Split::f1);
    const Split* last = first;
    const double min_f1 = first->f1 - std::min(0.002, (1 - first->f1) / 10);
    while (first != splits.begin() && first[-1].f1 >= min_f1) --first;
    while (last + 1 != splits.end() && last[1].f1 >= min_f1) ++last;
    const double outer_value = is_lower ? values[order[0]] : values[order.back()];
    const bool is_cluster_at_edge = std::ranges::any_of(
        rows, [&](uint32_t row) { return is_in_cluster(row) && binned.values[row] == outer_value; });
    return Plateau{first->lower_value, last->upper_value,
                   is_cluster_at_edge || outer_value == (is_lower ? first->lower_value : last->upper_value)};
  }

  // Returns a value in [lower_value, upper_value).
  static double round_threshold(double lower_value, double upper_value, Unit unit, bool is_integer) {
    // Unsampled rows lie near sampled ones, so keep a margin from both ends of the interval.
    const double low = std::lerp(lower_value, upper_value, 0.125);
    const double high = std::lerp(lower_value, upper_value, 0.875);
    if (!(high < upper_value)) return lower_value;
    if (unit != Unit::number && unit != Unit::date) {
      for (const double step_seconds : {kSecondsPerDay, 3600.0, 60.0, 1.0}) {
        const double rounded = std::round((low / 2 + high / 2) / step_seconds) * step_seconds;
        if (rounded >= lower_value && rounded < upper_value) return rounded;
      }
    }
    const double value = unit == Unit::date ? low / 2 + high / 2 : find_shortest_decimal(low, high);
    return is_integer ? std::floor(value) : value;
  }

  const std::vector<Feature>& features_;
  const RuleSample& sample_;
  IndexRange cluster_range_;
  double cluster_weight_ = 0;
  Buffer<Condition> conditions_;
  InterruptPoller poller_;
};

}  // namespace

std::vector<ClusterRule> find_rules(const ClusteredRows& clustered_rows, size_t max_conditions,
                                    size_t max_rules) {
  ProgressPhase phase("finding rules");
  std::vector<ClusterRule> rules;
  for (const uint32_t cluster_index : clustered_rows.get_nonempty_clusters()) {
    if (cluster_index != clustered_rows.get_noise_index() && rules.size() < max_rules)
      rules.push_back({cluster_index, {}});
  }
  if (rules.empty()) return rules;
  const RuleSample sample(clustered_rows);
  std::atomic<size_t> completed_count{0};
  const bool has_exact_rules = set_split_conditions(clustered_rows, rules);
  run_parallel_tasks(has_exact_rules ? 0 : rules.size(), [&](size_t r) {
    rules[r].conditions =
        RuleSearch(clustered_rows, sample, rules[r].cluster_index).find_conditions(max_conditions);
    phase.set_progress(static_cast<double>(++completed_count) / static_cast<double>(rules.size()));
  });
  compute_precision_recall(clustered_rows, sample, rules);
  return rules;
}

}  // namespace pgc::report
