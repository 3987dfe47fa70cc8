#include "preprocessing/reduction/umap.h"

#include <cmath>
#include <numeric>

#include "distance/euclidean.h"
#include "neighbors/graph/neighbor_index.h"
#include "preprocessing/reduction/principal_components.h"
#include "preprocessing/reduction/umap_layout.h"
#include "runtime/grouped_indices.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/typed_array.h"

namespace pgc {
namespace {

constexpr size_t kNeighborCount = 15;
// A point is an outlier if its median neighbor is this many times as far as the median radius of its
// neighbors.
constexpr double kOutlierRatio = 2;
// The initial positions lie within this distance of the origin.
constexpr double kInitialRadius = 5;

using NeighborValues = std::array<double, kNeighborCount>;

// The neighbors of one point, in ascending order of distance.
class Neighborhood {
 public:
  Neighborhood(const NeighborGraph& graph, size_t index, const MetricSpace& space)
      : neighbors_(graph.get_neighbors(index)) {
    // A cosine distance is a squared length.
    std::ranges::transform(graph.get_reduced_distances(index), distances_.begin(), [&](double distance) {
      return space.get_norm() == Norm::euclidean ? std::sqrt(distance) : space.to_distance(distance);
    });
  }

  std::span<const uint32_t> get_neighbors() const { return neighbors_; }
  double get_radius() const { return distances_[neighbors_.size() - 1]; }
  // Whether the nearest neighbor differs from the point by at most rounding.
  bool has_duplicate() const { return distances_[0] <= 1e-4 * get_radius(); }

  bool is_outlier(std::span<const double> radii) const {
    NeighborValues neighbor_radii{};
    const size_t middle = neighbors_.size() / 2;
    std::ranges::transform(neighbors_, neighbor_radii.begin(), [&](uint32_t i) { return radii[i]; });
    std::nth_element(neighbor_radii.begin(), neighbor_radii.begin() + middle,
                     neighbor_radii.begin() + neighbors_.size());
    return distances_[middle] > kOutlierRatio * neighbor_radii[middle];
  }

  // exp(-(distance - nearest distance) / sigma), with the sigma for which they sum to log2(count + 1).
  NeighborValues compute_memberships() const {
    const size_t count = neighbors_.size();
    NeighborValues memberships;
    memberships.fill(1);
    const double range = get_radius() - distances_[0];
    if (!(range > 0)) return memberships;
    NeighborValues excess{};
    for (size_t e = 0; e < count; ++e) excess[e] = (distances_[e] - distances_[0]) / range;
    // The logarithm of the sum is convex in 1 / sigma, so Newton's method converges from below. Ties with the
    // nearest neighbor can put the target out of reach.
    constexpr double kMaxRate = 64;
    const double target = std::log2(static_cast<double>(count + 1));
    for (double rate = 0; rate < kMaxRate;) {
      double sum = 0;
      double slope = 0;
      for (size_t e = 0; e < count; ++e) {
        sum += memberships[e];
        slope += memberships[e] * excess[e];
      }
      if (sum <= 1.01 * target) break;
      rate = std::min(kMaxRate, rate + std::log(sum / target) * sum / slope);
      for (size_t e = 0; e < count; ++e) memberships[e] = std::exp(static_cast<float>(-rate * excess[e]));
    }
    return memberships;
  }

