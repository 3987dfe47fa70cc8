#include "refresh/decision/extreme_rows.h"

#include <cmath>

#include "model/scoring.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// An extreme row is 3 times as far from its center as any row but the farthest few, and adds 1% to the loss.
constexpr double kMinSquaredDistanceRatio = 9;
constexpr double kMinLossFraction = 0.01;
constexpr double kMaxWeightFraction = 0.1;

// The bits of a positive float sort like its value.
uint32_t to_sort_value(double value) {
  return std::bit_cast<uint32_t>(static_cast<float>(std::fmin(value, std::numeric_limits<float>::max())));
}

}  // namespace

Buffer<uint32_t> find_extreme_rows(const Model& model, const FeatureTable& rows,
                                   std::span<const int32_t> clusters) {
  // A density method labels such rows as noise.
  if (!model.get_spec().get_method().get_capabilities().has_k) return {};
  Buffer<uint64_t> keys(rows.row_count());
  const size_t row_cost =
      model.get_encoding().get_metric_transform().estimate_point_cost(rows.feature_count());
  parallel_for_blocks(rows.row_count(), row_cost, [&](IndexRange block) {
    Scorer scorer(model);
    for (size_t row = block.begin; row < block.end; ++row) {
      const Cluster* cluster = rows.get_weight(row) > 0 ? model.find_cluster(clusters[row]) : nullptr;
      const double* point = cluster != nullptr ? scorer.encode_row(rows, row) : nullptr;
      const double distance =
          point != nullptr ? model.get_state().compute_distance(point, cluster->component) : 0;
      keys[row] = pack_sort_key(to_sort_value(distance * distance), row);
    }
  });
  sort_keys(keys);
  const auto get_loss = [&](size_t rank) { return double{std::bit_cast<float>(get_sort_value(keys[rank]))}; };
  const size_t max_count = std::min(rows.row_count() / 10, std::max<size_t>(4, rows.row_count() / 1000));
  if (max_count == 0) return {};
  const size_t ordinary_count = rows.row_count() - max_count;
  double total_loss = 0;
  for_each_index({0, ordinary_count}, 2, [&](size_t rank) { total_loss += get_loss(rank); });
  const double threshold =
      std::max(kMinSquaredDistanceRatio * get_loss(ordinary_count - 1), kMinLossFraction * total_loss);

  Buffer<uint32_t> extreme_rows;
  double max_weight = 0;
  for_each_index({ordinary_count, keys.size()}, 16, [&](size_t rank) {
    if (get_loss(rank) <= threshold) return;
    extreme_rows.push_back(get_sort_index(keys[rank]));
    max_weight = std::max(max_weight, rows.get_weight(extreme_rows.back()));
  });
  // A heavy row stands for many.
  if (rows.has_weights() &&
      max_weight > kMaxWeightFraction *
                       parallel_sum(rows.row_count(), 1, [&](size_t row) { return rows.get_weight(row); }))
    return {};
  sort_by(extreme_rows, 2, std::less());
  return extreme_rows;
}

}  // namespace pgc
