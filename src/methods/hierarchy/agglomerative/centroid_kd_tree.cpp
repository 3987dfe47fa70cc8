#include "methods/hierarchy/agglomerative/centroid_kd_tree.h"

#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/hierarchy/agglomerative/centroid_kd_tree.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::hierarchy::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
using kd::kFanout;
using kd::kLeafSize;
using kd::LaneMask;
using pgc::HWY_NAMESPACE::get_mask_bits;

using Tag = hn::CappedTag<double, kFanout>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The queries of one leaf traverse the tree as a batch, so that each node is loaded once for all of them.
// Lower bounds use the same order of operations as dissimilarities, so rounding never makes a bound exceed a
// dissimilarity.
class CentroidSearch {
 public:
  CentroidSearch(const CentroidKdTree& tree, size_t leaf, NearestCluster* out)
      : tree_(tree), dims_(tree.get_dims()), own_leaf_(leaf), queries_(tree.get_leaf(leaf)), out_(out) {}

  void run(LaneMask active_queries) {
    kd::for_each_lane(active_queries, [&](size_t q) {
      out_[q] = {};
      best_dissimilarities_[q] = kInfinity;
    });
    if (!tree_.get_prefilter().empty())
      tree_.get_prefilter().load_leaf_queries(own_leaf_, quantized_queries_);
    scan_leaf<true>(own_leaf_, active_queries);
    visit_node(tree_.get_root_level(), 0, active_queries);
  }

 private:
  static constexpr size_t kUnrollFactor = 4;

  HWY_INLINE void add_squared_differences(size_t q, const double* columns, IndexRange dims, Vec* sums) const {
    for (size_t j = dims.begin; j < dims.end; ++j) {
      const Vec x = hn::Set(kTag, queries_[j * kLeafSize + q]);
      for (size_t v = 0; v < kUnrollFactor; ++v) {
        const Vec difference = hn::Sub(x, hn::Load(kTag, columns + j * kLeafSize + v * kLanes));
        sums[v] = hn::MulAdd(difference, difference, sums[v]);
      }
    }
  }

  template <bool kIsOwnLeaf>
  void scan_leaf(size_t leaf, LaneMask active_queries) {
    poller_.add_cost(hwy::PopCount(active_queries) * (16 + 8 * dims_));
    if (!kIsOwnLeaf && !tree_.get_prefilter().empty())
      active_queries = tree_.get_prefilter().filter_queries(quantized_queries_, best_dissimilarities_,
                                                            active_queries, leaf);
    const bool has_categories = tree_.get_frequencies() != nullptr;
    for (; active_queries != 0; active_queries &= active_queries - 1) {
      const size_t q = std::countr_zero(active_queries);
      for (size_t first = 0; first < kLeafSize; first += kUnrollFactor * kLanes) {
        const double* columns = tree_.get_leaf(leaf) + first;
        Vec sums[kUnrollFactor];
        for (Vec& sum : sums) sum = hn::Zero(kTag);
        add_squared_differences(q, columns, {0, tree_.get_numeric_dims()}, sums);
        HWY_ALIGN double numeric_sums[kUnrollFactor * kLanes];
        if (has_categories) {
          for (size_t v = 0; v < kUnrollFactor; ++v) hn::Store(sums[v], kTag, numeric_sums + v * kLanes);
          add_squared_differences(q, columns, {tree_.get_numeric_dims(), dims_}, sums);
        }
        const Vec query_inverse_weight = hn::Set(kTag, queries_[dims_ * kLeafSize + q]);
        for (size_t v = 0; v < kUnrollFactor; ++v) {
          const Vec denominator =
              hn::Add(query_inverse_weight, hn::Load(kTag, columns + dims_ * kLeafSize + v * kLanes));
          sums[v] = hn::Div(sums[v], denominator);
          if constexpr (kIsOwnLeaf) {
            const auto is_self =
                hn::Eq(hn::Iota(kTag, first + v * kLanes), hn::Set(kTag, static_cast<double>(q)));
            sums[v] = hn::IfThenElse(is_self, hn::Set(kTag, kInfinity), sums[v]);
          }
        }
        Vec minimum = hn::Min(hn::Min(sums[0], sums[1]), hn::Min(sums[2], sums[3]));
        if (hn::AllFalse(kTag, hn::Lt(minimum, hn::Set(kTag, best_dissimilarities_[q])))) continue;
        minimum = hn::MinOfLanes(kTag, minimum);
        LaneMask minimum_lanes = 0;
        for (size_t v = 0; v < kUnrollFactor; ++v)
          minimum_lanes |= get_mask_bits(kTag, hn::Eq(sums[v], minimum)) << (v * kLanes);
        const size_t nearest_lane = std::countr_zero(minimum_lanes);
        if (has_categories) {
          HWY_ALIGN double bounds[kUnrollFactor * kLanes];
          for (size_t v = 0; v < kUnrollFactor; ++v) hn::Store(sums[v], kTag, bounds + v * kLanes);
          refine_candidates(q, leaf * kLeafSize + first, nearest_lane, bounds, numeric_sums);
        } else {
          consider_candidate(q, leaf * kLeafSize + first + nearest_lane, hn::GetLane(minimum));
        }
      }
    }
  }

