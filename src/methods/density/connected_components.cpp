// cluster.connected_components: DBSCAN in which every point is a core point, whatever its weight. Parameter:
// eps (default: 0 for features, which links only duplicates, and every pair for precomputed distances).
#include "methods/density/radius_method.h"
#include "methods/registry.h"

namespace pgc::density {
namespace {

class ConnectedComponents : public RadiusMethod {
 public:
  explicit ConnectedComponents(OptionReader& options) : RadiusMethod(options, false) {
    capabilities_.stores_all_training_rows = true;
    capabilities_.labels_outliers_as_noise = false;
  }

  // The k-distance of a row is then the eps at which it is first linked.
  double compute_default_min_points(const Dataset& /*dataset*/) const override { return 2; }

  FitResult fit_clusters(const Dataset& dataset, std::optional<double> /*previous_eps*/) const override {
    const InputView points = dataset.input;
    if (points.is_precomputed() && !get_eps()) {
      constexpr double kMaxRadius = std::numeric_limits<double>::max();
      return make_fit_result(dataset, {kMaxRadius, kMaxRadius, run_dbscan(points, kMaxRadius, 0)});
    }
    if (points.is_precomputed() && !points.get_precomputed().distance_matrix->has_distance_column) {
      throw Error(ErrorCode::invalid_parameter, R"(cannot use "eps" with pairs that have no distance)",
                  R"(Select the distance as the third column, or omit "eps" to link every pair.)");
    }
    const double eps = get_eps().value_or(0);
    if (eps > 0) validate_dataset(dataset);
    FitResult fit = make_fit_result(dataset, run_with_eps(dataset, eps, 0));
    fit.statistics.details.set("eps", eps);
    return fit;
  }
};

const MethodRegistration kConnectedComponentsRegistration("connected_components",
                                                          create_method<ConnectedComponents>);

}  // namespace
}  // namespace pgc::density
