#include "quality/imputation.h"

#include <cmath>

#include "runtime/parallel.h"

namespace pgc {

MeanImputer::MeanImputer(const Encoding& encoding) {
  if (encoding.get_missing_policy() != MissingPolicy::marginalize) return;
  Buffer<double> means;
  for (const Feature& feature : encoding.get_features()) means.push_back(feature.mean);
  fill_values_.resize(encoding.dims());
  encoding.encode(means.data(), fill_values_.data());
}

void MeanImputer::impute_point(double* point) const {
  for (size_t j = 0; j < fill_values_.size(); ++j)
    point[j] = std::isnan(point[j]) ? fill_values_[j] : point[j];
}

std::optional<Points> impute_missing(Points& points, const Encoding& encoding) {
  if (encoding.get_missing_policy() != MissingPolicy::marginalize) return std::nullopt;
  std::optional<Points> original = points.has_missing_values() ? std::optional(points) : std::nullopt;
  const MeanImputer imputer(encoding);
  parallel_for(points.size(), points.dims(), [&](size_t i) { imputer.impute_point(points.coords[i]); });
  return original;
}

}  // namespace pgc
