// The SIMD kernels of the soft methods. They operate on a tile: a few hundred rows that stay in cache from
// the first kernel to the last, stored column-major so that a vector holds one feature of several rows.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pgc::soft {

// Vector-aligned columns, `stride` values from one to the next. `row_count` is either 1, with capacity for
// kSingleRowStride values, or a multiple of kRowMultiple. The kernels that sum over rows require the latter.
struct ColumnView {
  double* data;
  size_t stride;
  size_t row_count;
  double* operator[](size_t column) const { return data + column * stride; }
};
inline constexpr size_t kRowMultiple = 32;
// With about a dozen features and clusters, a tile of this size fits in the L1 cache.
inline constexpr size_t kMaxTileRowCount = 128;
inline constexpr size_t kSingleRowStride = 8;

// Upper bound of all costs, so that the difference of two costs is never NaN.
inline constexpr double kMaxCost = 1e300;

// Transposes the first `dims` coordinates of `point_count` points into `out`. Padding rows repeat the last
// point.
void transpose_tile(const double* points, size_t point_stride, size_t point_count, size_t dims,
                    ColumnView out);

// costs = base + |(row - center) * scales|^2, elementwise; `scales` may be null.
void compute_squared_distances(ColumnView tile, size_t dims, const double* center, const double* scales,
                               double base, double* costs);
// costs = base + |whitening * row - shifts|^2, where `whitening` is lower triangular.
void compute_whitened_distances(ColumnView tile, size_t dims, const double* whitening, const double* shifts,
                                double base, double* costs);
// costs += dot(poisson_coefficients, row)
void add_linear_costs(ColumnView tile, size_t dims, const double* poisson_coefficients, double* costs);

// The formula that converts a row's costs to memberships.
struct MembershipRule {
  enum class Kind : uint8_t {
    fuzzy,          // Costs are squared distances.
    possibilistic,  // The same, but each cluster has an eta and is independent of the others.
    exponential,    // Fuzzy, with twice the logarithm of the distances as costs.
    posterior,      // Costs are -2 log(prior * density).
  };
  Kind kind = Kind::fuzzy;
  double fuzziness = 2;
  const double* etas = nullptr;
};

struct ObjectiveSums {
  double objective = 0;
  // Sum of the logarithms of the rows' objective terms; only for MembershipRule::Kind::exponential.
  double log_term_sum = 0;
};

// Columns to which each row's terms of the ObjectiveSums are added, unless they are null.
struct RowObjectives {
  double* objectives = nullptr;
  double* log_terms = nullptr;
};

// Converts each cluster's column of `costs` to a column of `out`, which may alias `costs`. Writes
// memberships, or if `output_weighted`, weighted memberships: each row's weight in the maximization step.
ObjectiveSums compute_memberships(const MembershipRule& rule, ColumnView costs, size_t cluster_count,
                                  const double* weights, bool output_weighted, ColumnView out,
                                  RowObjectives row_objectives = {});
// Writes the cluster with each row's maximum membership; ties go to the lowest index.
void find_argmax(const MembershipRule& rule, ColumnView costs, size_t cluster_count, double* best_clusters);

double sum_values(const double* values, size_t row_count);
double sum_products(const double* a, const double* b, size_t row_count);
// Per column, adds weighted membership * (value - center) to `sums` and, unless `squares` is null, weighted
// membership * (value - center)^2 to `squares`.
void add_moments(ColumnView tile, size_t dims, const double* center, const double* weighted_memberships,
                 double* sums, double* squares);
// Like add_moments, but adds weighted membership * difference_i * difference_j for j <= i to the packed
// row-major `triangle`. Rows whose weighted membership is at most `negligible_weight` may be skipped.
// `scratch` has dims + 1 columns. `tile` has at most kMaxTileRowCount rows.
void add_scatter(ColumnView tile, size_t dims, const double* center, const double* weighted_memberships,
                 double negligible_weight, ColumnView scratch, double* sums, double* triangle);

}  // namespace pgc::soft
