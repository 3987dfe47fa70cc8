#include "neighbors/graph/cell_index.h"

#include <cmath>
#include <ranges>

#include "distance/column_block.h"
#include "runtime/parallel.h"

namespace pgc::ivf {
namespace {

// Balances the scan of the centroids against that of the cells, with a bound on the number of centroids.
size_t select_cell_size(size_t point_count) {
  constexpr size_t kMaxCellCount = 4096;
  return std::max(
      {kPanelSize, static_cast<size_t>(0.7 * std::sqrt(point_count)), point_count / kMaxCellCount});
}

}  // namespace

CellIndex::CellIndex(const PointSource& points, const MetricSpace& space)
    : space_(space),
      embedding_(points, space),
      is_euclidean_(EuclideanEmbedding::preserves_distances(space)),
      points_(make_queries(points)),
      cells_(partition_into_cells(points_.vectors, select_cell_size(points.count))),
      positions_(points.count) {
  parallel_for(points.count, 16,
               [&](size_t position) { positions_[cells_.get_indices()[position]] = position; });
  const QuantizedVectors centroids = compute_centroids(points_.vectors, cells_);
  centroids_ = VectorPanels(centroids);
  Buffer<uint32_t> column_points;
  for_each_index({0, get_cell_count()}, 4 * select_cell_size(points.count), [&](size_t cell) {
    column_offsets_.push_back(column_points.size());
    column_points.append(get_members(cell));
    while (column_points.size() % kPanelSize != 0) column_points.push_back(column_points.back());
  });
  if (is_euclidean_) {
    panels_ = VectorPanels(points_.vectors, column_points);
    compute_cell_radii(centroids);
    return;
  }
  const size_t panel_values = kPanelSize * space.dims();
  columns_.resize(column_points.size() * space.dims());
  parallel_for(column_points.size() / kPanelSize, 8 * panel_values, [&](size_t panel) {
    Matrix buffer(kPanelSize, space.dims());
    transpose_points(
        [&](size_t i) { return points.read_point(column_points[panel * kPanelSize + i], buffer[i]); },
        kPanelSize, space.dims(), &columns_[panel * panel_values], kPanelSize);
  });
}

void CellIndex::compute_cell_radii(const QuantizedVectors& centroids) {
  cell_radii_.resize(get_cell_count());
  run_parallel_tasks(get_cell_count(), [&](size_t cell) {
    const auto row = static_cast<uint32_t>(cell);
    const size_t count = get_members(cell).size();
    panels_.scan_columns(centroids, {&row, 1}, {column_offsets_[cell], column_offsets_[cell] + count},
                         [&](uint32_t /*row*/, std::span<DistanceCode> codes) {
                           cell_radii_[cell] = centroids.add_max_error(
                               cell, std::sqrt(std::bit_cast<float>(std::ranges::max(codes.first(count)))));
                         });
  });
}

size_t CellIndex::estimate_bytes(size_t point_count, const MetricSpace& space) {
  const size_t vector_bytes = QuantizedVectors::estimate_bytes(1, EuclideanEmbedding::get_dims(space));
  const size_t column_bytes =
      EuclideanEmbedding::preserves_distances(space) ? vector_bytes : space.dims() * sizeof(double);
  const size_t padding_count = kPanelSize * (1 + point_count / select_cell_size(point_count));
  return point_count * (vector_bytes + 28) + (point_count + padding_count) * column_bytes;
}

size_t CellIndex::estimate_distance_cost(const MetricSpace& space) {
  if (EuclideanEmbedding::preserves_distances(space)) return 2 + space.dims() / 24;
  return 4 + (space.get_norm() == Norm::minkowski ? 32 * space.dims() : space.dims() / 2);
}

size_t CellIndex::find_cell(uint32_t point) const {
  return *std::ranges::partition_point(std::views::iota(size_t{0}, get_cell_count()), [&](size_t cell) {
    return cells_.get_range(cell).end <= positions_[point];
  });
}

// A query is more likely to probe a large cell.
double CellIndex::compute_probed_cell_size() const {
  double squared_sizes = 0;
  for (size_t cell = 0; cell < get_cell_count(); ++cell)
    squared_sizes += std::pow(get_members(cell).size(), 2);
  return squared_sizes / static_cast<double>(points_.size());
}

double CellIndex::get_max_distance_count() const {
  // The number of coordinate products, about 40 s of CPU time, up to which the higher limit applies.
  constexpr double kAffordableCost = 2e12;
  const auto point_count = static_cast<double>(points_.size());
  return std::clamp(kAffordableCost / (point_count * static_cast<double>(points_.vectors.dims())),
                    768 * std::log2(point_count), 4096 * std::log2(point_count));
}

size_t CellIndex::get_max_probe_count() const {
  const double probe_count = get_max_distance_count() / compute_probed_cell_size();
  return std::min(get_cell_count(), std::max<size_t>(8, static_cast<size_t>(probe_count)));
}

// Outside Euclidean space, a code is the upper half of the double.
double CellIndex::to_reduced_distance(DistanceCode code) const {
  if (!is_euclidean_) return std::bit_cast<double>(static_cast<uint64_t>(code) << 32);
  const double inverse = 1 / embedding_.get_scale_factor();
  return std::bit_cast<float>(code) * inverse * inverse;
}

DistanceCode CellIndex::to_code_bound(double reduced_distance) const {
  if (!is_euclidean_) return static_cast<DistanceCode>(std::bit_cast<uint64_t>(reduced_distance) >> 32);
  const double scale_factor = embedding_.get_scale_factor();
  return std::bit_cast<DistanceCode>(static_cast<float>(reduced_distance * scale_factor * scale_factor));
}

bool CellIndex::is_code_accurate(const QuerySet& queries, size_t query, DistanceCode code) const {
  return !is_euclidean_ ||
         EuclideanEmbedding::is_accurate(queries.vectors, query, std::bit_cast<float>(code));
}

void CellIndex::scan_cell(const QuerySet& queries, QueryList selected, size_t cell,
                          const CodeVisitor& visit) const {
  const IndexRange range{column_offsets_[cell], column_offsets_[cell] + get_members(cell).size()};
  if (is_euclidean_) return panels_.scan_columns(queries.vectors, selected, range, visit);
  const size_t stride = round_up_to_panels(range.size());
  const auto compute_tile = [&](QueryList tile, DistanceCode* out) {
    Buffer<const double*> points(tile.size());
    Matrix buffer(tile.size(), space_.dims());
    for (size_t q = 0; q < tile.size(); ++q) points[q] = queries.points.read_point(tile[q], buffer[q]);
    Buffer<double> distances(tile.size() * kPanelSize);
    for (size_t first = 0; first < stride; first += kPanelSize) {
      space_.compute_reduced_distances(points, &columns_[(range.begin + first) * space_.dims()], kPanelSize,
                                       kPanelSize, distances.data(), kPanelSize);
      for (size_t q = 0; q < tile.size(); ++q) {
        for (size_t i = 0; i < kPanelSize; ++i) {
          const uint64_t bits = std::bit_cast<uint64_t>(distances[q * kPanelSize + i]);
          out[q * stride + first + i] = std::clamp(static_cast<DistanceCode>(bits >> 32), 0, kMaxCode - 1);
        }
      }
    }
  };
  for_each_code_row(selected, range.size(), estimate_distance_cost(space_), std::ref(compute_tile), visit);
}

void CellIndex::probe_cells(const QuerySet& queries, QueryList selected, const CellSelector& select,
                            const CellScanner& scan) const {
  Buffer<uint32_t> probed_cells;
  Buffer<uint32_t> probing_queries;
  centroids_.scan_columns(queries.vectors, selected, {0, get_cell_count()},
                          [&](uint32_t query, std::span<DistanceCode> codes) {
                            select(query, codes, probed_cells);
                            const size_t count = probed_cells.size() - probing_queries.size();
                            std::fill_n(probing_queries.append_uninitialized(count), count, query);
                          });
  const GroupedIndices probes(std::span<const uint32_t>(probed_cells), get_cell_count());
  Buffer<uint32_t> cell_queries;
  for (size_t cell = 0; cell < get_cell_count(); ++cell) {
    cell_queries.clear();
    for (const uint32_t probe : probes.get_members(cell)) cell_queries.push_back(probing_queries[probe]);
    if (!cell_queries.empty()) scan(cell, cell_queries);
  }
}

void CellIndex::probe_in_batches(const QuerySet& queries, const CellSelector& select,
                                 const CellScanner& scan) const {
  constexpr size_t kBatchSize = 256;
  Buffer<uint32_t> order = make_index_range(queries.size());
  if (queries.size() > 2 * kBatchSize) {
    Buffer<uint32_t> nearest_cells(queries.size());
    assign_to_centers(queries.vectors, order, centroids_, get_cell_count(), nearest_cells);
    order = Buffer<uint32_t>(
        GroupedIndices(std::span<const uint32_t>(nearest_cells), get_cell_count()).get_indices());
  }
  const size_t batch_size = queries.size() > 2 * kBatchSize ? kBatchSize : kBatchSize / 4;
  run_parallel_tasks((order.size() + batch_size - 1) / batch_size, [&](size_t batch) {
    const QueryList remaining = QueryList(order).subspan(batch * batch_size);
    probe_cells(queries, remaining.first(std::min(batch_size, remaining.size())), select, scan);
  });
}

void CellIndex::insert_members(const QuerySet& queries, QueryList selected, size_t cell,
                               CandidateLists& lists) const {
  const std::span<const uint32_t> members = get_members(cell);
  // The index's own points are not their own neighbors.
  const bool excludes_self = &queries == &points_;
  Buffer<uint32_t> matches(members.size());
  scan_cell(queries, selected, cell, [&](uint32_t query, std::span<DistanceCode> codes) {
    DistanceCode threshold = lists.get_threshold(query);
    if (threshold == kMaxCode) threshold = find_threshold(codes, lists.get_length() + 1);
    for (const uint32_t i :
         std::span(matches.data(), find_codes_up_to(codes, threshold, nullptr, matches.data()))) {
      if (!excludes_self || members[i] != query)
        lists.insert_at(lists.get_position(query), members[i], codes[i]);
    }
  });
}

CandidateLists CellIndex::find_candidates(const QuerySet& queries, size_t length, size_t probe_count) const {
  CandidateLists lists(queries.size(), length);
  const auto select = [&](uint32_t /*query*/, std::span<DistanceCode> codes, Buffer<uint32_t>& cells) {
    const size_t first = cells.size();
    // Small cells may not fill the list.
    for (size_t count = probe_count, member_count = 0; member_count < std::min(length, points_.size());
         count *= 2) {
      cells.resize(first);
      select_nearest_cells(codes, count, -1, cells);
      member_count = 0;
      for (const uint32_t cell : std::span(cells).subspan(first)) member_count += get_members(cell).size();
    }
  };
  probe_in_batches(queries, select,
                   [&](size_t cell, QueryList selected) { insert_members(queries, selected, cell, lists); });
  return lists;
}

// The embedding can only shorten a distance, and by the triangle inequality a cell is out of reach if its
// centroid is farther than the sum of both radii.
void CellIndex::find_points_within(
    const QuerySet& queries, std::span<const double> reduced_radii,
    const std::function<void(uint32_t, std::span<const uint32_t>)>& visit) const {
  const auto get_radius = [&](uint32_t query) {
    return std::sqrt(reduced_radii[query]) * embedding_.get_scale_factor();
  };
  const auto select = [&](uint32_t query, std::span<DistanceCode> codes, Buffer<uint32_t>& cells) {
    if (reduced_radii[query] < 0) return;
    for (size_t cell = 0; cell < get_cell_count(); ++cell) {
      const double bound = queries.vectors.add_max_error(query, get_radius(query) + cell_radii_[cell]);
      if (std::bit_cast<float>(codes[cell]) <= bound * bound) cells.push_back(cell);
    }
  };
  probe_in_batches(queries, select, [&](size_t cell, QueryList selected) {
    const std::span<const uint32_t> members = get_members(cell);
    Buffer<uint32_t> matches(members.size());
    scan_cell(queries, selected, cell, [&](uint32_t query, std::span<DistanceCode> codes) {
      const double bound = std::min(0x1p63, queries.vectors.add_max_error(query, get_radius(query)));
      const auto threshold = std::bit_cast<DistanceCode>(static_cast<float>(bound * bound));
      const std::span points(matches.data(), find_codes_up_to(codes, threshold, nullptr, matches.data()));
      for (uint32_t& point : points) point = members[point];
      if (!points.empty()) visit(query, points);
    });
  });
}

DistanceCode select_nearest_cells(std::span<const DistanceCode> codes, size_t count, DistanceCode lower_bound,
                                  Buffer<uint32_t>& cells) {
  const DistanceCode threshold = find_threshold(codes, count);
  const size_t first = cells.size();
  uint32_t* matches = cells.append_uninitialized(codes.size());
  const size_t match_count = find_codes_up_to(codes, threshold, nullptr, matches);
  size_t selected_count = 0;
  for (size_t i = 0, tie_count = 0; i < match_count; ++i) {
    const DistanceCode code = codes[matches[i]];
    if (code > lower_bound && (code < threshold || ++tie_count <= 2 * count))
      matches[selected_count++] = matches[i];
  }
  cells.resize(first + selected_count);
  return threshold;
}

}  // namespace pgc::ivf
