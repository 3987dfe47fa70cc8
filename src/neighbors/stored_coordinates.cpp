#include "neighbors/stored_coordinates.h"

#include "distance/float_source.h"
#include "runtime/typed_array.h"

namespace pgc {
namespace {

constexpr std::array<std::pair<std::string_view, double Normalization::*>, 2> kNormalizationMembers{
    {{"max_magnitudes", &Normalization::max_magnitude}, {"inverse_norms", &Normalization::inverse_norm}}};

template <class T>
BasicMatrix<T> decode_typed_matrix(JsonView saved, size_t row_count, size_t column_count) {
  return {decode_typed_array<T>(saved, row_count * column_count), row_count, column_count};
}

}  // namespace

void save_coordinates(const Matrix& coords, const FloatSource* source, Json& saved) {
  std::optional<CompactPoints> compact = recover_floats(coords, source);
  if (!compact) {
    saved.set("coordinates", encode_typed_array(coords.get_values()));
    return;
  }
  if (!compact->factors.empty()) saved.set("offsets", compact->offsets).set("factors", compact->factors);
  Buffer<double> values(compact->normalizations.size());
  for (const auto& [name, member] : kNormalizationMembers) {
    for_each_index({0, values.size()}, 4, [&](size_t i) { values[i] = compact->normalizations[i].*member; });
    if (!values.empty()) saved.set(name, encode_typed_array(values));
  }
  Json encoded = encode_typed_array(compact->values.extract_values());
  saved.set("coordinates", std::move(encoded));
}

Points load_coordinates(JsonView saved, size_t point_count, size_t dims) {
  const bool is_scaled = saved.find("factors").has_value();
  const bool is_normalized = saved.find(kNormalizationMembers[0].first).has_value();
  if (!is_scaled && !is_normalized)
    return {decode_typed_matrix<double>(saved["coordinates"], point_count, dims), {}};
  CompactPoints compact{.values = decode_typed_matrix<float>(saved["coordinates"], point_count, dims),
                        .weights = Buffer<double>(point_count, 1.0)};
  if (is_scaled) {
    compact.offsets = saved["offsets"].get_numbers(dims, dims);
    compact.factors = saved["factors"].get_numbers(dims, dims);
  }
  compact.normalizations.resize(is_normalized ? point_count : 0);
  for (const auto& [name, member] : kNormalizationMembers) {
    if (!is_normalized) break;
    const Buffer<double> values = decode_typed_array<double>(saved[name], point_count);
    for_each_index({0, point_count}, 4, [&](size_t i) { compact.normalizations[i].*member = values[i]; });
  }
  Points points = std::move(compact).widen();
  points.weights = {};
  return points;
}

size_t compute_coordinate_bytes(InputView points) {
  if (points.is_compact()) return compute_typed_item_bytes(points.get_compact().values.get_values());
  const Points& dense = points.get_dense();
  const std::optional<CompactPoints> compact = recover_floats(dense.coords, dense.float_source.get());
  return compact ? compute_typed_item_bytes(compact->values.get_values())
                 : compute_typed_item_bytes(dense.coords.get_values());
}

}  // namespace pgc
