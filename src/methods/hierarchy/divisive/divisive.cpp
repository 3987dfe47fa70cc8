// cluster.divisive: divisive hierarchical clustering. `strategy` selects DIANA, bisecting k-means or
// monothetic division.
#include "methods/hierarchy/hierarchical.h"
#include "methods/registry.h"

namespace pgc::hierarchy {
namespace {

enum class DivisiveStrategy { diana, bisecting, monothetic };
constexpr std::array<std::string_view, 3> kStrategyNames{"diana", "bisecting", "monothetic"};

class Divisive final : public HierarchicalMethod {
 public:
  explicit Divisive(OptionReader& options)
      : HierarchicalMethod(options),
        strategy_(options.read_enum<DivisiveStrategy>("strategy", kStrategyNames)) {
    if (strategy_ == DivisiveStrategy::bisecting)
      require_metric("strategy 'bisecting'", {Metric::euclidean, Metric::mahalanobis});
    if (is_monothetic()) validate_monothetic_options();
  }

  bool is_monothetic() const override { return strategy_ == DivisiveStrategy::monothetic; }

 private:
  // Each cluster must remain a condition on the columns.
  void validate_monothetic_options() const {
    require_metric("strategy 'monothetic'", {Metric::euclidean});
    const PreprocessingOptions& options = get_preprocessing_options();
    const bool has_reduction =
        options.reduction != ReductionMode::automatic && options.reduction != ReductionMode::none;
    if (!has_reduction && options.missing != MissingPolicy::mean) return;
    const std::string_view option = has_reduction ? "\"reduction\"" : "missing => 'mean'";
    throw Error(ErrorCode::invalid_parameter, concat("cannot use ", option, " with strategy 'monothetic'"),
                concat("Omit ", option, ", or use strategy 'bisecting'."));
  }

  size_t estimate_build_bytes(InputView points) const override {
    if (is_monothetic()) return estimate_monothetic_bytes(points.get_dense());
    return strategy_ == DivisiveStrategy::diana ? estimate_diana_bytes(points)
                                                : estimate_bisecting_bytes(points.get_dense());
  }

  Hierarchy compute_hierarchy(InputView points, SplitLimit limit) const override {
    if (is_monothetic())
      return {.tree = run_monothetic_division(points.get_dense(), limit), .is_monothetic = true};
    if (strategy_ == DivisiveStrategy::bisecting) return {run_bisecting_kmeans(points.get_dense(), limit)};
    points.require_all_distances("DIANA");
    Hierarchy hierarchy{run_diana(points, limit, get_max_distance_count(points))};
    hierarchy.divisive_coefficient = compute_divisive_coefficient(hierarchy.tree, points);
    return hierarchy;
  }

  DivisiveStrategy strategy_;
};

const MethodRegistration kDivisiveRegistration("divisive", create_method<Divisive>);

}  // namespace
}  // namespace pgc::hierarchy
