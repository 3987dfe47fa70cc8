#include "neighbors/nearest_neighbor_classifier.h"

#include <cmath>
#include <cstring>
#include <thread>

#include "distance/float_source.h"
#include "neighbors/stored_coordinates.h"
#include "runtime/base64.h"
#include "runtime/error.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

static_assert(std::endian::native == std::endian::little, "packed numbers are stored little-endian");

// A label is stored as label + 1, in the number of bytes that the maximum requires.
size_t compute_label_bytes(const Buffer<int32_t>& labels) {
  int32_t max_label = 0;
  for_each_index({0, labels.size()}, 1, [&](size_t i) { max_label = std::max(max_label, labels[i]); });
  return (std::bit_width(static_cast<uint32_t>(max_label + 1)) + 7) / 8;
}

}  // namespace

NearestNeighborClassifier::NearestNeighborClassifier(const Points& points, std::span<const int32_t> labels,
                                                     std::span<const bool> selected, bool is_approximate)
    : space_(points.space), search_(is_approximate ? NeighborSearch::approximate : NeighborSearch::exact) {
  const size_t dims = points.dims();
  const ChunkPartition chunks(points.size(), 4 + dims);
  Buffer<size_t> offsets(chunks.size() + 1, 0);
  run_parallel_tasks(chunks.size(), [&](size_t s) {
    for_each_block(chunks[s], 1, [&](IndexRange block) {
      offsets[s + 1] += selected.empty()
                            ? block.size()
                            : std::ranges::count(selected.subspan(block.begin, block.size()), true);
    });
  });
  for (size_t s = 0; s < chunks.size(); ++s) offsets[s + 1] += offsets[s];

  coords_ = Matrix(offsets.back(), dims);
  float_source_ = select_float_source(points, selected);
  labels_.resize(offsets.back());
  run_parallel_tasks(chunks.size(), [&](size_t s) {
    size_t output_index = offsets[s];
    for_each_index(chunks[s], 8 + dims, [&](size_t i) {
      if (!selected.empty() && !selected[i]) return;
      for (size_t j = 0; j < dims; ++j) coords_[output_index][j] = points[i][j];
      labels_[output_index++] = labels[i];
    });
  });
}

NearestNeighborClassifier::NearestNeighborClassifier(JsonView saved, const MetricSpace& space,
                                                     size_t label_count)
    : space_(space) {
  const auto count = static_cast<size_t>(saved["count"].get_integer(0, limits::kMaxRows));
  if (const auto item = saved.find("approximate"); item && item->get_boolean())
    search_ = NeighborSearch::approximate;
  const auto label_bytes = static_cast<size_t>(saved["label_bytes"].get_integer(1, sizeof(int32_t)));
  const size_t dims = space.dims();
  const Buffer<std::byte> labels = decode_base64(saved["labels"], count * label_bytes);
  Points points = load_coordinates(saved, count, dims);
  coords_ = std::move(points.coords);
  float_source_ = std::move(points.float_source);
  labels_.resize(count);
  parallel_for(count, 16 + 2 * dims, [&](size_t i) {
    if (!std::ranges::all_of(coords_.get_row(i), [&](double x) {
          return std::abs(x) <= limits::kMaxMagnitude || (std::isnan(x) && space.accepts_missing_values());
        }))
      saved["coordinates"].throw_invalid(
          concat("numbers with a magnitude of at most ", limits::kMaxMagnitude));
    uint32_t stored = 0;
    std::memcpy(&stored, &labels[i * label_bytes], label_bytes);
    if (stored > label_count) saved["labels"].throw_invalid("valid cluster labels");
    labels_[i] = static_cast<int32_t>(stored) - 1;
  });
}

Json NearestNeighborClassifier::save() const {
  const size_t label_bytes = compute_label_bytes(labels_);
  Buffer<std::byte> labels(size() * label_bytes);
  parallel_for(size(), 4, [&](size_t i) {
    for (size_t b = 0; b < label_bytes; ++b)
      labels[i * label_bytes + b] = static_cast<std::byte>((labels_[i] + 1) >> (8 * b));
  });
  Json saved = Json::make_object();
  saved.set("count", size()).set("label_bytes", label_bytes).set("labels", encode_base64(labels));
  if (search_ == NeighborSearch::approximate) saved.set("approximate", true);
  save_coordinates(coords_, float_source_.get(), saved);
  return saved;
}

std::optional<NearestNeighborClassifier::Match> NearestNeighborClassifier::find_nearest(const double* point,
                                                                                        double radius) const {
  if (has_batch_search()) {
    const std::optional<Match> match = search_cells({&point, 1})[0];
    return match->reduced_distance <= radius ? match : std::nullopt;
  }
  const std::optional<KdTree::NearestPoint> neighbor = get_index().get_tree().find_nearest(point, radius);
  if (!neighbor) return std::nullopt;
  return Match{labels_[neighbor->point_index], neighbor->reduced_distance, neighbor->is_equal,
               neighbor->point_index};
}

NeighborGraph NearestNeighborClassifier::find_neighbors(const double* point, size_t neighbor_count) const {
  return get_index().find_neighbors({&point, 1}, neighbor_count);
}

Buffer<std::optional<NearestNeighborClassifier::Match>> NearestNeighborClassifier::find_nearest_in_batch(
    const Matrix& points, IndexRange range) const {
  if (has_batch_search()) {
    Buffer<const double*> rows;
    for_each_index(range, 4, [&](size_t i) { rows.push_back(points[i]); });
    return search_cells(rows);
  }
  Buffer<std::optional<Match>> matches;
  for_each_index(range, estimate_query_cost(), [&](size_t i) { matches.push_back(find_nearest(points[i])); });
  return matches;
}

// A stored point needs no search.
Buffer<std::optional<NearestNeighborClassifier::Match>> NearestNeighborClassifier::search_cells(
    std::span<const double* const> points) const {
  const NeighborIndex& index = get_index();
  Buffer<std::optional<Match>> matches(points.size(), std::nullopt);
  Buffer<const double*> queries;
  for_each_index({0, points.size()}, 64 + 8 * space_.dims(), [&](size_t i) {
    if (const std::optional<uint32_t> equal = index.find_equal_point(points[i])) {
      matches[i] =
          Match{labels_[*equal], space_.compute_reduced_distance(points[i], coords_[*equal]), true, *equal};
    } else {
      queries.push_back(points[i]);
    }
  });
  const NeighborGraph nearest = index.find_neighbors(queries, 1);
  size_t query = 0;
  for_each_index({0, points.size()}, 16, [&](size_t i) {
    if (matches[i]) return;
    const uint32_t neighbor = nearest.neighbors[query];
    matches[i] = Match{labels_[neighbor], nearest.reduced_distances[query++], false, neighbor};
  });
  return matches;
}

const NeighborIndex& NearestNeighborClassifier::get_index() const {
  while (!is_built_.load(std::memory_order_acquire)) {
    // A thread that blocked on the mutex could be neither canceled nor paused.
    const std::unique_lock lock(build_mutex_, std::try_to_lock);
    if (!lock.owns_lock()) {
      check_for_interrupts();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    } else if (!is_built_) {
      index_ = std::make_unique<NeighborIndex>(coords_, space_, search_);
      is_built_.store(true, std::memory_order_release);
    }
  }
  return *index_;
}

}  // namespace pgc
