#include "neighbors/graph/fast_scan_search.h"

#include <numeric>
#include <vector>

#include "neighbors/graph/fast_scan_index.h"
#include "neighbors/graph/recall_sample.h"
#include "runtime/parallel.h"

namespace pgc::ivf {
namespace {

// The miss rate of a sample of this size has a standard error of about 0.0025.
constexpr size_t kCalibrationSampleSize = 768;
constexpr double kMaxCalibratedMissRate = 0.044;

bool supports_fast_scan(size_t point_count, const MetricSpace& space) {
  // Fewer points do not repay the calibration.
  constexpr size_t kMinPointCount = 40'000;
  // The rounding errors of more tables exceed those of the quantizer.
  constexpr size_t kMaxDims = 384;
  return EuclideanEmbedding::preserves_distances(space) && point_count >= kMinPointCount &&
         space.dims() <= kMaxDims;
}

// In many dimensions the centroid of a small cell is mostly noise, and a query scans only the inner shells.
FastScanIndex build_fast_scan_index(const CellIndex& index) {
  const QuantizedVectors& vectors = index.get_points().vectors;
  const size_t cell_size = 48 * vectors.dims();
  if (cell_size * index.get_cell_count() <= 2 * vectors.size()) return {vectors, index.get_cells()};
  return {vectors, partition_into_cells(vectors, cell_size,
                                        {.sample_size_per_cell = cell_size / 4,
                                         .iteration_count = 14,
                                         .starts_from_random_partition = true})};
}

// A neighbor that a point missed may have found that point. All such edges are collected before any is
// inserted, so that the result does not depend on the timing of threads.
void insert_reverse_edges(size_t point_count, CandidateLists& lists) {
  struct ReverseEdge {
    uint32_t query;
    CandidateLists::Candidate candidate;
  };
  const size_t point_cost = 128 * lists.get_length();
  const ChunkPartition chunks(point_count, point_cost);
  std::vector<Buffer<ReverseEdge>> edges(chunks.size());
  run_parallel_tasks(chunks.size(), [&](size_t chunk) {
    Buffer<CandidateLists::Candidate> near_candidates(lists.get_length());
    for_each_index(chunks[chunk], point_cost, [&](size_t point) {
      size_t count = 0;
      for (size_t rank = 0; rank < lists.get_length(); ++rank) {
        const CandidateLists::Candidate candidate = lists.get_candidate(point, rank);
        if (candidate.code == kMaxCode || candidate.code > lists.get_threshold(candidate.point)) continue;
        lists.prefetch_at(lists.get_position(candidate.point));
        near_candidates[count++] = candidate;
      }
      for (const auto [query, code] : std::span(near_candidates.data(), count)) {
        if (!lists.find_code(query, point))
          edges[chunk].push_back({query, {static_cast<uint32_t>(point), code}});
      }
    });
  });
  run_parallel_tasks(chunks.size(), [&](size_t chunk) {
    for_each_index({0, edges[chunk].size()}, 512, [&](size_t i) {
      const auto [query, candidate] = edges[chunk][i];
      lists.insert_at(lists.get_position(query), candidate.point, candidate.code);
    });
  });
}

class CosineCalibration {
 public:
  // The means are per query.
  struct Trial {
    float max_cosine;
    double miss_rate;
    double estimate_count;
    double distance_count;
  };

  CosineCalibration(const CellIndex& cells, const FastScanIndex& index, size_t neighbor_count)
      : index_(index),
        neighbor_count_(neighbor_count),
        // k-means was trained on the first and the last points, so their recall would be too high.
        points_{cells.get_points().size() / 2, cells.get_points().size() / 2 + kCalibrationSampleSize},
        sample_(cells, neighbor_count, points_) {
    sample_.for_each_true_pair([&](uint32_t query, uint32_t point, DistanceCode threshold) {
      required_cosines_.push_back(index.compute_required_cosine(query, point, threshold));
    });
    sort_by(required_cosines_, 8, std::greater());
  }

  // The cheapest trial with sufficient recall.
  std::optional<Trial> find_sufficient_trial() const {
    constexpr size_t kMaxTrialCount = 6;
    constexpr double kTolerance = 0.003;
    if (required_cosines_.empty()) return std::nullopt;
    std::optional<Trial> best;
    // The fraction of the true pairs that the angle would exclude if each query knew its final radius.
    double excluded_fraction = 1.5 * kMaxCalibratedMissRate;
    for (size_t i = 0; i < kMaxTrialCount; ++i) {
      const auto rank =
          static_cast<size_t>(excluded_fraction * static_cast<double>(required_cosines_.size() - 1));
      const Trial trial = run_trial(required_cosines_[rank]);
      // A wider angle does not recover what the quantizer loses.
      if (!best && trial.miss_rate > excluded_fraction + kMaxCalibratedMissRate) break;
      const double slack = kMaxCalibratedMissRate - trial.miss_rate;
      if (slack >= 0 && (!best || trial.max_cosine < best->max_cosine)) best = trial;
      if (slack >= 0 && slack <= kTolerance) break;
      excluded_fraction *=
          (kMaxCalibratedMissRate - kTolerance / 2) / std::max(trial.miss_rate, kMaxCalibratedMissRate / 2);
      excluded_fraction = std::min(excluded_fraction, 0.5);
    }
    return best;
  }

