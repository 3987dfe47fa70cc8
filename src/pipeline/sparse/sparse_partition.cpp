#include "pipeline/sparse/sparse_partition.h"

#include "linalg/block_kernels.h"
#include "pipeline/numbering.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// A smaller gain, relative to the point's weighted squared norm, may be a rounding error of floats.
constexpr double kMinRelativeGain = 1e-6;
// Keeps the weighted coordinates within the range of floats.
constexpr double kMinRelativeWeight = 1e-12;

size_t pad_cluster_count(size_t count) {
  return (count + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
}

}  // namespace

IndexedPoints::IndexedPoints(const SparseDataset& dataset, size_t point_count, size_t cluster_capacity)
    : is_spherical(dataset.weighting.is_normalized()),
      max_cluster_count(cluster_capacity),
      weights(point_count),
      squared_norms(point_count),
      unique_squared_norms(point_count) {
  const SparseMatrix& points = dataset.points;
  const Buffer<uint32_t> counts = points.count_column_entries(point_count);
  // The sums then take at most 8 floats per nonzero.
  const size_t min_frequent_count = std::max<size_t>(2, pad_cluster_count(cluster_capacity) / 8);
  // The column in `frequent`, in `rare` with this flag, or kUnique.
  constexpr uint32_t kRareFlag = uint32_t{1} << 31;
  constexpr uint32_t kUnique = UINT32_MAX;
  Buffer<uint32_t> columns(counts.size());
  size_t frequent_entry_count = 0;
  for_each_index({0, counts.size()}, 8, [&](size_t term) {
    const bool is_frequent = counts[term] >= min_frequent_count;
    frequent_entry_count += is_frequent ? counts[term] : 0;
    columns[term] = is_frequent        ? frequent.column_count++
                    : counts[term] > 1 ? kRareFlag | rare.column_count++
                                       : kUnique;
  });
  frequent.indices.resize(frequent_entry_count);
  frequent.values.resize(frequent_entry_count);
  const double mean_weight = parallel_sum(point_count, 1, [&](size_t i) { return dataset.weights[i]; }) /
                             static_cast<double>(point_count);
  for_each_index({0, point_count}, points.estimate_row_cost(16), [&](size_t i) {
    const SparseVector point = points.get_row(i);
    size_t end = frequent.offsets.back();
    double unique_squared_norm = 0;
    for (size_t e = 0; e < point.size; ++e) {
      const uint32_t column = columns[point.indices[e]];
      if (column < kRareFlag) [[likely]] {
        frequent.indices[end] = column;
        frequent.values[end++] = point.values[e];
      } else if (column == kUnique) {
        unique_squared_norm += double{point.values[e]} * point.values[e];
      } else {
        rare.add_entry(column - kRareFlag, point.values[e]);
      }
    }
    frequent.offsets.push_back(end);
    rare.finish_row();
    weights[i] = std::max(kMinRelativeWeight, dataset.weights[i] / mean_weight);
    squared_norms[i] = is_spherical ? 1 : point.compute_squared_norm();
    unique_squared_norms[i] = unique_squared_norm;
  });
  rare_postings = rare.transpose();
}

SparsePartition::SparsePartition(const IndexedPoints& points)
    : points_(points),
      stride_(pad_cluster_count(points.max_cluster_count)),
      sums_(points.frequent.column_count * stride_, 0.0F),
      labels_(points.size(), -1),
      own_products_(points.size(), 0.0F) {}

double SparsePartition::compute_cluster_score(double squared_norm, double weight) const {
  if (!(squared_norm > 0 && weight > 0)) return 0;
  return points_.is_spherical ? std::sqrt(squared_norm) : squared_norm / weight;
}

void SparsePartition::update_score(ClusterSum& cluster) const {
  cluster.score = compute_cluster_score(cluster.squared_norm, cluster.weight);
  cluster.slope = 0.5 / std::max(cluster.score, 1e-100);
}

double SparsePartition::compute_score() const {
  double score = 0;
  for (const ClusterSum& cluster : clusters_) score += cluster.score;
  return score;
}

size_t SparsePartition::estimate_point_cost() const {
  return points_.frequent.estimate_row_cost(4 + stride_ / 4) + points_.rare.estimate_row_cost(stride_) +
         8 * stride_;
}

void SparsePartition::compute_products(size_t point, float* products) const {
  multiply_sparse_vector(points_.frequent.get_row(point), sums_.data(), stride_,
                         pad_cluster_count(clusters_.size()), products);
  const SparseVector rare = points_.rare.get_row(point);
  for (size_t e = 0; e < rare.size; ++e) {
    const SparseVector postings = points_.rare_postings.get_row(rare.indices[e]);
    for (size_t p = 0; p < postings.size; ++p) {
      const uint32_t other = postings.indices[p];
      if (labels_[other] < 0) continue;
      products[labels_[other]] +=
          rare.values[e] * postings.values[p] * static_cast<float>(points_.weights[other]);
    }
  }
  if (labels_[point] >= 0)
    products[labels_[point]] +=
        static_cast<float>(points_.weights[point] * points_.unique_squared_norms[point]);
}

