#include "methods/hierarchy/hierarchy_state.h"

#include <cmath>
#include <cstring>

#include "distance/stored_points.h"
#include "methods/cluster_centers.h"
#include "runtime/base64.h"
#include "runtime/limits.h"
#include "runtime/typed_array.h"

namespace pgc::hierarchy {
namespace {

static_assert(sizeof(Merge) == 16, "merges are stored as they lie in memory");

template <class T>
Json encode_buffer(const Buffer<T>& values) {
  return encode_base64(std::as_bytes(std::span(values)));
}

template <class T>
Buffer<T> decode_buffer(JsonView saved, size_t count) {
  const Buffer<std::byte> bytes = decode_base64(saved, count * sizeof(T));
  Buffer<T> values(count);
  for_each_block({0, count}, sizeof(T), [&](IndexRange block) {
    std::memcpy(&values[block.begin], &bytes[block.begin * sizeof(T)], block.size() * sizeof(T));
  });
  return values;
}

std::shared_ptr<const Hierarchy> load_hierarchy(JsonView saved) {
  auto hierarchy = std::make_shared<Hierarchy>();
  MergeTree& tree = hierarchy->tree;
  const int64_t merge_count = saved["steps"].get_integer(0, limits::kMaxRows - 1);
  tree.merges = decode_buffer<Merge>(saved["merges"], merge_count);
  tree.placeholder_merge_count = saved["unsplit_steps"].get_integer(0, merge_count);
  Buffer<bool> is_merged(tree.node_count(), false);
  for_each_index({0, tree.merges.size()}, 32, [&](size_t s) {
    const Merge& merge = tree.merges[s];
    for (const uint32_t child : {merge.left, merge.right}) {
      if (child >= tree.point_count() + s || std::exchange(is_merged[child], true) || !(merge.height >= 0))
        saved["merges"].throw_invalid("a valid merge sequence");
    }
  });
  hierarchy->divisive_coefficient = saved["divisive_coefficient"].get_number_or_nan();
  hierarchy->cophenetic_correlation = saved["cophenetic_correlation"].get_number_or_nan();
  if (const auto item = saved.find("approximate")) hierarchy->is_approximate = item->get_boolean();
  if (const auto item = saved.find("monothetic")) hierarchy->is_monothetic = item->get_boolean();
  return hierarchy;
}

}  // namespace

HierarchyState::HierarchyState(std::shared_ptr<const Hierarchy> hierarchy, size_t merge_count,
                               const Points& points, std::span<const int32_t> labels, const Dataset& dataset)
    : hierarchy_(std::move(hierarchy)),
      merge_count_(merge_count),
      classifier_(points, labels, {}, hierarchy_->is_approximate.value_or(false)),
      weights_(points.weights),
      ranges_(dataset.ranges),
      significand_bits_(dataset.significand_bits) {
  describe_clusters(labels, dataset.encoding);
}

HierarchyState::HierarchyState(JsonView saved, const Encoding& encoding)
    : hierarchy_(load_hierarchy(saved)),
      merge_count_(saved["steps_made"].get_integer(0, std::ssize(hierarchy_->tree.merges))),
      classifier_(saved["points"], encoding.get_space(), get_component_count()),
      weights_(saved.find("weights") ? decode_typed_array<double>(saved["weights"], classifier_.size())
                                     : Buffer<double>(classifier_.size(), 1.0)) {
  if (classifier_.size() != hierarchy_->tree.point_count())
    saved["points"].throw_invalid("consistent with the merge tree");
  for_each_index({0, classifier_.size()}, 8 + classifier_.get_space().categories.size(), [&](size_t i) {
    if (!(weights_[i] > 0 && weights_[i] <= limits::kMaxWeight * limits::kMaxRows))
      saved["weights"].throw_invalid("weights");
    if (!has_valid_levels(classifier_.get_coords()[i], classifier_.get_space()))
      saved["points"].throw_invalid("valid levels of the categorical features");
  });
  const size_t feature_count = encoding.get_active_features().size();
  for (const JsonView range : saved["ranges"].get_items(feature_count, feature_count)) {
    const Buffer<double> bounds = range.get_numbers(2, 2);
    ranges_.push_back({bounds[0], bounds[1]});
  }
  if (const auto items = saved.find("significand_bits")) {
    for (const JsonView item : items->get_items(feature_count, feature_count))
      significand_bits_.push_back(item.get_integer(kFloat2SignificandBits, kFloat8SignificandBits));
  } else {
    significand_bits_.assign(feature_count, kFloat8SignificandBits);
  }
  describe_clusters(hierarchy_->tree.cut_at_merge_count(merge_count_), encoding);
}

Json HierarchyState::save() const {
  const MergeTree& tree = hierarchy_->tree;
  Json saved = Json::make_object();
  saved.set("points", classifier_.save()).set("merges", encode_buffer(tree.merges));
  saved.set("steps", tree.merges.size())
      .set("steps_made", merge_count_)
      .set("unsplit_steps", tree.placeholder_merge_count);
  if (parallel_sum(weights_.size(), 1, [&](size_t i) { return std::abs(weights_[i] - 1); }) > 0)
    saved.set("weights", encode_typed_array(weights_));
  Json ranges = Json::make_array();
  for (const ValueRange range : ranges_)
    ranges.push_back(std::span<const double>(std::array{range.min, range.max}));
  saved.set("ranges", std::move(ranges)).set("divisive_coefficient", hierarchy_->divisive_coefficient);
  if (std::ranges::count(significand_bits_, kFloat8SignificandBits) != std::ssize(significand_bits_)) {
    Json items = Json::make_array();
    for (const size_t bits : significand_bits_) items.push_back(bits);
    saved.set("significand_bits", std::move(items));
  }
  saved.set("cophenetic_correlation", hierarchy_->cophenetic_correlation);
  if (hierarchy_->is_approximate) saved.set("approximate", *hierarchy_->is_approximate);
  if (hierarchy_->is_monothetic) saved.set("monothetic", true);
  return saved;
}

Dataset HierarchyState::restore_dataset(const Encoding& encoding) const {
  Points points(classifier_.get_coords(), weights_);
  points.space = classifier_.get_space();
  points.float_source = classifier_.get_float_source();
  return {encoding, std::move(points), {}, ranges_, {}, {}, significand_bits_};
}

int32_t HierarchyState::predict_label(const double* point) const {
  if (split_tree_) return split_tree_->find_leaf(point);
  const std::optional<NearestNeighborClassifier::Match> match = classifier_.find_nearest(point);
  return match ? match->label : kNoise;
}

void HierarchyState::predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const {
  if (split_tree_) return FittedState::predict_labels(points, range, labels);
  for (const auto& match : classifier_.find_nearest_in_batch(points, range))
    *labels++ = match ? match->label : kNoise;
}

double HierarchyState::compute_distance(const double* point, int32_t component) const {
  if (component == kNoise) return std::nan("");
  return classifier_.get_space().compute_distance(point, centers_[component]);
}

void HierarchyState::describe_clusters(std::span<const int32_t> labels, const Encoding& encoding) {
  if (hierarchy_->is_monothetic)
    split_tree_.emplace(hierarchy_->tree, merge_count_, classifier_.get_coords(), labels, encoding);
  centers_ = compute_cluster_centers(classifier_.get_coords(), weights_, classifier_.get_space(), labels,
                                     get_component_count());
}

}  // namespace pgc::hierarchy