  // The largest cosine up to that of `trial` with at most about `max_estimate_count` estimates per query.
  float limit_cosine(const Trial& trial, double max_estimate_count) const {
    constexpr size_t kBisectionCount = 7;
    if (trial.estimate_count <= max_estimate_count) return trial.max_cosine;
    float low = 0;
    float high = trial.max_cosine;
    for (size_t i = 0; i < kBisectionCount; ++i) {
      const float middle = (low + high) / 2;
      (is_within_limit(middle, max_estimate_count) ? low : high) = middle;
    }
    return low;
  }

 private:
  FastScanIndex::ComparisonCounts search_sample(float max_cosine, CandidateLists& lists) const {
    Buffer<uint32_t> points(points_.size());
    std::ranges::iota(points, points_.begin);
    return index_.search_sample(points, max_cosine, lists);
  }

  bool is_within_limit(float max_cosine, double max_estimate_count) const {
    CandidateLists lists(points_.size(), neighbor_count_);
    return static_cast<double>(search_sample(max_cosine, lists).estimate_count) <=
           max_estimate_count * kCalibrationSampleSize;
  }

  // Adds the true neighbors that insert_reverse_edges would.
  void insert_reverse_sample_edges(float max_cosine, CandidateLists& lists) const {
    Buffer<uint32_t> queries;
    Buffer<uint32_t> missed_points;
    sample_.for_each_true_pair([&](uint32_t query, uint32_t point, DistanceCode /*threshold*/) {
      if (lists.find_code(query - points_.begin, point)) return;
      queries.push_back(query);
      missed_points.push_back(point);
    });
    CandidateLists reverse_lists(missed_points.size(), neighbor_count_);
    index_.search_sample(missed_points, max_cosine, reverse_lists);
    for (size_t i = 0; i < queries.size(); ++i) {
      if (const auto code = reverse_lists.find_code(i, queries[i]))
        lists.insert_at(queries[i] - points_.begin, missed_points[i], *code);
    }
  }

  Trial run_trial(float max_cosine) const {
    CandidateLists lists(points_.size(), neighbor_count_);
    const auto [estimate_count, distance_count] = search_sample(max_cosine, lists);
    insert_reverse_sample_edges(max_cosine, lists);
    return {max_cosine, sample_.compute_miss_rate(lists),
            static_cast<double>(estimate_count) / kCalibrationSampleSize,
            static_cast<double>(distance_count) / kCalibrationSampleSize};
  }

  const FastScanIndex& index_;
  size_t neighbor_count_;
  IndexRange points_;
  RecallSample sample_;
  // Of the true pairs, in descending order.
  Buffer<float> required_cosines_;
};

}  // namespace

std::optional<CandidateLists> find_candidates_by_fast_scan(const CellIndex& index, size_t neighbor_count,
                                                           size_t probe_count) {
  // The calibration costs about a fifth of this many distances per point.
  constexpr double kMinProbedCount = 8192;
  // The cost of an insertion and of the calibration grows with the length of a list.
  constexpr size_t kMaxNeighborCount = 64;
  const size_t point_count = index.get_points().size();
  const double probed_count = static_cast<double>(probe_count + 1) * index.compute_probed_cell_size();
  if (!supports_fast_scan(point_count, index.get_space()) || neighbor_count > kMaxNeighborCount ||
      probed_count < kMinProbedCount)
    return std::nullopt;
  const FastScanIndex fast_scan = build_fast_scan_index(index);
  const CosineCalibration calibration(index, fast_scan, neighbor_count);
  const auto trial = calibration.find_sufficient_trial();
  if (!trial) return std::nullopt;

  // In nanoseconds per point, as measured with AVX2.
  const auto dims = static_cast<double>(index.get_space().dims());
  const double probe_cost = probed_count * (1.2 + dims / 75);
  const double scan_cost =
      trial->estimate_count * (0.08 + static_cast<double>(fast_scan.get_table_count()) / 130) +
      trial->distance_count * (16 + dims / 24) +
      static_cast<double>(fast_scan.get_cell_count()) * (0.7 + dims / 60);
  if (scan_cost > probe_cost) return std::nullopt;

  // An estimate is so much cheaper than a distance that the limit is higher.
  constexpr double kEstimatesPerDistance = 8;
  CandidateLists lists(point_count, neighbor_count);
  fast_scan.search_all_points(
      calibration.limit_cosine(*trial, kEstimatesPerDistance * index.get_max_distance_count()), lists);
  insert_reverse_edges(point_count, lists);
  return lists;
}

size_t estimate_fast_scan_bytes(size_t point_count, const MetricSpace& space) {
  return supports_fast_scan(point_count, space) ? FastScanIndex::estimate_bytes(point_count, space.dims())
                                                : 0;
}

}  // namespace pgc::ivf
