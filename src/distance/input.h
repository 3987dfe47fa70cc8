// The input types of a clustering method: dense points, compact points, and items with precomputed distances.
// An algorithm that requires only distances and weights takes an InputView and identifies points by index.
// One that reads each point a few times takes an InputView too, and reads dense or compact points by
// PointReader.
#pragma once

#include <memory>
#include <variant>

#include "distance/compact_points.h"
#include "distance/points.h"
#include "distance/sparse_distance_matrix.h"

namespace pgc {

// Weighted items of a sparse distance matrix. They have no coordinates.
struct PrecomputedItems {
  std::shared_ptr<const SparseDistanceMatrix> distance_matrix;
  // For each point, its index in `distance_matrix`.
  Buffer<uint32_t> item_indices = {};
  Buffer<double> weights = {};
  // Has Metric::precomputed, under which the reduced distance equals the distance.
  MetricSpace space = {.metric = Metric::precomputed, .numeric_dims = 1};
};

class Input;

// A reference to any input type. Pass it by value; it must not outlive its referent.
class InputView {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a view converts implicitly, like std::span.
  InputView(const Points& points) : weights(points.weights), space(points.space), dense_(&points) {}
  InputView(const CompactPoints& points) : weights(points.weights), space(points.space), compact_(&points) {}
  InputView(const PrecomputedItems& items)
      : weights(items.weights), space(items.space), precomputed_(&items) {}
  InputView(const Input& input);
  // NOLINTEND(google-explicit-constructor)

  size_t size() const { return dense_ != nullptr ? dense_->size() : weights.size(); }
  // For cost and memory estimates: an item index counts as one dimension.
  size_t dims() const {
    return dense_ != nullptr ? dense_->dims() : compact_ != nullptr ? compact_->values.column_count() : 1;
  }

  bool is_precomputed() const { return precomputed_ != nullptr; }
  bool is_compact() const { return compact_ != nullptr; }
  // These three throw an internal error for another input type.
  const CompactPoints& get_compact() const {
    if (compact_ == nullptr) throw_wrong_type();
    return *compact_;
  }
  const Points& get_dense() const {
    if (dense_ == nullptr) throw_wrong_type();
    return *dense_;
  }
  const PrecomputedItems& get_precomputed() const {
    if (precomputed_ == nullptr) throw_wrong_type();
    return *precomputed_;
  }

  // From point `index` to point `other_index` of `other`, which has the same type and metric space. Not for
  // compact points.
  double compute_reduced_distance(size_t index, const InputView& other, size_t other_index) const {
    if (dense_ != nullptr)
      return space.compute_reduced_distance((*dense_)[index], other.get_dense()[other_index]);
    return get_precomputed().distance_matrix->get_distance(precomputed_->item_indices[index],
                                                           other.get_precomputed().item_indices[other_index]);
  }
  // Throws if the distance of a pair is missing. The message names the pair and `caller_name`.
  void require_all_distances(std::string_view caller_name) const;
  // A dense copy of some dense or compact points.
  Points select_subset(std::span<const uint32_t> selected) const;

  const Buffer<double>& weights;
  const MetricSpace& space;

 private:
  [[noreturn]] static void throw_wrong_type();

  const Points* dense_ = nullptr;
  const CompactPoints* compact_ = nullptr;
  const PrecomputedItems* precomputed_ = nullptr;
};

// Reads dense or compact points on one thread.
class PointReader {
 public:
  explicit PointReader(InputView points)
      : compact_(points.is_compact() ? &points.get_compact() : nullptr),
        dense_(points.is_compact() ? nullptr : &points.get_dense()),
        decoded_(points.is_compact() ? points.dims() : 0) {}

  // The result is valid until the next call.
  const double* read_point(size_t index) {
    if (dense_ != nullptr) return (*dense_)[index];
    compact_->decode_point(index, decoded_.data());
    return decoded_.data();
  }
  // The same for consecutive points, in row-major order.
  const double* read_points(IndexRange range);

 private:
  const CompactPoints* compact_;
  const Points* dense_;
  Buffer<double> decoded_;
};

// Owns any input type.
class Input {
 public:
  Input() = default;
  // NOLINTBEGIN(google-explicit-constructor): an alternative converts implicitly, as for std::variant.
  Input(Points points);
  Input(CompactPoints points);
  Input(PrecomputedItems items);
  // NOLINTEND(google-explicit-constructor)
  static Input make_copy(InputView source);
  // No points, with the type and metric space of `source`; dense if that is compact.
  static Input make_empty(InputView source);

  InputView get_view() const;
  size_t size() const { return get_view().size(); }
  const Points& get_dense() const { return get_view().get_dense(); }
  Points& get_dense();
  CompactPoints& get_compact();
  Buffer<double>& get_weights();
  // Converts compact points to dense ones, in place, which invalidates views. Other types are unchanged.
  void widen();

  // These two copy point `source_index` of `source`, which has the same type and metric space.
  void add_point(InputView source, size_t source_index, double weight);
  // Keeps the weight at `index`.
  void replace_point(size_t index, InputView source, size_t source_index);

 private:
  std::variant<Points, CompactPoints, PrecomputedItems> value_;
};

inline InputView::InputView(const Input& input) : InputView(input.get_view()) {}

}  // namespace pgc