  // Sketches give only lower bounds, so this computes exact dissimilarities. `best_lane` has the smallest
  // bound and is evaluated first, which usually prunes the others.
  void refine_candidates(size_t q, size_t first_slot, size_t best_lane, const double* bounds,
                         const double* numeric_sums) {
    const double* inverse_weights =
        tree_.get_leaf(first_slot / kLeafSize) + dims_ * kLeafSize + first_slot % kLeafSize;
    for (size_t iteration = 0; iteration < kUnrollFactor * kLanes; ++iteration) {
      const size_t i = iteration ^ best_lane;
      if (!(bounds[i] < best_dissimilarities_[q])) continue;
      const double squared_distance = numeric_sums[i] + tree_.get_frequencies()->compute_squared_distance(
                                                            own_leaf_ * kLeafSize + q, first_slot + i);
      consider_candidate(q, first_slot + i,
                         squared_distance / (queries_[dims_ * kLeafSize + q] + inverse_weights[i]));
      poller_.add_cost(8 * dims_);
    }
  }

  void consider_candidate(size_t q, size_t slot, double dissimilarity) {
    if (!(dissimilarity < best_dissimilarities_[q])) return;
    out_[q] = {dissimilarity, static_cast<uint32_t>(slot)};
    best_dissimilarities_[q] = dissimilarity;
  }