 private:
  std::span<const uint32_t> neighbors_;
  NeighborValues distances_{};
};

// The fuzzy union of the directed graph and its transpose. Every point has the same number of neighbors.
FuzzyGraph build_fuzzy_graph(const NeighborGraph& graph, const MetricSpace& space) {
  const size_t degree = graph.get_neighbors(0).size();
  Buffer<float> weights(graph.neighbors.size());
  parallel_for(graph.size(), 128 * degree, [&](size_t i) {
    std::copy_n(Neighborhood(graph, i, space).compute_memberships().begin(), degree, &weights[i * degree]);
  });
  Buffer<float> united(weights.size());
  // The vertex that lacks the reverse of each edge, or -1.
  Buffer<int32_t> one_way_heads(weights.size());
  parallel_for(weights.size(), 64, [&](size_t e) {
    const size_t head = graph.neighbors[e];
    const std::span<const uint32_t> candidates = graph.get_neighbors(head);
    const size_t rank = std::ranges::find(candidates, e / degree) - candidates.begin();
    const float reverse = rank < degree ? weights[head * degree + rank] : 0;
    united[e] = weights[e] + reverse - weights[e] * reverse;
    one_way_heads[e] = rank < degree ? -1 : static_cast<int32_t>(head);
  });
  const GroupedIndices incoming(std::span<const int32_t>(one_way_heads), graph.size());
  const size_t edge_count = weights.size() + incoming.get_indices().size();
  FuzzyGraph result{Buffer<size_t>(graph.size() + 1), Buffer<uint32_t>(edge_count),
                    Buffer<float>(edge_count)};
  result.offsets.back() = edge_count;
  parallel_for(graph.size(), 32 * degree, [&](size_t i) {
    size_t output = result.offsets[i] = i * degree + incoming.get_range(i).begin;
    std::copy_n(&graph.neighbors[i * degree], degree, &result.neighbors[output]);
    std::copy_n(&united[i * degree], degree, &result.weights[output]);
    output += degree;
    for (const uint32_t e : incoming.get_members(i)) {
      result.neighbors[output] = e / degree;
      result.weights[output++] = united[e];
    }
  });
  return result;
}

// The principal components of a sample, which preserve the global structure.
Matrix compute_initial_positions(const Points& points, size_t dims) {
  std::optional<Points> imputed;
  if (points.has_missing_values()) {
    const std::span<double> values = imputed.emplace(points).coords.get_values();
    parallel_for(values.size(), 2, [&](size_t i) { values[i] = std::isnan(values[i]) ? 0 : values[i]; });
  }
  const Points& complete = imputed ? *imputed : points;
  constexpr size_t kSampleSize = 1000;
  Points sample(points.space);
  for_each_index({0, std::min(kSampleSize, points.size())}, 8 * points.dims(),
                 [&](size_t i) { sample.add_point(complete[i], 1); });
  const Matrix scores =
      PrincipalComponents(sample, points.space, std::max<size_t>(dims, 8), PrincipalComponents::Accuracy::low)
          .project_points(complete.coords);
  // A quantile, so that an extreme point does not compress the others.
  Buffer<double> magnitudes;
  for (size_t i = 0; i < sample.size(); ++i) magnitudes.push_back(std::abs(scores[i][0]));
  std::ranges::sort(magnitudes);
  const double unit = std::max(magnitudes[magnitudes.size() * 9 / 10], 1e-200);
  Matrix positions(points.size(), dims);
  parallel_for(points.size(), 32 * dims, [&](size_t i) {
    SplitMix64 random(i);
    for (size_t j = 0; j < dims; ++j) {
      const double score = j < scores.column_count() ? std::clamp(scores[i][j] / unit, -2.0, 2.0) : 0;
      positions[i][j] = kInitialRadius * (score + 1e-3 * (random.next_uniform() - 0.5));
    }
  });
  return positions;
}

LayoutOptions get_layout_options(UmapEmbedding::Purpose purpose, size_t point_count) {
  const size_t epoch_count = point_count <= 10'000 ? 240 : 120;
  if (purpose == UmapEmbedding::Purpose::map)
    return {.a = 1.577F, .b = 0.895F, .attraction = 2, .learning_rate = 1, .epoch_count = epoch_count};
  return {.a = 1.933F, .b = 0.5F, .attraction = 3, .learning_rate = 0.6F, .epoch_count = epoch_count};
}

// The minimum of the attraction to the neighbors, by iteratively reweighted least squares from the best of
// their positions. Their mean could lie in the gap between two clusters.
void interpolate_position(const Neighborhood& neighborhood, const Matrix& positions, double* position) {
  constexpr size_t kIterationCount = 4;
  const size_t dims = positions.column_count();
  const std::span<const uint32_t> neighbors = neighborhood.get_neighbors();
  const NeighborValues memberships = neighborhood.compute_memberships();
  NeighborValues weights{};
  const auto compute_weights = [&](const double* candidate) {
    for (size_t e = 0; e < neighbors.size(); ++e)
      weights[e] =
          memberships[e] / (1 + 2 * compute_squared_distance(candidate, positions[neighbors[e]], dims));
    return std::accumulate(weights.begin(), weights.end(), 0.0);
  };
  const uint32_t start =
      std::ranges::max(neighbors, {}, [&](uint32_t i) { return compute_weights(positions[i]); });
  std::copy_n(positions[start], dims, position);
  for (size_t iteration = 0; iteration < kIterationCount; ++iteration) {
    const double total = compute_weights(position);
    std::fill_n(position, dims, 0.0);
    for (size_t e = 0; e < neighbors.size(); ++e) {
      for (size_t j = 0; j < dims; ++j) position[j] += weights[e] / total * positions[neighbors[e]][j];
    }
  }
}

Matrix load_positions(JsonView saved, size_t point_count) {
  const auto dims = static_cast<size_t>(saved["dimensions"].get_integer(1, kMaxUmapDims));
  Matrix positions(decode_typed_array<double>(saved["positions"], point_count * dims), point_count, dims);
  parallel_for(positions.get_values().size(), 2, [&](size_t i) {
    if (!(std::abs(positions.get_values()[i]) <= std::numeric_limits<float>::max()))
      saved["positions"].throw_invalid("numbers in the range of float4");
  });
  return positions;
}

}  // namespace

struct UmapEmbedding::QueryIndex {
  explicit QueryIndex(const PackedPoints& points)
      : coords(points.unpack_points()), index(coords, points.get_space()) {}

