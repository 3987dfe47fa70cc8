#include "methods/soft/fuzzy/fuzzy_method.h"

#include "runtime/limits.h"

namespace pgc::fuzzy {

FuzzyMethod::FuzzyMethod(OptionReader& options, MethodCapabilities capabilities)
    : SoftMethod(options, capabilities), fuzziness_(options.read_number_above("fuzziness", 1).value_or(2)) {
  // With a larger exponent, membership^fuzziness underflows.
  constexpr double kMaxFuzziness = 50;
  if (fuzziness_ > kMaxFuzziness)
    options.find_option("fuzziness").value().throw_invalid(concat("at most ", kMaxFuzziness));
  options.store_option("fuzziness", fuzziness_);
}

Buffer<double> FuzzyMethod::read_per_cluster_option(OptionReader& options, std::string_view name) const {
  Buffer<double> values;
  const auto option = options.find_option(name);
  if (!option) return values;
  for (const JsonView item : option->get_items(1, limits::kMaxClusters)) {
    item.get_number_above(0);
    values.push_back(item.get_number(1e-200, 1e200));
  }
  if (values.size() > 1 && values.size() != get_k()) {
    throw Error(ErrorCode::invalid_parameter,
                concat(format_quoted(name), " has ", values.size(), " values, but \"k\" is ",
                       get_k() ? concat(*get_k()) : "not specified"),
                "Specify one value per cluster, or a single value for all clusters.");
  }
  options.store_option(name, values);
  return values;
}

SphericalFuzzyMethod::SphericalFuzzyMethod(OptionReader& options, std::string_view name)
    : FuzzyMethod(options, {}) {
  using enum Metric;
  require_metric(name, {euclidean, mahalanobis, cosine, correlation, haversine});
}

soft::StateFactory SphericalFuzzyMethod::create_state_factory(const Encoding& encoding,
                                                              const Points& /*sample*/,
                                                              const Points& /*all_points*/) const {
  const auto layout = std::make_shared<const soft::FeatureLayout>(make_layout(encoding.get_space()));
  return [this, layout](soft::Initialization initialization, const Points& /*points*/) {
    return std::make_unique<soft::CMeansState>(layout, std::move(initialization.parameters), get_fuzziness());
  };
}

}  // namespace pgc::fuzzy
