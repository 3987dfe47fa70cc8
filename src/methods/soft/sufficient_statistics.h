// The sufficient statistics that one expectation step accumulates. Those of disjoint point sets merge by
// addition.
#pragma once

#include <span>

#include "methods/soft/feature_layout.h"

namespace pgc::soft {

// A non-owning view of `values`. A row's weighted membership in a cluster is its weight times its membership;
// the fuzzy methods first raise the membership to the power `fuzziness`.
template <class Value>
class BasicStatisticsView {
 public:
  BasicStatisticsView(const FeatureLayout& layout, std::span<Value> values)
      : layout_(layout), values_(values), stride_(compute_stride(layout)) {}

  static size_t get_value_count(const FeatureLayout& layout, size_t cluster_count) {
    return kTotalCount + cluster_count * compute_stride(layout);
  }

  Value& get_total_weight() const { return values_[0]; }
  Value& get_objective() const { return values_[1]; }
  Value& get_log_term_sum() const { return values_[2]; }

  // The sum of the rows' weighted memberships in cluster `c`.
  Value& get_membership_sum(size_t c) const { return values_[kTotalCount + c * stride_]; }
  // Membership-weighted sums of: the costs, the differences from the center, their products, and the
  // indicator of each level slot.
  Value& get_cost_sum(size_t c) const { return values_[kTotalCount + c * stride_ + 1]; }
  Value* get_first_moments(size_t c) const { return &get_cost_sum(c) + 1; }
  Value* get_second_moments(size_t c) const { return get_first_moments(c) + layout_.get_numeric_dims(); }
  Value* get_level_sums(size_t c) const { return get_second_moments(c) + layout_.get_second_moment_count(); }

 private:
  static constexpr size_t kTotalCount = 3;
  static size_t compute_stride(const FeatureLayout& layout) {
    return 2 + layout.get_numeric_dims() + layout.get_second_moment_count() + layout.get_slot_count();
  }

  const FeatureLayout& layout_;
  std::span<Value> values_;
  size_t stride_;
};

using SufficientStatistics = BasicStatisticsView<const double>;
using MutableSufficientStatistics = BasicStatisticsView<double>;

}  // namespace pgc::soft
