// The true neighbors of a sample of the points, by which a search measures its recall and selects its effort.
#pragma once

#include "neighbors/graph/cell_index.h"

namespace pgc::ivf {

class RecallSample {
 public:
  // `neighbor_count` is less than the number of points.
  RecallSample(const CellIndex& index, size_t neighbor_count, IndexRange points);
  // The sample is the first points of the index.
  RecallSample(const CellIndex& index, size_t neighbor_count);

  // The first queries of `lists` are the points of the sample.
  double compute_miss_rate(const CandidateLists& lists) const;
  // Calls visit(query, point, code of the query's last true neighbor) for the true neighbors of the sample.
  void for_each_true_pair(const std::function<void(uint32_t, uint32_t, DistanceCode)>& visit) const;

  // Calls search(probe count), with counts that increase from `probe_count`, until the recall is sufficient
  // or the count is maximal. It returns lists whose first queries are the first points of the sample. Returns
  // the last count.
  size_t increase_probes(size_t probe_count,
                         const std::function<const CandidateLists&(size_t)>& search) const;
  // The number of other cells that each point must probe, if a pair is found when either point probes the
  // cell of the other. With tied distances it is an underestimate.
  size_t predict_graph_probe_count() const;
  // The probe count at which CellIndex::find_candidates has sufficient recall.
  size_t select_probe_count() const;

 private:
  const CellIndex& index_;
  size_t neighbor_count_;
  size_t first_point_;
  QuerySet queries_;
  // Includes each point itself.
  CandidateLists true_neighbors_;
};

}  // namespace pgc::ivf
