#include "model/encoded_centers.h"

#include <cmath>

namespace pgc {

// Unlike a row, a center may lie between the two values of a binary feature.
Matrix encode_model_centers(const Model& model) {
  const Encoding& encoding = model.get_encoding();
  Matrix centers(model.get_clusters().size(), encoding.dims(), 0.0);
  for_each_index(
      {0, centers.row_count()},
      8 * encoding.get_metric_transform().estimate_point_cost(centers.column_count()), [&](size_t c) {
        const Cluster& cluster = model.get_clusters()[c];
        for (size_t j = 0; j < encoding.get_active_features().size(); ++j) {
          const size_t f = encoding.get_active_features()[j];
          const Feature& feature = encoding.get_active_feature(j);
          centers[c][j] =
              feature.is_categorical()
                  ? cluster.mode_levels[f]
                  : feature.encode(std::isnan(cluster.center[f]) ? feature.mean : cluster.center[f]);
        }
        if (!encoding.get_metric_transform().is_identity())
          encoding.get_metric_transform().apply(centers[c], encoding.active_numeric_count());
      });
  return centers;
}

}  // namespace pgc