  // Removes the first kQueryCount lanes from `active_queries` and passes their lower bounds to `callback`.
  // Interleaving the queries hides the latency of the sums.
  template <size_t kQueryCount, class Callback>
  HWY_INLINE void compute_box_bounds(LaneMask& active_queries, const double* boxes,
                                     const Callback& callback) const {
    size_t lanes[kQueryCount];
    Vec sums[kQueryCount];
    for (size_t i = 0; i < kQueryCount; ++i, active_queries &= active_queries - 1) {
      lanes[i] = std::countr_zero(active_queries);
      sums[i] = hn::Zero(kTag);
    }
    for (size_t j = 0; j < dims_; ++j, boxes += 2 * kFanout) {
      for (size_t i = 0; i < kQueryCount; ++i) {
        const Vec x = hn::Set(kTag, queries_[j * kLeafSize + lanes[i]]);
        const Vec difference =
            hn::Sub(x, hn::Max(hn::Min(x, hn::Load(kTag, boxes + kFanout)), hn::Load(kTag, boxes)));
        sums[i] = hn::MulAdd(difference, difference, sums[i]);
      }
    }
    for (size_t i = 0; i < kQueryCount; ++i) {
      const Vec query_inverse_weight = hn::Set(kTag, queries_[dims_ * kLeafSize + lanes[i]]);
      callback(lanes[i], hn::Div(sums[i], hn::Add(query_inverse_weight, hn::Load(kTag, boxes))));
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): the tree has ten levels at most.
  void visit_node(size_t level, size_t node, LaneMask active_queries) {
    constexpr hn::RebindToUnsigned<Tag> kBitsTag;
    HWY_ALIGN double bounds[kLeafSize][kFanout];
    HWY_ALIGN double bound_sums[kFanout];
    HWY_ALIGN uint64_t child_queries[kFanout];
    LaneMask pending_children = 0;
    poller_.add_cost(hwy::PopCount(active_queries) * (16 + 4 * dims_));
    for (size_t c = 0; c < kFanout; c += kLanes) {
      Vec bound_sum = hn::Zero(kTag);
      auto lanes = hn::Zero(kBitsTag);
      const auto callback = [&](size_t q, Vec minimum) HWY_ATTR {
        hn::Store(minimum, kTag, &bounds[q][c]);
        bound_sum = hn::Add(bound_sum, minimum);
        const auto is_candidate =
            hn::RebindMask(kBitsTag, hn::Lt(minimum, hn::Set(kTag, best_dissimilarities_[q])));
        lanes = hn::Or(lanes, hn::IfThenElseZero(is_candidate, hn::Set(kBitsTag, kd::get_lane_bit(q))));
      };
      LaneMask remaining = active_queries;
      while (hwy::PopCount(remaining) >= 4)
        compute_box_bounds<4>(remaining, tree_.get_node(level, node) + c, callback);
      while (remaining != 0) compute_box_bounds<1>(remaining, tree_.get_node(level, node) + c, callback);
      hn::Store(bound_sum, kTag, bound_sums + c);
      hn::Store(lanes, kBitsTag, child_queries + c);
      pending_children |= get_mask_bits(kTag, hn::RebindMask(kTag, hn::Ne(lanes, hn::Zero(kBitsTag)))) << c;
    }
    if (level == 1 && node == own_leaf_ / kFanout) pending_children &= ~kd::get_lane_bit(own_leaf_ % kFanout);

    while (pending_children != 0) {
      size_t c = std::countr_zero(pending_children);
      kd::for_each_lane(pending_children,
                        [&](size_t other) { c = bound_sums[other] < bound_sums[c] ? other : c; });
      pending_children &= ~kd::get_lane_bit(c);
      LaneMask unpruned_queries = 0;
      kd::for_each_lane(child_queries[c], [&](size_t q) {
        unpruned_queries |= LaneMask{bounds[q][c] < best_dissimilarities_[q]} << q;
      });
      if (unpruned_queries == 0) continue;
      level == 1 ? scan_leaf<false>(node * kFanout + c, unpruned_queries)
                 : visit_node(level - 1, node * kFanout + c, unpruned_queries);
    }
  }

  const CentroidKdTree& tree_;
  size_t dims_;
  size_t own_leaf_;
  const double* queries_;
  NearestCluster* out_;
  std::array<double, kLeafSize> best_dissimilarities_;
  kd::QuantizedQueries quantized_queries_;
  InterruptPoller poller_;
};

void search_from_leaf(const CentroidKdTree& tree, size_t leaf, LaneMask active_queries, NearestCluster* out) {
  CentroidSearch(tree, leaf, out).run(active_queries);
}

// Writes the bounding box of a leaf or node to `box`, its entry in the parent node.
void compute_bounding_box(const double* source_values, size_t dims, bool is_leaf, double* box) {
  const size_t entry_count = is_leaf ? kLeafSize : kFanout;
  for (size_t j = 0; j <= dims; ++j) {
    const double* minima = source_values + j * (is_leaf ? kLeafSize : 2 * kFanout);
    const double* maxima = is_leaf || j == dims ? minima : minima + kFanout;
    Vec minimum = hn::Set(kTag, kInfinity);
    Vec maximum = hn::Set(kTag, -kInfinity);
    for (size_t i = 0; i < entry_count; i += kLanes) {
      minimum = hn::Min(minimum, hn::Load(kTag, minima + i));
      const Vec upper_bound = hn::Load(kTag, maxima + i);
      maximum = hn::IfThenElse(hn::Lt(upper_bound, hn::Set(kTag, kInfinity)), hn::Max(maximum, upper_bound),
                               maximum);
    }
    if (j < dims) box[2 * j * kFanout] = hn::GetLane(hn::MinOfLanes(kTag, minimum));
    box[(j < dims ? 2 * j + 1 : 2 * j) * kFanout] = hn::GetLane(hn::MaxOfLanes(kTag, maximum));
  }
}

}  // namespace pgc::hierarchy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::hierarchy {
using kd::kFanout;
using kd::kLeafSize;

HWY_EXPORT(search_from_leaf);
HWY_EXPORT(compute_bounding_box);

constexpr double kEmptyCoordinate = std::numeric_limits<double>::infinity();