int32_t SparsePartition::find_best_cluster(size_t point, const float* products) const {
  const double weight = points_.weights[point];
  const double own_term = weight * weight * points_.squared_norms[point];
  const int32_t source = labels_[point];
  int32_t best = std::max(source, 0);
  double best_gain = -INFINITY;
  if (source >= 0) {
    const ClusterSum& cluster = clusters_[source];
    if (cluster.point_count == 1) return source;
    best_gain = cluster.score + kMinRelativeGain * own_term / weight -
                compute_cluster_score(cluster.squared_norm - 2 * weight * products[source] + own_term,
                                      cluster.weight - weight);
  }
  for (int32_t c = 0; c < std::ssize(clusters_); ++c) {
    const ClusterSum& cluster = clusters_[c];
    const double increase = 2 * weight * products[c] + own_term;
    // The square root is concave.
    if (c == source || (points_.is_spherical && increase * cluster.slope <= best_gain)) continue;
    const double gain =
        compute_cluster_score(cluster.squared_norm + increase, cluster.weight + weight) - cluster.score;
    if (gain <= best_gain) continue;
    best = c;
    best_gain = gain;
  }
  return best;
}

void SparsePartition::add_to_sums(size_t point, int32_t cluster, double weight) {
  const SparseVector row = points_.frequent.get_row(point);
  float* const column = sums_.data() + cluster;
  for (size_t e = 0; e < row.size; ++e)
    column[row.indices[e] * stride_] += static_cast<float>(weight) * row.values[e];
}

void SparsePartition::move_point(size_t point, int32_t target, const float* products) {
  const auto update_cluster = [&](int32_t c, double weight) {
    ClusterSum& cluster = clusters_[c];
    cluster.squared_norm += weight * (2 * products[c] + weight * points_.squared_norms[point]);
    cluster.weight += weight;
    cluster.point_count += weight > 0 ? 1 : -1;
    update_score(cluster);
    add_to_sums(point, c, weight);
  };
  if (labels_[point] >= 0) update_cluster(labels_[point], -points_.weights[point]);
  update_cluster(target, points_.weights[point]);
  labels_[point] = target;
}

bool SparsePartition::improve_point(size_t point, float* products) {
  compute_products(point, products);
  const int32_t target = find_best_cluster(point, products);
  own_products_[point] = products[target];
  if (target == labels_[point]) return false;
  move_point(point, target, products);
  return true;
}

size_t SparsePartition::run_pass(size_t first_point) {
  Buffer<float> products(stride_);
  size_t move_count = 0;
  for (const IndexRange range : {IndexRange{first_point, points_.size()}, IndexRange{0, first_point}}) {
    check_for_interrupts();
    for_each_index(range, estimate_point_cost(),
                   [&](size_t i) { move_count += improve_point(i, products.data()) ? 1 : 0; });
  }
  return move_count;
}

size_t SparsePartition::run_parallel_pass() {
  constexpr size_t kBatchSize = 8192;
  Buffer<bool> is_candidate(kBatchSize);
  Buffer<float> products(stride_);
  size_t move_count = 0;
  for (size_t begin = 0; begin < points_.size(); begin += kBatchSize) {
    const size_t count = std::min(kBatchSize, points_.size() - begin);
    parallel_for_blocks(count, estimate_point_cost(), [&](IndexRange block) {
      Buffer<float> block_products(stride_);
      for (size_t i = block.begin; i < block.end; ++i) {
        compute_products(begin + i, block_products.data());
        is_candidate[i] = find_best_cluster(begin + i, block_products.data()) != labels_[begin + i];
      }
    });
    for_each_index({0, count}, estimate_point_cost(), [&](size_t i) {
      if (is_candidate[i] && improve_point(begin + i, products.data())) ++move_count;
    });
    check_for_interrupts();
  }
  return move_count;
}

// Leaves the squared norms 0.
void SparsePartition::rebuild_sums(size_t cluster_count) {
  sums_.assign(sums_.size(), 0);
  clusters_.assign(cluster_count, {});
  for_each_index({0, points_.size()}, points_.frequent.estimate_row_cost(16), [&](size_t i) {
    if (labels_[i] < 0) return;
    clusters_[labels_[i]].weight += points_.weights[i];
    ++clusters_[labels_[i]].point_count;
    add_to_sums(i, labels_[i], points_.weights[i]);
  });
}

