// Brute-force nearest-center search under the Euclidean or Manhattan norm.
//
// A center is one-hot encoded: the numeric coordinates, then one value for each level of each category. Query
// points are never expanded to that form.
#pragma once

#include <cstdint>

#include "distance/one_hot.h"

namespace pgc {

void add_center_from_point(const MetricSpace& space, const double* point, Matrix& centers);
Matrix make_centers_from_points(const MetricSpace& space, const Matrix& points);

// A cost is a reduced distance (see MetricSpace): the squared Euclidean distance or the Manhattan distance.
struct NearestTwo {
  int32_t index;
  double cost;
  double second_cost;  // Infinite if there is only one center.
};

// Defines the nearest center for both fitting and prediction. Ties go to the lowest index.
class CenterIndex {
 public:
  // A block has one column for each of kBlockSize centers: the numeric coordinates, then for each category
  // the cost of an unseen level and of each known level. A point is compared with all centers of a block at
  // once.
  struct CenterBlocks {
    static constexpr size_t kBlockSize = 8;

    const double* get_column(size_t center) const {
      return values.data() + center / kBlockSize * kBlockSize * row_count + center % kBlockSize;
    }
    size_t get_level_row(size_t category, const double* point) const {
      return category_row_offsets[category] + static_cast<int64_t>(point[numeric_dims + category]);
    }

    Buffer<double> values;
    // Empty, or a term that is added to the costs of each center. Padded to whole blocks.
    Buffer<double> prices;
    Buffer<size_t> category_row_offsets;
    size_t center_count = 0;
    size_t row_count = 0;
    size_t numeric_dims = 0;
    bool is_manhattan = false;
  };

  CenterIndex() = default;
  CenterIndex(const Matrix& centers, const MetricSpace& space) { assign(centers, space); }

  void assign(const Matrix& centers, const MetricSpace& space);
  // Adds `prices[c]` to the costs of center c in find_nearest() and compute_costs(), until the next assign().
  // Requires the Euclidean norm.
  void set_prices(std::span<const double> prices);
  NearestTwo find_nearest(const double* point) const;
  // The costs that find_nearest() compares. Requires the Euclidean norm, and that `costs` has
  // MetricSpace::get_padded_count(center count) elements.
  void compute_costs(const double* point, double* costs) const;
  // Without the price. `centers` must be the matrix that was passed to assign().
  double compute_cost(const double* point, size_t center, const Matrix& centers) const;
  // `level` is -1 for an unseen value.
  double get_level_cost(size_t center, size_t category, int64_t level) const {
    return blocks_.get_column(
        center)[(blocks_.category_row_offsets[category] + level) * CenterBlocks::kBlockSize];
  }
  size_t estimate_query_cost() const {
    return 24 + blocks_.center_count * (blocks_.numeric_dims + blocks_.category_row_offsets.size()) / 4;
  }

 private:
  // With missing values in `point`. Centers have none.
  double compute_partial_cost(const double* point, size_t center) const;

  CenterBlocks blocks_;
  // Has no dimensions unless points may have missing values.
  MetricSpace partial_space_;
};

}  // namespace pgc