CentroidKdTree::CentroidKdTree(const Matrix& centroids, size_t numeric_dims, std::span<const uint32_t> order,
                               std::span<const double> inverse_weights, LevelFrequencies* frequencies)
    : numeric_dims_(numeric_dims),
      dims_(numeric_dims + (frequencies != nullptr ? frequencies->sketch_dims() : 0)),
      frequencies_(frequencies),
      levels_{{0, (order.size() + kLeafSize - 1) / kLeafSize}} {
  size_t total_node_count = 0;
  do {
    levels_.push_back({total_node_count, (levels_.back().node_count + kFanout - 1) / kFanout});
    total_node_count += levels_.back().node_count;
  } while (levels_.back().node_count > 1);

  // An absent child has an empty box, which every search prunes.
  nodes_.resize(total_node_count * (2 * dims_ + 1) * kFanout);
  for (size_t level = 1; level < levels_.size(); ++level) {
    double* last_node = &nodes_[get_node_offset(level, levels_[level].node_count - 1)];
    for (size_t j = 0; j < dims_; ++j) {
      std::fill_n(last_node + 2 * j * kFanout, kFanout, kEmptyCoordinate);
      std::fill_n(last_node + (2 * j + 1) * kFanout, kFanout, -kEmptyCoordinate);
    }
    std::fill_n(last_node + 2 * dims_ * kFanout, kFanout, 0.0);
  }

  leaves_.resize(leaf_count() * (dims_ + 1) * kLeafSize);
  parallel_for(leaf_count() * kLeafSize, 16 + 8 * dims_, [&](size_t slot) {
    if (slot >= order.size()) return clear_slot(slot);
    double* values = &leaves_[get_slot_offset(slot)];
    for (size_t j = 0; j < numeric_dims_; ++j) values[j * kLeafSize] = centroids[order[slot]][j];
    if (frequencies_ != nullptr)
      frequencies_->compute_sketch(slot, values + numeric_dims_ * kLeafSize, kLeafSize);
    values[dims_ * kLeafSize] = inverse_weights[slot];
  });
  update_all_boxes();
  prefilter_ = kd::QuantizedLeaves({leaves_.data(), (dims_ + 1) * kLeafSize, order.size(), dims_, true});
}

void CentroidKdTree::clear_slot(size_t slot) {
  double* values = &leaves_[get_slot_offset(slot)];
  for (size_t j = 0; j < dims_; ++j) values[j * kLeafSize] = kEmptyCoordinate;
  values[dims_ * kLeafSize] = 0;
}

void CentroidKdTree::copy_centroid(size_t slot, double* out) const {
  for (size_t j = 0; j < numeric_dims_; ++j) out[j] = leaves_[get_slot_offset(slot) + j * kLeafSize];
  if (frequencies_ != nullptr) frequencies_->compute_modes(slot, out + numeric_dims_);
}

void CentroidKdTree::find_nearest(size_t leaf, kd::LaneMask active_queries, NearestCluster* out) const {
  HWY_DYNAMIC_DISPATCH(search_from_leaf)(*this, leaf, active_queries, out);
}

void CentroidKdTree::merge(size_t target, size_t source, double coefficient, double inverse_weight) {
  double* target_values = &leaves_[get_slot_offset(target)];
  const double* source_values = &leaves_[get_slot_offset(source)];
  for (size_t j = 0; j < numeric_dims_ * kLeafSize; j += kLeafSize)
    target_values[j] += coefficient * (source_values[j] - target_values[j]);
  if (frequencies_ != nullptr) {
    frequencies_->merge(target, source, coefficient);
    frequencies_->compute_sketch(target, target_values + numeric_dims_ * kLeafSize, kLeafSize);
  }
  target_values[dims_ * kLeafSize] = inverse_weight;
  clear_slot(source);
  if (prefilter_.empty()) return;
  prefilter_.update_point(target, target_values);
  prefilter_.update_point(source, source_values);
}

void CentroidKdTree::update_box(size_t level, size_t index) {
  double* box = &nodes_[get_node_offset(level + 1, index / kFanout) + index % kFanout];
  HWY_DYNAMIC_DISPATCH(compute_bounding_box)(level == 0 ? get_leaf(index) : get_node(level, index), dims_,
                                             level == 0, box);
}

void CentroidKdTree::update_ancestor_boxes(size_t slot) {
  for (size_t level = 0, index = slot / kLeafSize; level < get_root_level(); ++level, index /= kFanout)
    update_box(level, index);
}

void CentroidKdTree::update_all_boxes() {
  for (size_t level = 0; level < get_root_level(); ++level)
    parallel_for(levels_[level].node_count, 32 * (dims_ + 1),
                 [&](size_t index) { update_box(level, index); });
}

}  // namespace pgc::hierarchy
#endif
