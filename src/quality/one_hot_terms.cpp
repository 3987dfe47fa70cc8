#include "quality/one_hot_terms.h"

#include "distance/one_hot.h"
#include "runtime/error.h"

namespace pgc {

std::vector<OneHotTerm> get_one_hot_terms(const Encoding& encoding) {
  std::vector<OneHotTerm> terms;
  for (size_t j = 0; j < encoding.get_active_features().size(); ++j) {
    const Feature& feature = encoding.get_active_feature(j);
    if (!feature.is_categorical()) {
      const std::string_view function_name = feature.transform.get_function_name();
      terms.push_back({function_name.empty() ? feature.name : concat(function_name, "(", feature.name, ")"),
                       feature.offset, feature.factor});
      continue;
    }
    const Category& category = encoding.get_space().categories[j - encoding.active_numeric_count()];
    for (size_t level = 0; level < category.level_count; ++level)
      terms.push_back(
          {concat(feature.name, " = ", feature.levels->format_label(level)), 0, get_one_hot_value(category)});
  }
  if (const std::optional<PositionIndices> position = encoding.get_metric_transform().get_position_dims()) {
    terms[std::min(position->latitude, position->longitude)] = {"globe x"};
    terms[std::max(position->latitude, position->longitude)] = {"globe y"};
    terms.push_back({"globe z"});
  }
  return terms;
}

}  // namespace pgc
