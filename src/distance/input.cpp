#include "distance/input.h"

#include "runtime/error.h"
#include "runtime/parallel.h"

namespace pgc {

void InputView::require_all_distances(std::string_view caller_name) const {
  if (is_precomputed()) precomputed_->distance_matrix->require_complete(caller_name);
}

Points InputView::select_subset(std::span<const uint32_t> selected) const {
  Points subset(space);
  subset.coords = Matrix(selected.size(), dims());
  subset.weights.resize(selected.size());
  parallel_for_blocks(selected.size(), 16 + dims(), [&](IndexRange block) {
    PointReader reader(*this);
    for (size_t i = block.begin; i < block.end; ++i) {
      subset.coords.set_row(i, reader.read_point(selected[i]));
      subset.weights[i] = weights[selected[i]];
    }
  });
  return subset;
}

const double* PointReader::read_points(IndexRange range) {
  if (dense_ != nullptr) return (*dense_)[range.begin];
  const size_t dims = compact_->values.column_count();
  decoded_.resize(std::max(decoded_.size(), range.size() * dims));
  for (size_t i = 0; i < range.size(); ++i) compact_->decode_point(range.begin + i, &decoded_[i * dims]);
  return decoded_.data();
}

void InputView::throw_wrong_type() { throw Error(ErrorCode::internal, "unexpected input type"); }

Input::Input(Points points) : value_(std::move(points)) {}

Input::Input(CompactPoints points) : value_(std::move(points)) {}

Input::Input(PrecomputedItems items) : value_(std::move(items)) {}

Input Input::make_copy(InputView source) {
  if (source.is_precomputed()) return source.get_precomputed();
  if (source.is_compact()) return source.get_compact();
  return source.get_dense();
}

Input Input::make_empty(InputView source) {
  if (source.is_precomputed()) return PrecomputedItems{source.get_precomputed().distance_matrix};
  return Points(source.space);
}

InputView Input::get_view() const {
  return std::visit([](const auto& alternative) { return InputView(alternative); }, value_);
}

Points& Input::get_dense() { return const_cast<Points&>(get_view().get_dense()); }

CompactPoints& Input::get_compact() { return const_cast<CompactPoints&>(get_view().get_compact()); }

Buffer<double>& Input::get_weights() {
  return std::visit([](auto& alternative) -> Buffer<double>& { return alternative.weights; }, value_);
}

void Input::widen() {
  if (auto* compact = std::get_if<CompactPoints>(&value_)) value_ = std::move(*compact).widen();
}

void Input::add_point(InputView source, size_t source_index, double weight) {
  if (auto* items = std::get_if<PrecomputedItems>(&value_)) {
    items->item_indices.push_back(source.get_precomputed().item_indices[source_index]);
    items->weights.push_back(weight);
  } else {
    get_dense().add_point(PointReader(source).read_point(source_index), weight);
  }
}

void Input::replace_point(size_t index, InputView source, size_t source_index) {
  if (auto* items = std::get_if<PrecomputedItems>(&value_)) {
    items->item_indices[index] = source.get_precomputed().item_indices[source_index];
  } else {
    get_dense().coords.set_row(index, PointReader(source).read_point(source_index));
  }
}

}  // namespace pgc
