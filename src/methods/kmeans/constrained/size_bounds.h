// The options min_size, max_size, min_share and max_share, and the cluster weights that they allow.
#pragma once

#include <optional>
#include <string>

#include "preprocessing/option_reader.h"

namespace pgc::kmeans {

// The allowed total weight of one cluster.
struct SizeBounds {
  double lower = 0;
  double upper = 0;
  // The rounding error of a sum of weights.
  double tolerance = 0;

  // By how much `size` is outside the bounds; 0 within `tolerance`.
  double compute_violation(double size) const {
    const double violation = std::max(lower - size, size - upper);
    return violation > tolerance ? violation : 0;
  }
};

struct WeightSummary {
  explicit WeightSummary(std::span<const double> weights);

  double total = 0;
  double min = 0;
  double max = 0;
  bool are_integers = true;
};

class SizeOptions {
 public:
  explicit SizeOptions(OptionReader& options);

  bool is_specified() const { return min_size_ || max_size_ || min_share_ || max_share_; }
  // Throws if no input can satisfy the shares with `k` clusters.
  void validate_shares(size_t k) const;

  // The bounds are integers if the weights are. No cluster may be empty.
  SizeBounds compute_bounds(const WeightSummary& summary) const;
  // The cluster counts at which the bounds admit the total weight. Throws if there is none, or if one point
  // exceeds the upper bound.
  IndexRange compute_feasible_counts(const WeightSummary& summary, size_t point_count) const;
  // Throws if arithmetic shows that `k` clusters of these points cannot be within the bounds.
  void require_feasible(std::span<const double> weights, const WeightSummary& summary, size_t k) const;
  std::optional<std::string> find_violation(std::span<const double> sizes) const;

 private:
  double get_min_weight(double total) const;
  double get_max_weight(double total) const;
  // The name and value of the option that determines the bound.
  std::string format_min_option(double total) const;
  std::string format_max_option(double total) const;
  void require_light_points(const WeightSummary& summary) const;

  std::optional<double> min_size_;
  std::optional<double> max_size_;
  std::optional<double> min_share_;
  std::optional<double> max_share_;
};

inline constexpr const char* kIndivisibleRowsDetail =
    "Rows that are equal in all features, or linked by \"must_link\", share a cluster.";

}  // namespace pgc::kmeans
