#include "model/center_statistic.h"

#include "runtime/error.h"

namespace pgc {

std::string describe_center_statistic(const Model& model, size_t feature_index) {
  const Feature& feature = model.get_encoding().get_features()[feature_index];
  if (feature.is_categorical()) return "mode";
  if (feature.factor == 0) return "mean";
  CenterStatistic statistic = model.get_spec().get_method().get_capabilities().center_statistic;
  if (statistic != CenterStatistic::medoid && model.get_summary().statistics.get_view().find("reduction"))
    statistic = CenterStatistic::mean;
  const std::string_view name = get_enum_name(statistic, kCenterStatisticNames);
  const Metric metric = model.get_encoding().get_space().metric;
  if (metric == Metric::cosine) return concat("normalized ", name);
  if (metric == Metric::correlation) return concat("centered normalized ", name);
  if (feature.is_cyclic() && statistic != CenterStatistic::medoid) return concat("circular ", name);
  // A monotonic transform preserves both of these.
  if (statistic == CenterStatistic::median || statistic == CenterStatistic::medoid) return std::string(name);
  const std::span<const uint32_t> active = model.get_encoding().get_active_features();
  if (const auto position = model.get_encoding().get_metric_transform().get_position_dims();
      position && position->contains(std::ranges::find(active, feature_index) - active.begin()))
    return concat("spherical ", name);
  const std::string_view function = feature.transform.get_function_name();
  return concat(name, function.empty() ? "" : " after ", function);
}

}  // namespace pgc
