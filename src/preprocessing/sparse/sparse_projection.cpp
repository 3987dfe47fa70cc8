#include "preprocessing/sparse/sparse_projection.h"

#include <cmath>
#include <numeric>

#include "preprocessing/metric_transform.h"
#include "runtime/limits.h"
#include "runtime/typed_array.h"

namespace pgc {
namespace {

// A full row is multiplied without its indices, which is several times faster.
SparseMatrix fill_dense_rows(const SparseMatrix& matrix) {
  SparseMatrix filled{matrix.column_count};
  for_each_index({0, matrix.row_count()}, matrix.estimate_row_cost(32), [&](size_t r) {
    const SparseVector row = matrix.get_row(r);
    if (matrix.column_count > std::max<size_t>(8, 4 * row.size)) return filled.append_row(row);
    uint32_t* indices = filled.indices.append_uninitialized(matrix.column_count);
    float* values = filled.values.append_uninitialized(matrix.column_count);
    std::iota(indices, indices + matrix.column_count, 0);
    std::fill_n(values, matrix.column_count, 0.0F);
    for (size_t e = 0; e < row.size; ++e) values[row.indices[e]] = row.values[e];
    filled.finish_row();
  });
  return filled;
}

SparseMatrix load_basis(JsonView saved, size_t term_count, size_t column_count) {
  SparseMatrix basis{column_count};
  const Buffer<int32_t> lengths = decode_typed_array<int32_t>(saved["lengths"], term_count);
  for_each_index({0, term_count}, 8, [&](size_t term) {
    if (lengths[term] < 0) saved["lengths"].throw_invalid("nonnegative");
    basis.offsets.push_back(basis.offsets.back() + lengths[term]);
  });
  const size_t entry_count = basis.offsets.back();
  basis.indices =
      decode_typed_array<int32_t>(saved["indices"], entry_count).reinterpret<uint32_t>(entry_count);
  basis.values = decode_typed_array<float>(saved["values"], entry_count);
  for_each_index({0, term_count}, basis.estimate_row_cost(8), [&](size_t term) {
    const SparseVector row = basis.get_row(term);
    for (size_t e = 0; e < row.size; ++e) {
      if (row.indices[e] >= column_count || (e > 0 && row.indices[e] <= row.indices[e - 1]))
        saved["indices"].throw_invalid("ascending column indices");
      if (!std::isfinite(row.values[e])) saved["values"].throw_invalid("finite");
    }
  });
  return basis;
}

}  // namespace

double compute_sparse_distance(double dot_product, double squared_norm, double other_squared_norm,
                               bool is_normalized) {
  if (!is_normalized) return std::sqrt(std::max(0.0, squared_norm + other_squared_norm - 2 * dot_product));
  if (dot_product == 0) return 1;
  return std::fmax(0.0, 1 - std::fmax(-1.0, dot_product / std::sqrt(squared_norm * other_squared_norm)));
}

SparseProjection SparseProjection::make_components(SparseMatrix loadings, Buffer<double> mean_scores,
                                                   bool is_normalized) {
  SparseProjection projection;
  projection.is_normalized_ = is_normalized;
  projection.basis_ = std::move(loadings);
  projection.constants_ = std::move(mean_scores);
  return projection;
}

SparseProjection SparseProjection::make_prototypes(const SparseMatrix& prototypes,
                                                   Buffer<int32_t> row_components, bool is_normalized) {
  SparseProjection projection;
  projection.kind_ = row_components.empty() ? ProjectionKind::centers : ProjectionKind::neighbors;
  projection.is_normalized_ = is_normalized;
  projection.basis_ = fill_dense_rows(prototypes.transpose());
  for_each_index({0, prototypes.row_count()}, prototypes.estimate_row_cost(4), [&](size_t row) {
    projection.constants_.push_back(prototypes.get_row(row).compute_squared_norm());
  });
  projection.row_components_ = std::move(row_components);
  return projection;
}

SparseProjection SparseProjection::load(JsonView saved, ProjectionKind kind, size_t term_count,
                                        bool is_normalized) {
  SparseProjection projection;
  projection.kind_ = kind;
  projection.is_normalized_ = is_normalized;
  const size_t column_count = saved["constants"].count_items(1, limits::kMaxRows);
  projection.constants_.resize(column_count);
  saved["constants"].read_numbers(projection.constants_,
                                  kind == ProjectionKind::components ? -limits::kMaxMagnitude : 0,
                                  limits::kMaxMagnitude);
  projection.basis_ = load_basis(saved, term_count, column_count);
  if (kind != ProjectionKind::neighbors) return projection;
  const int64_t row_count = saved["row_count"].get_integer(1, static_cast<int64_t>(column_count));
  projection.row_components_ = decode_typed_array<int32_t>(saved["row_components"], row_count);
  for_each_index({0, projection.row_components_.size()}, 2, [&](size_t row) {
    const int32_t component = projection.row_components_[row];
    if (component < -1 || component >= static_cast<int64_t>(column_count) - row_count)
      saved["row_components"].throw_invalid("indices of the centers, or -1");
  });
  return projection;
}

Json SparseProjection::save() const {
  Buffer<int32_t> lengths(basis_.row_count());
  for_each_index({0, lengths.size()}, 4,
                 [&](size_t term) { lengths[term] = static_cast<int32_t>(basis_.get_row(term).size); });
  Json saved = Json::make_object();
  saved.set("constants", constants_)
      .set("lengths", encode_typed_array(lengths))
      .set("indices", encode_typed_array(Buffer(basis_.indices).reinterpret<int32_t>(basis_.entry_count())))
      .set("values", encode_typed_array(basis_.values));
  if (kind_ == ProjectionKind::neighbors)
    saved.set("row_count", row_components_.size()).set("row_components", encode_typed_array(row_components_));
  return saved;
}

void SparseProjection::project_point(SparseVector point, double unseen_squared_norm, Buffer<double>& scratch,
                                     double* coordinates) const {
  scratch.assign(basis_.column_count, 0);
  accumulate_sparse_product(point, basis_, scratch.data());
  if (kind_ == ProjectionKind::components) {
    for (size_t j = 0; j < scratch.size(); ++j) coordinates[j] = scratch[j] - constants_[j];
    if (is_normalized_) normalize_vector(coordinates, scratch.size());
    return;
  }
  const double squared_norm = point.compute_squared_norm() + unseen_squared_norm;
  for_each_index({0, scratch.size()}, 32, [&](size_t j) {
    scratch[j] = compute_sparse_distance(scratch[j], squared_norm, constants_[j], is_normalized_);
  });
  const size_t center_count = scratch.size() - row_components_.size();
  std::copy_n(scratch.data(), center_count, coordinates);
  if (kind_ == ProjectionKind::centers) return;
  const std::span row_distances = std::span(scratch).subspan(center_count);
  coordinates[center_count] =
      row_components_[std::ranges::min_element(row_distances) - row_distances.begin()];
}

}  // namespace pgc
