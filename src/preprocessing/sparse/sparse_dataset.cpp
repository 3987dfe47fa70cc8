#include "preprocessing/sparse/sparse_dataset.h"

#include "preprocessing/deduplication.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"

namespace pgc {

SparseDataset::SparseDataset(const FeatureTable& table, const TableStatistics& statistics,
                             const PreprocessingOptions& options)
    : type(table.get_columns()[0].sparse_type),
      weighting(type, options),
      rows_(table.get_columns()[0].sparse_rows) {
  UniqueRows unique_rows = deduplicate_rows(table, statistics, std::array{uint32_t{0}}, true);
  const ProgressPhase phase("scaling");
  row_to_point = std::move(unique_rows.row_to_point);
  const Points& codes = unique_rows.points.get_dense();
  weights = codes.weights;
  for_each_index({0, size()}, 128, [&](size_t i) {
    value_indices_.push_back(rows_->find_value(codes[i][0]));
    points.offsets.push_back(points.offsets.back() + get_numbers(i).size());
  });
  index_terms();
  if (weighting.has_idf()) compute_idf();

  points.values.resize(points.entry_count());
  parallel_for_blocks(size(), points.estimate_row_cost(16), [&](IndexRange block) {
    Buffer<double> weighted;
    for (size_t i = block.begin; i < block.end; ++i) {
      const std::span<const double> numbers = get_numbers(i);
      const uint32_t* term_indices = points.get_row(i).indices;
      weighted.resize(numbers.size());
      for (size_t e = 0; e < numbers.size(); ++e)
        weighted[e] = weighting.transform_number(numbers[e]) * (idf.empty() ? 1 : idf[term_indices[e]]);
      weighting.scale_vector(weighted, 0, points.values.data() + points.offsets[i]);
    }
  });
}

void SparseDataset::index_terms() {
  points.indices.resize(points.offsets.back());
  const auto fill_indices = [&](const auto& get_term_index) {
    for_each_index({0, size()}, points.estimate_row_cost(16), [&](size_t i) {
      uint32_t* indices = points.indices.data() + points.offsets[i];
      for (const uint32_t id : rows_->get_term_ids(value_indices_[i])) *indices++ = get_term_index(id);
    });
  };
  // A small group must not take time in proportion to the terms of all groups.
  if (const size_t id_count = rows_->get_terms().size(); id_count > 16 * points.entry_count()) {
    DenseIdMap<uint32_t, decltype([](uint32_t id) { return mix64(id); })> indices;
    fill_indices([&](uint32_t id) { return indices.add(id); });
    term_ids_ = indices.get_keys();
  } else {
    Buffer<uint32_t> indices(id_count, TermDictionary::kAbsent);
    fill_indices([&](uint32_t id) {
      if (indices[id] == TermDictionary::kAbsent) [[unlikely]] {
        indices[id] = static_cast<uint32_t>(term_ids_.size());
        term_ids_.push_back(id);
      }
      return indices[id];
    });
  }
  points.column_count = term_ids_.size();
}

// Without smoothing, so that scaling all row weights changes nothing.
void SparseDataset::compute_idf() {
  idf.assign(points.column_count, 0);
  double total_weight = 0;
  for_each_index({0, size()}, points.estimate_row_cost(8), [&](size_t i) {
    const double weight = weights[i];
    total_weight += weight;
    for (size_t e = points.offsets[i]; e < points.offsets[i + 1]; ++e) idf[points.indices[e]] += weight;
  });
  parallel_for(idf.size(), 32, [&, log_total = std::log(total_weight)](size_t term) {
    idf[term] = 1 + std::max(0.0, log_total - std::log(idf[term]));
  });
}

SparseMatrix compute_sparse_means(const SparseDataset& dataset, std::span<const int32_t> labels,
                                  size_t cluster_count) {
  const SparseMatrix& points = dataset.points;
  const GroupedIndices members(labels, cluster_count);
  SparseMatrix means{points.column_count};
  Buffer<double> sums(points.column_count, 0.0);
  // Every term of the cluster, some of them more than once.
  Buffer<uint32_t> terms;
  InterruptPoller poller;
  for (size_t c = 0; c < cluster_count; ++c) {
    double total_weight = 0;
    terms.clear();
    for (const uint32_t i : members.get_members(c)) {
      const SparseVector point = points.get_row(i);
      const double weight = dataset.weights[i];
      total_weight += weight;
      uint32_t* end = terms.append_uninitialized(point.size);
      for (size_t e = 0; e < point.size; ++e) {
        *end = point.indices[e];
        end += sums[point.indices[e]] == 0 ? 1 : 0;
        sums[point.indices[e]] += weight * point.values[e];
      }
      terms.resize(end - terms.data());
      poller.add_cost(64 + 16 * point.size);
    }
    for_each_index({0, terms.size()}, 32, [&](size_t i) {
      if (const double sum = std::exchange(sums[terms[i]], 0.0); sum != 0)
        means.add_entry(terms[i], static_cast<float>(sum / total_weight));
    });
    means.finish_row();
  }
  return means;
}

}  // namespace pgc
