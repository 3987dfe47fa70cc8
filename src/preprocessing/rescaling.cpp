#include "preprocessing/rescaling.h"

#include "runtime/parallel.h"

namespace pgc {

void rescale_dataset(Dataset& dataset, std::span<const Rescaling> rescalings,
                     const PreprocessingOptions& options) {
  const Encoding& encoding = dataset.encoding;
  std::vector<Feature> features = encoding.get_features();
  for (size_t dim = 0; dim < rescalings.size(); ++dim) {
    Feature& feature = features[encoding.get_active_features()[dim]];
    if (!feature.is_categorical()) feature.offset += rescalings[dim].origin / feature.factor;
    feature.factor *= rescalings[dim].factor;
  }
  Matrix& coords = dataset.input.get_dense().coords;
  const size_t numeric_dims = encoding.active_numeric_count();
  parallel_for(coords.row_count(), 4 * numeric_dims, [&](size_t i) {
    for (size_t dim = 0; dim < numeric_dims; ++dim)
      coords[i][dim] = (coords[i][dim] - rescalings[dim].origin) * rescalings[dim].factor;
  });
  const std::span<const OmittedColumn> omitted_columns = encoding.get_omitted_columns();
  dataset.encoding = Encoding({std::move(features),
                               encoding.has_names(),
                               encoding.get_scaling_mode(),
                               encoding.get_metric_transform(),
                               encoding.get_space().divisor,
                               {omitted_columns.begin(), omitted_columns.end()},
                               encoding.requires_explicit_order(),
                               encoding.has_implicit_order()},
                              options);
  dataset.input.get_dense().space = dataset.encoding.get_space();
}

}  // namespace pgc