  Matrix coords;
  NeighborIndex index;
};

UmapEmbedding::UmapEmbedding(const Points& points, size_t dims, Purpose purpose)
    : points_(points.coords, points.space),
      positions_(points.size(), dims, 0.0),
      radii_(points.size(), 0.0),
      outlier_flags_(points.size(), 0) {
  // Edges and coordinates have 32-bit indices.
  const size_t max_point_count = limits::kMaxRows / std::max(dims, kNeighborCount);
  if (points.size() > max_point_count) {
    throw Error(ErrorCode::limit_exceeded,
                concat("UMAP supports at most ", max_point_count, " rows, but the input has ", points.size()),
                "Fit on a sample, or use reduction 'pca'.");
  }
  const Buffer<uint32_t> first_equal_indices = build_hash_table();
  if (points.size() == 1) return;
  const NeighborGraph& graph = neighbor_graph_ = build_neighbor_graph(points, kNeighborCount);
  parallel_for(points.size(), 256,
               [&](size_t i) { radii_[i] = Neighborhood(graph, i, points.space).get_radius(); });
  parallel_for(points.size(), 1024, [&](size_t i) {
    outlier_flags_[i] = Neighborhood(graph, i, points.space).is_outlier(radii_) ? 1 : 0;
  });
  const FuzzyGraph fuzzy_graph = build_fuzzy_graph(graph, points.space);
  positions_ = compute_initial_positions(points, dims);
  optimize_layout(fuzzy_graph, get_layout_options(purpose, points.size()), positions_);
  // embed_points() cannot distinguish equal points, such as parallel vectors under the cosine metric.
  for_each_index({0, points.size()}, 8 + dims, [&](size_t i) {
    positions_.set_row(i, positions_[first_equal_indices[i]]);
    outlier_flags_[i] = outlier_flags_[first_equal_indices[i]];
  });
}

UmapEmbedding::UmapEmbedding(JsonView saved, const MetricSpace& space)
    : points_(saved["points"], space),
      positions_(load_positions(saved, points_.size())),
      radii_(decode_typed_array<double>(saved["radii"], points_.size())),
      outlier_flags_(decode_typed_array<int32_t>(saved["outliers"], points_.size())) {
  for_each_index({0, radii_.size()}, 2, [&](size_t i) {
    if (!(radii_[i] >= 0)) saved["radii"].throw_invalid("nonnegative numbers");
  });
  build_hash_table();
}

UmapEmbedding::~UmapEmbedding() = default;

void UmapEmbedding::save(Json& saved) const {
  saved.set("dimensions", positions_.column_count());
  saved.set("positions", encode_typed_array(positions_.get_values()));
  saved.set("points", points_.save());
  saved.set("radii", encode_typed_array(radii_)).set("outliers", encode_typed_array(outlier_flags_));
}

Buffer<uint32_t> UmapEmbedding::build_hash_table() {
  Buffer<uint64_t> hashes(points_.size());
  parallel_for(hashes.size(), 8 + 2 * points_.get_space().dims(),
               [&](size_t i) { hashes[i] = hash_bytes(points_.get_bytes(i)); });
  hash_table_.reset_slots(std::bit_ceil(2 * hashes.size()));
  Buffer<uint32_t> first_equal_indices(hashes.size());
  InterruptPoller poller;
  for (uint32_t i = 0; i < hashes.size(); ++i) {
    poller.add_cost(64 + points_.get_space().dims());
    const uint32_t found = hash_table_.find_id(hashes[i], [&](uint32_t other) {
      poller.add_cost(16);
      return hashes[other] == hashes[i] && points_.get_bytes(other) == points_.get_bytes(i);
    });
    if (found == IdHashTable::kAbsent) hash_table_.insert_id(hashes[i], i);
    first_equal_indices[i] = std::min(found, i);
  }
  return first_equal_indices;
}

Buffer<bool> UmapEmbedding::embed_points(const double* points, size_t count, double* positions) const {
  const MetricSpace& space = points_.get_space();
  const size_t dims = positions_.column_count();
  Buffer<bool> are_outliers(count);
  const auto copy_training_point = [&](size_t i, uint32_t training_index) {
    std::ranges::copy(positions_.get_row(training_index), positions + i * dims);
    are_outliers[i] = is_outlier(training_index);
  };
  Buffer<const double*> queries;
  Buffer<int32_t> scratch;
  for_each_index({0, count}, 128 + 4 * space.dims(), [&](size_t i) {
    const double* point = points + i * space.dims();
    const std::string_view bytes = points_.pack_point(point, scratch);
    const uint32_t found = hash_table_.find_id(
        hash_bytes(bytes), [&](uint32_t index) { return points_.get_bytes(index) == bytes; });
    found == IdHashTable::kAbsent ? queries.push_back(point) : copy_training_point(i, found);
  });
  if (queries.empty()) return are_outliers;

  check_for_interrupts();
  const NeighborGraph graph = query_index_.get(points_).index.find_neighbors(queries, kNeighborCount);
  parallel_for(queries.size(), 4096 + 512 * dims, [&](size_t q) {
    const size_t i = static_cast<size_t>(queries[q] - points) / space.dims();
    const Neighborhood neighborhood(graph, q, space);
    if (neighborhood.has_duplicate()) return copy_training_point(i, neighborhood.get_neighbors()[0]);
    interpolate_position(neighborhood, positions_, positions + i * dims);
    are_outliers[i] = neighborhood.is_outlier(radii_);
  });
  return are_outliers;
}

size_t UmapEmbedding::estimate_point_cost() const {
  return 4096 + 512 * positions_.column_count() +
         NeighborIndex::estimate_query_cost(points_.size(), points_.get_space());
}

}  // namespace pgc
