// The constraint options of cluster.kmeans, and the fit under them.
#pragma once

#include <functional>

#include "methods/capabilities/cluster_constraints.h"
#include "methods/kmeans/constrained/size_bounds.h"
#include "methods/method.h"

namespace pgc::kmeans {

class KMeansConstraints final : public ClusterConstraints {
 public:
  // The fit without constraints, with the given k.
  using UnconstrainedFit = std::function<FitResult(size_t)>;

  // `method` must outlive this object.
  KMeansConstraints(OptionReader& options, const Method& method);

  // The capabilities that the options require of the method.
  static MethodCapabilities read_capabilities(OptionReader& options);

  bool is_specified() const { return sizes_.is_specified() || max_radius_; }
  std::string_view get_description() const { return max_radius_ ? "\"max_radius\"" : "size constraints"; }
  FitResult fit(const Points& points, const FitContext& context, bool has_local_search,
                const UnconstrainedFit& fit_unconstrained) const;

  std::optional<double> get_max_radius() const override { return max_radius_; }
  std::optional<std::string> find_violation(std::span<const double> sizes,
                                            double max_distance) const override;

 private:
  FitResult fit_within_radius(const Points& points, const FitContext& context, double max_radius,
                              const UnconstrainedFit& fit_unconstrained) const;
  // With exactly `context.k` clusters, unless there are too few distinct points.
  FitResult fit_within_sizes(const Points& points, const WeightSummary& summary, const FitContext& context,
                             bool has_local_search, const UnconstrainedFit& fit_unconstrained) const;

  const Method& method_;
  SizeOptions sizes_;
  std::optional<double> max_radius_;
};

}  // namespace pgc::kmeans
