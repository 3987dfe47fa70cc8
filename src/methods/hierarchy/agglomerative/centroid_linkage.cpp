// Ward (1963), centroid and median (Gower, 1967) linkage, selected by `linkage`. A cluster is represented by
// its centroid and weight, so no distance matrix is stored.
#include <cmath>
#include <optional>

#include "methods/hierarchy/agglomerative/centroid_kd_tree.h"
#include "methods/hierarchy/agglomerative/generic_linkage.h"
#include "methods/hierarchy/agglomerative/linkage.h"
#include "neighbors/kd_tree/point_order.h"
#include "runtime/memory_budget.h"
#include "runtime/parallel.h"

namespace pgc::hierarchy {
namespace {

using kd::kLeafSize;

class CentroidLinkage {
 public:
  CentroidLinkage(const Points& points, Linkage linkage, MergeTree& tree)
      : space_(points.space),
        point_count_(points.size()),
        linkage_(linkage),
        tree_(tree),
        slots_(point_count_),
        nearest_(point_count_, {}) {
    parallel_for(point_count_, 4,
                 [&](size_t i) { slots_[i] = {static_cast<uint32_t>(i), points.weights[i]}; });
    Buffer<uint32_t> identity(point_count_);
    parallel_for(point_count_, 1, [&](size_t i) { identity[i] = i; });
    if (!space_.categories.empty()) frequencies_.emplace(points);
    build_kd_tree(points.coords, identity);
  }

  size_t active_count() const { return point_count_ - tree_.merges.size(); }

  // Ward's linkage is reducible: a merge never decreases the distance to another cluster. All reciprocal
  // nearest neighbors can therefore merge in one round, and neighbors that did not merge remain valid
  // (Sumengen et al., 2021, arXiv 2106.04727).
  void merge_reciprocal_pairs() {
    if (requires_rebuild()) rebuild_kd_tree();
    find_missing_neighbors();
    for_each_reciprocal_pair(
        nearest_, 16 * kd_tree_.get_dims(),
        [&](size_t a, size_t b, double dissimilarity) { merge_slots(a, b, dissimilarity); });
    const auto first_new_node =
        static_cast<uint32_t>(std::exchange(previous_node_count_, point_count_ + tree_.merges.size()));
    parallel_for(slots_.size(), 8, [&](size_t slot) {
      if (nearest_[slot].index != kNoNode && slots_[nearest_[slot].index].node >= first_new_node)
        nearest_[slot] = {};
    });
    kd_tree_.update_all_boxes();
  }

  // The remaining public functions are the interface of run_generic_linkage().

  Buffer<MergeCandidate> find_initial_candidates() {
    find_missing_neighbors();
    Buffer<MergeCandidate> candidates;
    candidates.reserve(active_count());
    node_to_slot_.assign(2 * point_count_, kNoNode);
    for_each_index({0, slots_.size()}, 64, [&](size_t slot) {
      if (slots_[slot].node == kNoNode) return;
      node_to_slot_[slots_[slot].node] = slot;
      const NearestCluster nearest = convert_slot_to_node(nearest_[slot]);
      candidates.push_back({nearest.dissimilarity, slots_[slot].node, nearest.index});
    });
    return candidates;
  }

  bool is_active(uint32_t node) const { return node_to_slot_[node] != kNoNode; }

  NearestCluster find_nearest(uint32_t node) {
    const size_t slot = node_to_slot_[node];
    kd_tree_.find_nearest(slot / kLeafSize, kd::get_lane_bit(slot % kLeafSize),
                          &nearest_[slot / kLeafSize * kLeafSize]);
    check_for_interrupts();
    return convert_slot_to_node(nearest_[slot]);
  }

  void merge(const MergeCandidate& candidate) {
    const size_t target = std::exchange(node_to_slot_[candidate.node], kNoNode);
    const size_t source = std::exchange(node_to_slot_[candidate.neighbor], kNoNode);
    merge_slots(target, source, candidate.dissimilarity);
    node_to_slot_[slots_[target].node] = target;
    kd_tree_.update_ancestor_boxes(target);
    if (source / kLeafSize != target / kLeafSize) kd_tree_.update_ancestor_boxes(source);
    if (!requires_rebuild()) return;
    rebuild_kd_tree();
    parallel_for(slots_.size(), 16, [&](size_t slot) { node_to_slot_[slots_[slot].node] = slot; });
  }

 private:
  struct CentroidSlot {
    uint32_t node;
    double weight;
  };

  NearestCluster convert_slot_to_node(NearestCluster neighbor) const {
    return {neighbor.dissimilarity, neighbor.index != kNoNode ? slots_[neighbor.index].node : kNoNode};
  }

  // Rebuilds when 3/8 of the slots are active in low dimensions, where a search costs less than a rebuild,
  // and at 6/8 in high dimensions, where it costs far more.
  bool requires_rebuild() const {
    return 8 * active_count() <= (kd_tree_.get_dims() <= 4 ? 3 : 6) * slots_.size();
  }

