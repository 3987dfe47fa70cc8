#include "methods/kmeans/constrained/size_bounds.h"

#include <cmath>

#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"

namespace pgc::kmeans {
namespace {

constexpr double kRelativeSizeTolerance = 1e-13;

std::string format_option(std::string_view name, double value) {
  return concat(format_quoted(name), " of ", value);
}

void require_ordered(std::string_view min_name, std::optional<double> min_value, std::string_view max_name,
                     std::optional<double> max_value) {
  if (!min_value || !max_value || *min_value <= *max_value) return;
  throw Error(ErrorCode::invalid_parameter,
              concat(format_option(min_name, *min_value), " exceeds ", format_option(max_name, *max_value)));
}

std::string format_product(double count, double size) {
  return concat(count, " * ", size, " = ", count * size);
}

}  // namespace

WeightSummary::WeightSummary(std::span<const double> weights)
    : total(parallel_sum(weights.size(), 2, [&](size_t i) { return weights[i]; })), min(total) {
  for_each_index({0, weights.size()}, 8, [&](size_t i) {
    min = std::min(min, weights[i]);
    max = std::max(max, weights[i]);
    are_integers = are_integers && (weights[i] == 1 || weights[i] == std::floor(weights[i]));
  });
}

SizeOptions::SizeOptions(OptionReader& options)
    : min_size_(options.read_number_above("min_size", 0)),
      max_size_(options.read_number_above("max_size", 0)),
      min_share_(options.read_number("min_share", 0, 1)),
      max_share_(options.read_number("max_share", 0, 1)) {
  if (max_share_ == 0) throw Error(ErrorCode::invalid_parameter, "\"max_share\" must be greater than 0");
  require_ordered("min_size", min_size_, "max_size", max_size_);
  require_ordered("min_share", min_share_, "max_share", max_share_);
}

void SizeOptions::validate_shares(size_t k) const {
  const auto count = static_cast<double>(k);
  const bool is_min_violated = count * min_share_.value_or(0) > 1 + kRelativeSizeTolerance;
  if (!is_min_violated && count * max_share_.value_or(1) >= 1 - kRelativeSizeTolerance) return;
  const double share = is_min_violated ? min_share_.value_or(0) : max_share_.value_or(1);
  throw Error(ErrorCode::invalid_parameter,
              concat("cannot satisfy ", format_option(is_min_violated ? "min_share" : "max_share", share),
                     " with ", format_count(k, "cluster"), ": ", format_product(count, share),
                     is_min_violated ? " exceeds 1" : " is less than 1"),
              is_min_violated ? R"(Decrease "min_share" or "k".)" : R"(Increase "max_share" or "k".)");
}

double SizeOptions::get_min_weight(double total) const {
  return std::max(min_size_.value_or(0), min_share_.value_or(0) * total);
}

double SizeOptions::get_max_weight(double total) const {
  return std::min(max_size_.value_or(total), max_share_.value_or(1) * total);
}

std::string SizeOptions::format_min_option(double total) const {
  return min_size_ == get_min_weight(total) ? format_option("min_size", get_min_weight(total))
                                            : format_option("min_share", min_share_.value_or(0));
}

std::string SizeOptions::format_max_option(double total) const {
  return max_size_ == get_max_weight(total) ? format_option("max_size", get_max_weight(total))
                                            : format_option("max_share", max_share_.value_or(1));
}

SizeBounds SizeOptions::compute_bounds(const WeightSummary& summary) const {
  SizeBounds bounds{get_min_weight(summary.total), get_max_weight(summary.total),
                    kRelativeSizeTolerance * summary.total};
  if (summary.are_integers && bounds.tolerance < 0.5) {
    bounds.lower = std::ceil(bounds.lower - bounds.tolerance);
    bounds.upper = std::floor(bounds.upper + bounds.tolerance);
  }
  bounds.lower = std::max(bounds.lower, summary.min);
  return bounds;
}

void SizeOptions::require_light_points(const WeightSummary& summary) const {
  const SizeBounds bounds = compute_bounds(summary);
  if (summary.max <= bounds.upper + bounds.tolerance) return;
  throw Error(ErrorCode::data_exception,
              concat("cannot satisfy ", format_max_option(summary.total), ": an indivisible weight of ",
                     summary.max, " exceeds the maximum cluster weight of ", get_max_weight(summary.total)),
              "Increase the maximum, or add a feature that distinguishes equal rows.",
              kIndivisibleRowsDetail);
}

IndexRange SizeOptions::compute_feasible_counts(const WeightSummary& summary, size_t point_count) const {
  require_light_points(summary);
  const SizeBounds bounds = compute_bounds(summary);
  const double min_count = std::max(1.0, std::ceil((summary.total - bounds.tolerance) / bounds.upper));
  const double max_count = std::floor((summary.total + bounds.tolerance) / bounds.lower);
  if (max_count < 1) return {1, 2};
  if (min_count > max_count) {
    throw Error(
        ErrorCode::data_exception,
        concat("cannot satisfy both ", format_min_option(summary.total), " and ",
               format_max_option(summary.total), ": the total weight ", summary.total, " is between ",
               format_product(min_count - 1, bounds.upper), " and ", format_product(min_count, bounds.lower)),
        "Decrease the minimum or increase the maximum.");
  }
  if (min_count > limits::kMaxClusters) {
    throw Error(ErrorCode::limit_exceeded,
                concat(format_max_option(summary.total), " requires ", min_count,
                       " clusters, but the maximum is ", limits::kMaxClusters),
                "Increase the maximum cluster weight, or use \"group_by\".");
  }
  const double count_limit = static_cast<double>(std::min(point_count, limits::kMaxClusters));
  return {static_cast<size_t>(min_count),
          static_cast<size_t>(std::clamp(count_limit, min_count, max_count)) + 1};
}

void SizeOptions::require_feasible(std::span<const double> weights, const WeightSummary& summary,
                                   size_t k) const {
  require_light_points(summary);
  const SizeBounds bounds = compute_bounds(summary);
  const auto count = static_cast<double>(k);
  const auto format_prefix = [&](const std::string& option) {
    return concat("cannot satisfy ", option, " with ", format_count(k, "cluster"), ": ");
  };
  if (count * bounds.upper < summary.total - bounds.tolerance) {
    throw Error(ErrorCode::data_exception,
                concat(format_prefix(format_max_option(summary.total)), format_product(count, bounds.upper),
                       " is less than the total weight ", summary.total),
                concat("Allow a cluster weight of ",
                       summary.are_integers ? std::ceil(summary.total / count) : summary.total / count,
                       " or more, or use at least ", std::ceil(summary.total / bounds.upper), " clusters."));
  }
  const std::string prefix = format_prefix(format_min_option(summary.total));
  const double required_weight = count * bounds.lower - bounds.tolerance;
  if (required_weight > summary.total) {
    throw Error(
        ErrorCode::data_exception,
        concat(prefix, format_product(count, bounds.lower), " exceeds the total weight ", summary.total),
        "Decrease the minimum or \"k\".");
  }
  if (summary.max <= bounds.lower) return;
  const double usable_weight =
      parallel_sum(weights.size(), 2, [&](size_t i) { return std::min(weights[i], bounds.lower); });
  if (required_weight <= usable_weight) return;
  throw Error(ErrorCode::data_exception,
              concat(prefix, format_product(count, bounds.lower), " exceeds ", usable_weight,
                     ", the total weight if no indivisible weight counts more than ", bounds.lower),
              "Decrease the minimum or \"k\".",
              concat("The largest indivisible weight is ", summary.max, ". ", kIndivisibleRowsDetail));
}

std::optional<std::string> SizeOptions::find_violation(std::span<const double> sizes) const {
  if (sizes.empty()) return std::nullopt;
  const double total = parallel_sum(sizes.size(), 2, [&](size_t c) { return sizes[c]; });
  const auto [min_size, max_size] = std::ranges::minmax(sizes);
  // The caller may have summed the weights in another order than the fit.
  const double tolerance = 10 * kRelativeSizeTolerance * total;
  const bool is_too_large = max_size > get_max_weight(total) + tolerance;
  if (!is_too_large && min_size >= get_min_weight(total) - tolerance) return std::nullopt;
  return concat("a cluster with weight ", is_too_large ? max_size : min_size, " of ", total, " violates ",
                is_too_large ? format_max_option(total) : format_min_option(total));
}

}  // namespace pgc::kmeans
