#include "neighbors/graph/recall_sample.h"

#include <cmath>
#include <optional>

namespace pgc::ivf {
namespace {

constexpr size_t kRecallSampleSize = 256;
// With the sampling error, this keeps the recall above 0.95.
constexpr double kMaxMissRate = 0.03;

}  // namespace

RecallSample::RecallSample(const CellIndex& index, size_t neighbor_count)
    : RecallSample(index, neighbor_count, {0, std::min(kRecallSampleSize, index.get_points().size())}) {}

RecallSample::RecallSample(const CellIndex& index, size_t neighbor_count, IndexRange points)
    : index_(index),
      neighbor_count_(neighbor_count),
      first_point_(points.begin),
      queries_(index.make_queries(PointSource::from_range(index.get_points().points, points))),
      true_neighbors_(index.find_candidates(queries_, neighbor_count + 1, index.get_cell_count())) {}

// A candidate that ties with the last true neighbor is as good. Points with inaccurate codes are not counted,
// since more probes would not help them.
double RecallSample::compute_miss_rate(const CandidateLists& lists) const {
  size_t miss_count = 0;
  size_t query_count = 0;
  for_each_index({0, queries_.size()}, 4 * lists.get_length(), [&](size_t query) {
    const DistanceCode threshold = true_neighbors_.get_threshold(query);
    if (!index_.is_code_accurate(queries_, query, threshold)) return;
    size_t hit_count = 0;
    for (size_t rank = 0; rank < lists.get_length(); ++rank) {
      const CandidateLists::Candidate candidate = lists.get_candidate(query, rank);
      hit_count += candidate.point != first_point_ + query && candidate.code <= threshold;
    }
    miss_count += neighbor_count_ - std::min(hit_count, neighbor_count_);
    ++query_count;
  });
  return static_cast<double>(miss_count) /
         static_cast<double>(std::max<size_t>(1, query_count * neighbor_count_));
}

size_t RecallSample::increase_probes(size_t probe_count,
                                     const std::function<const CandidateLists&(size_t)>& search) const {
  const size_t max_probe_count = index_.get_max_probe_count();
  probe_count = std::min(probe_count, max_probe_count);
  // The miss rate is modeled as a power of the probe count, whose exponent is fitted to the last two rounds.
  double previous_count = 0;
  double previous_rate = 0;
  for (;;) {
    const double miss_rate = compute_miss_rate(search(probe_count));
    if (miss_rate <= kMaxMissRate || probe_count == max_probe_count) return probe_count;
    const auto count = static_cast<double>(probe_count);
    const double exponent =
        previous_count == 0 ? 1.5 : std::log(previous_rate / miss_rate) / std::log(count / previous_count);
    const double factor = std::pow(miss_rate / (0.9 * kMaxMissRate), 1 / std::max(1.25 * exponent, 0.5));
    previous_count = count;
    previous_rate = miss_rate;
    probe_count =
        std::min(max_probe_count, static_cast<size_t>(std::ceil(count * std::clamp(factor, 1.2, 4.0))));
  }
}

void RecallSample::for_each_true_pair(
    const std::function<void(uint32_t, uint32_t, DistanceCode)>& visit) const {
  for_each_index({0, queries_.size()}, 512 * neighbor_count_, [&](size_t query) {
    const DistanceCode threshold = true_neighbors_.get_threshold(query);
    if (!index_.is_code_accurate(queries_, query, threshold)) return;
    for (size_t rank = 0; rank <= neighbor_count_; ++rank) {
      const auto [point, code] = true_neighbors_.get_candidate(query, rank);
      if (code == threshold && rank < neighbor_count_) break;
      if (point != first_point_ + query) visit(first_point_ + query, point, threshold);
    }
  });
}

size_t RecallSample::predict_graph_probe_count() const {
  // Elements 2 * i and 2 * i + 1 are a true pair.
  Buffer<uint32_t> points;
  for_each_true_pair([&](uint32_t query, uint32_t point, DistanceCode /*threshold*/) {
    points.append(std::array{query, point});
  });
  if (points.empty()) return 1;
  Buffer<uint32_t> ranks;
  const auto rank_other_cell = [&](uint32_t point, std::span<DistanceCode> codes,
                                   Buffer<uint32_t>& /*cells*/) {
    const size_t own_cell = index_.find_cell(point);
    const size_t other_cell = index_.find_cell(points[ranks.size() ^ 1]);
    codes[own_cell] = kPaddingCode;
    ranks.push_back(own_cell == other_cell
                        ? 0
                        : std::ranges::count_if(codes, [bound = codes[other_cell]](DistanceCode code) {
                            return code <= bound;
                          }));
  };
  index_.probe_cells(index_.get_points(), points, rank_other_cell, {});
  Buffer<uint64_t> pair_ranks(ranks.size() / 2);
  for_each_index({0, pair_ranks.size()}, 2,
                 [&](size_t i) { pair_ranks[i] = std::min(ranks[2 * i], ranks[2 * i + 1]); });
  sort_keys(pair_ranks);
  return std::max<size_t>(
      1, pair_ranks[static_cast<size_t>((1 - kMaxMissRate) * static_cast<double>(pair_ranks.size()))]);
}

size_t RecallSample::select_probe_count() const {
  std::optional<CandidateLists> lists;
  return increase_probes(2, [&](size_t probe_count) -> const CandidateLists& {
    return lists.emplace(index_.find_candidates(queries_, neighbor_count_ + 1, probe_count));
  });
}

}  // namespace pgc::ivf