  // Row i of `centroids` belongs to slot source_slots[i].
  void build_kd_tree(const Matrix& centroids, std::span<const uint32_t> source_slots) {
    const Buffer<uint32_t> order = kd::compute_kd_order(centroids, space_);
    Buffer<uint32_t> old_slots(order.size());
    Buffer<uint32_t> new_slots(slots_.size(), kNoNode);
    parallel_for(order.size(), 16, [&](size_t slot) {
      old_slots[slot] = source_slots[order[slot]];
      new_slots[old_slots[slot]] = slot;
    });
    Buffer<CentroidSlot> slots(order.size());
    Buffer<NearestCluster> nearest(order.size());
    Buffer<double> inverse_weights(order.size());
    parallel_for(order.size(), 64, [&](size_t slot) {
      slots[slot] = slots_[old_slots[slot]];
      nearest[slot] = nearest_[old_slots[slot]];
      if (nearest[slot].index != kNoNode) nearest[slot].index = new_slots[nearest[slot].index];
      inverse_weights[slot] = get_inverse_weight(linkage_, slots[slot].weight);
    });
    slots_ = std::move(slots);
    nearest_ = std::move(nearest);
    if (frequencies_) frequencies_->renumber_clusters(old_slots);
    kd_tree_ = CentroidKdTree(centroids, space_.numeric_dims, order, inverse_weights,
                              frequencies_ ? &*frequencies_ : nullptr);
  }

  void rebuild_kd_tree() {
    Buffer<uint32_t> source_slots;
    for_each_index({0, slots_.size()}, 8, [&](size_t slot) {
      if (slots_[slot].node != kNoNode) source_slots.push_back(slot);
    });
    Matrix centroids(source_slots.size(), space_.dims());
    parallel_for(source_slots.size(), 2 * kd_tree_.get_dims(),
                 [&](size_t i) { kd_tree_.copy_centroid(source_slots[i], centroids[i]); });
    kd_tree_ = {};
    build_kd_tree(centroids, source_slots);
  }

  void find_missing_neighbors() {
    // A search costs at most a linear scan. In low dimensions it costs far less, independent of the slot
    // count.
    const size_t cost =
        kLeafSize * (256 + std::min<size_t>(kd_tree_.get_dims() * kd_tree_.get_dims(), slots_.size()) * 64);
    parallel_for(kd_tree_.leaf_count(), cost, [&](size_t leaf) {
      kd::LaneMask active_queries = 0;
      for (size_t slot = leaf * kLeafSize; slot < std::min(slots_.size(), (leaf + 1) * kLeafSize); ++slot)
        active_queries |= kd::LaneMask{slots_[slot].node != kNoNode && nearest_[slot].index == kNoNode}
                          << (slot % kLeafSize);
      if (active_queries != 0) kd_tree_.find_nearest(leaf, active_queries, &nearest_[leaf * kLeafSize]);
    });
  }

  void merge_slots(size_t target, size_t source, double dissimilarity) {
    CentroidSlot& left = slots_[target];
    CentroidSlot& right = slots_[source];
    const double weight = left.weight + right.weight;
    kd_tree_.merge(target, source, get_merge_coefficient(linkage_, right.weight, left.weight),
                   get_inverse_weight(linkage_, weight));
    const auto node = static_cast<uint32_t>(point_count_ + tree_.merges.size());
    tree_.merges.push_back({left.node, right.node, std::sqrt(dissimilarity)});
    left = {node, weight};
    right.node = kNoNode;
  }

  const MetricSpace& space_;
  size_t point_count_;
  Linkage linkage_;
  MergeTree& tree_;
  size_t previous_node_count_ = point_count_;
  CentroidKdTree kd_tree_;
  // These three are indexed by slot.
  std::optional<LevelFrequencies> frequencies_;
  Buffer<CentroidSlot> slots_;
  Buffer<NearestCluster> nearest_;
  Buffer<uint32_t> node_to_slot_;
};

}  // namespace

// The alternative, run_lance_williams(), takes quadratic time but less memory with categorical features.
bool can_search_centroids(const Points& points) {
  const MetricSpace& space = points.space;
  if (space.get_norm() != Norm::euclidean) return false;
  if (space.categories.empty()) return true;
  return LevelBuckets::is_effective(space) &&
         estimate_centroid_linkage_bytes(points) <= budget::get_statement_limit() / 2;
}

size_t estimate_centroid_linkage_bytes(const Points& points) {
  const size_t dims = points.space.numeric_dims + LevelBuckets::count_buckets(points.space);
  return CentroidKdTree::estimate_bytes(points.size(), dims) + LevelFrequencies::estimate_bytes(points) +
         points.size() * (points.dims() * sizeof(double) + 108);
}

MergeTree run_centroid_linkage(const Points& points, Linkage linkage) {
  ProgressPhase phase("merging clusters");
  MergeTree tree;
  tree.merges.reserve(points.size() - 1);
  {
    CentroidLinkage clusters(points, linkage, tree);
    // A round visits every cluster, so rounds continue only while they remove more than 1/256 of the
    // clusters. On a chain of points a round merges only one pair.
    for (bool is_productive = linkage == Linkage::ward; is_productive && clusters.active_count() > 1;) {
      const size_t previous_count = clusters.active_count();
      clusters.merge_reciprocal_pairs();
      is_productive = 256 * (previous_count - clusters.active_count()) > previous_count;
      phase.set_progress(static_cast<double>(tree.merges.size()) / static_cast<double>(points.size()));
    }
    if (clusters.active_count() > 1)
      run_generic_linkage(clusters, clusters.find_initial_candidates(), tree, points.size(), phase);
  }
  if (linkage == Linkage::ward) tree.sort_by_height();
  return tree;
}

}  // namespace pgc::hierarchy
