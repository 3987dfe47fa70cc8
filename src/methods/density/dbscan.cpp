// cluster.dbscan: DBSCAN (Ester, Kriegel, Sander and Xu, 1996). Parameters: eps, the neighborhood radius
// (default: selected from the data), and min_points (default: 5 rows).
#include "methods/density/k_distances.h"
#include "methods/density/radius_method.h"
#include "methods/density/row_weight.h"
#include "methods/registry.h"

namespace pgc::density {
namespace {

class Dbscan : public RadiusMethod {
 public:
  explicit Dbscan(OptionReader& options) : RadiusMethod(options, true) {
    read_min_points(options, get_eps() ? std::optional<size_t>(kDefaultRowCount) : std::nullopt);
  }

  FitResult fit_clusters(const Dataset& dataset, std::optional<double> previous_eps) const override {
    validate_dataset(dataset);
    const InputView points = dataset.input;
    const double min_points = resolve_min_points(dataset);
    const std::optional<double> fixed_eps = get_eps() ? get_eps() : previous_eps;
    DbscanRun run = fixed_eps ? run_with_eps(dataset, *fixed_eps, min_points)
                              : run_with_selected_eps(dataset, estimate_knee(points, min_points), min_points);
    const double eps = run.eps;
    FitResult fit = make_fit_result(dataset, std::move(run));
    fit.statistics.details.set("eps", eps).set("min_points", min_points);
    if (!get_eps()) fit.statistics.selected_parameter = SelectedParameter::eps;
    report_noise(points, fit,
                 "Increase \"eps\" or decrease \"min_points\". Use cluster.k_distances to list the core "
                 "distance of each row.");
    return fit;
  }
};

const MethodRegistration kDbscanRegistration("dbscan", create_method<Dbscan>);

}  // namespace
}  // namespace pgc::density