void SparsePartition::set_labels(std::span<const int32_t> labels) {
  labels_ = Buffer<int32_t>(labels);
  rebuild_sums(compact_labels(labels_));
  const Buffer<double> squared_norms = parallel_sums(
      points_.size(), estimate_point_cost(), clusters_.size(), [&](IndexRange block, double* sums) {
        Buffer<float> products(stride_);
        for (size_t i = block.begin; i < block.end; ++i) {
          if (labels_[i] < 0) continue;
          compute_products(i, products.data());
          own_products_[i] = products[labels_[i]];
          sums[labels_[i]] += points_.weights[i] * own_products_[i];
        }
      });
  for (size_t c = 0; c < clusters_.size(); ++c) {
    clusters_[c].squared_norm = squared_norms[c];
    update_score(clusters_[c]);
  }
}

void SparsePartition::add_clusters(size_t count, SplitMix64& random) {
  Buffer<double> cumulative_costs(points_.size());
  double total_cost = 0;
  for_each_index({0, points_.size()}, 32, [&](size_t i) {
    double cost = 1;
    if (labels_[i] >= 0) {
      const ClusterSum& cluster = clusters_[labels_[i]];
      cost = points_.is_spherical
                 ? 1 - 2 * own_products_[i] * cluster.slope
                 : points_.squared_norms[i] + (cluster.score - 2 * own_products_[i]) / cluster.weight;
    }
    cumulative_costs[i] = total_cost += points_.weights[i] * std::fmax(cost, 1e-9);
  });
  Buffer<float> products(stride_, 0.0F);
  InterruptPoller poller;
  const size_t target_count = clusters_.size() + count;
  // The first draws are weighted. A scan follows, in case a few points have all the cost.
  for (size_t draw = 0; clusters_.size() < target_count && draw < 4 * count + points_.size(); ++draw) {
    const size_t point = draw >= 4 * count
                             ? draw - 4 * count
                             : std::lower_bound(cumulative_costs.begin(), cumulative_costs.end() - 1,
                                                random.next_uniform() * total_cost) -
                                   cumulative_costs.begin();
    poller.add_cost(estimate_point_cost());
    if (labels_[point] >= 0 && clusters_[labels_[point]].point_count == 1) continue;
    clusters_.push_back({});
    compute_products(point, products.data());
    move_point(point, static_cast<int32_t>(clusters_.size() - 1), products.data());
  }
}

void SparsePartition::merge_clusters(size_t count) {
  const size_t initial_count = clusters_.size();
  if (initial_count <= count) return;
  // The dot products of the clusters' sums.
  Matrix gram(initial_count, initial_count, 0.0);
  Buffer<float> products(stride_);
  for_each_index({0, points_.size()}, estimate_point_cost(), [&](size_t i) {
    compute_products(i, products.data());
    for (size_t c = 0; c < initial_count; ++c) gram[labels_[i]][c] += points_.weights[i] * products[c];
  });
  Buffer<uint32_t> active = make_index_range(initial_count);
  Buffer<uint32_t> representatives = active;
  const auto get_score = [&](uint32_t c) { return compute_cluster_score(gram[c][c], clusters_[c].weight); };
  while (active.size() > count) {
    for (const uint32_t c : active) clusters_[c].score = get_score(c);
    std::tuple<double, uint32_t, uint32_t> best(INFINITY, active[0], active[1]);
    for_each_index({1, active.size()}, 16 * active.size(), [&](size_t index) {
      const uint32_t b = active[index];
      for (const uint32_t a : std::span(active).first(index)) {
        const double merged_score = compute_cluster_score(gram[a][a] + gram[b][b] + 2 * gram[b][a],
                                                          clusters_[a].weight + clusters_[b].weight);
        best = std::min(best, {clusters_[a].score + clusters_[b].score - merged_score, a, b});
      }
    });
    const auto [loss, kept, removed] = best;
    for (const uint32_t c : active) gram[kept][c] += gram[removed][c];
    for (const uint32_t c : active) gram[c][kept] += gram[c][removed];
    clusters_[kept].weight += clusters_[removed].weight;
    std::ranges::replace(representatives, removed, kept);
    active.resize(std::remove(active.begin(), active.end(), removed) - active.begin());
    check_for_interrupts();
  }
  for (uint32_t& c : representatives) c = std::ranges::lower_bound(active, c) - active.begin();
  clusters_.assign(count, {});
  for_each_index({0, labels_.size()}, 8, [&](size_t i) {
    labels_[i] = static_cast<int32_t>(representatives[labels_[i]]);
    clusters_[labels_[i]].weight += points_.weights[i];
    ++clusters_[labels_[i]].point_count;
  });
  // Adding the clusters' sums costs less than summing their points again. No cluster moves to a higher index.
  for_each_index({0, points_.frequent.column_count}, 4 * stride_, [&](size_t term) {
    float* sums = &sums_[term * stride_];
    for (size_t c = 0; c < initial_count; ++c) {
      const float sum = std::exchange(sums[c], 0.0F);
      sums[representatives[c]] += sum;
    }
  });
  for (size_t c = 0; c < count; ++c) {
    clusters_[c].squared_norm = gram[active[c]][active[c]];
    update_score(clusters_[c]);
  }
}

}  // namespace pgc
