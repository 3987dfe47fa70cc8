// UMAP (McInnes, Healy and Melville, 2018): an embedding that preserves the nearest neighbors of each point.
// It ignores the points' weights.
#pragma once

#include <memory>

#include "neighbors/graph/neighbor_graph.h"
#include "preprocessing/reduction/packed_points.h"
#include "runtime/dense_id_map.h"
#include "runtime/lazy.h"

namespace pgc {

class UmapEmbedding {
 public:
  enum class Purpose : uint8_t {
    // A similarity with a heavier tail separates clusters that overlap.
    clustering,
    // The standard similarity for a min_dist of 0.1.
    map
  };

  // `points` is in canonical order and not empty. `dims` is at most kMaxUmapDims.
  UmapEmbedding(const Points& points, size_t dims, Purpose purpose);
  UmapEmbedding(JsonView saved, const MetricSpace& space);
  UmapEmbedding(const UmapEmbedding&) = delete;
  UmapEmbedding& operator=(const UmapEmbedding&) = delete;
  ~UmapEmbedding();
  void save(Json& saved) const;

  // One row per training point.
  const Matrix& get_positions() const { return positions_; }
  // Whether a training point is far from its neighbors, relative to their own neighbors. Its position does
  // not show this.
  bool is_outlier(size_t index) const { return outlier_flags_[index] != 0; }
  // Of the training points. Empty in a loaded object.
  const NeighborGraph& get_neighbor_graph() const { return neighbor_graph_; }

  // Writes a position for each of `count` contiguous points, and returns whether each is an outlier. A
  // point's results do not depend on the others, and for a training point are those of the fit. Thread-safe.
  Buffer<bool> embed_points(const double* points, size_t count, double* positions) const;
  size_t estimate_point_cost() const;

 private:
  struct QueryIndex;

  // Returns the index of the first training point that equals each one.
  Buffer<uint32_t> build_hash_table();

  PackedPoints points_;
  IdHashTable hash_table_;
  Matrix positions_;
  // Indexed by training point. A radius is the distance to the last neighbor.
  Buffer<double> radii_;
  Buffer<int32_t> outlier_flags_;
  NeighborGraph neighbor_graph_;
  Lazy<QueryIndex> query_index_;
};

}  // namespace pgc
