#include "pipeline/partial_labels/partial_label_fit.h"

#include <charconv>
#include <cmath>

#include "preprocessing/reduction/reduction.h"
#include "runtime/grouped_indices.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// NaN unless `text` is a finite number.
double parse_label_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && std::isfinite(number) ? number : NAN;
}

void sort_seed_ids(Buffer<uint32_t>& seed_ids, const StringPool& names) {
  const bool is_numeric = std::ranges::none_of(
      seed_ids, [&](uint32_t id) { return std::isnan(parse_label_number(names.get_text(id))); });
  const auto get_key = [&](uint32_t id) {
    return std::pair(is_numeric ? parse_label_number(names.get_text(id)) : 0, names.get_text(id));
  };
  sort_by(seed_ids, 128, [&](uint32_t a, uint32_t b) { return get_key(a) < get_key(b); });
}

// The term of the k-means objective for a point of weight 1 at `distance` from its center.
double convert_to_cost(const MetricSpace& space, double distance) {
  if (space.is_on_sphere()) return space.to_reduced_radius(std::min(distance, space.to_distance(4 - 1e-12)));
  return space.is_reduced_distance_squared() ? distance * distance : distance;
}

}  // namespace

PartialLabelFit::PartialLabelFit(const FeatureTable& table, const TableStatistics& statistics,
                                 NoticeCollector& notices)
    : labels_(table.get_partial_labels()), statistics_(statistics) {
  if (!labels_) return;
  weights_.resize(table.has_weights() ? table.row_count() : 0);
  for_each_index({0, weights_.size()}, 2, [&](size_t row) { weights_[row] = table.get_weight(row); });
  if (labels_->has_seeds()) collect_seed_rows(notices);
  link_groups_.emplace(*labels_,
                       [&](size_t row) { return statistics.row_statuses[row] == RowStatus::fitted; });
  if (link_groups_->size() == 0) link_groups_.reset();
}

void PartialLabelFit::collect_seed_rows(NoticeCollector& notices) {
  const StringPool& names = labels_->dictionary->seed_names;
  struct IdHash {
    uint64_t operator()(uint32_t id) const { return mix64(id); }
  };
  DenseIdMap<uint32_t, IdHash> fitted_ids;
  const auto for_each_labeled_row = [&](const auto& visit) {
    for_each_index({0, labels_->seed_ids.size()}, 32, [&](size_t row) {
      if (const uint32_t id = labels_->seed_ids[row]; id != PartialLabels::kNone)
        visit(row, id, statistics_.row_statuses[row] == RowStatus::fitted);
    });
  };
  for_each_labeled_row([&](size_t, uint32_t id, bool is_fitted) {
    if (is_fitted) fitted_ids.add(id);
  });
  if (fitted_ids.size() > limits::kMaxClusters) {
    throw Error(ErrorCode::limit_exceeded,
                concat("\"seed_labels\" has ", fitted_ids.size(), " distinct labels, but the maximum is ",
                       limits::kMaxClusters));
  }
  seed_ids_ = fitted_ids.get_keys();
  sort_seed_ids(seed_ids_, names);
  DenseIdMap<uint32_t, IdHash> labels;
  for (const uint32_t id : seed_ids_) labels.add(id);

  std::optional<std::string_view> unused_name;
  for_each_labeled_row([&](size_t row, uint32_t id, bool is_fitted) {
    if (is_fitted) {
      seed_rows_.push_back({labels.find(id), static_cast<uint32_t>(row), get_weight(row)});
    } else if (labels.find(id) == IdHashTable::kAbsent) {
      unused_name = std::min(unused_name.value_or(names.get_text(id)), names.get_text(id));
    }
  });
  if (unused_name) {
    notices.add({concat("seed label '", truncate_text(*unused_name), "' starts no cluster"),
                 "Label a row that has no missing value and a positive weight.",
                 "Each of its rows is skipped or has weight 0."});
  } else if (seed_rows_.empty()) {
    notices.add({"no row has a seed label", "Label some rows, or omit \"seed_labels\".", {}});
  }
}

void PartialLabelFit::set_seed_points(Dataset& dataset) const {
  if (!has_seeds()) return;
  auto seeds = std::make_shared<SeedPoints>();
  for (const uint32_t id : seed_ids_) {
    const std::string_view name = labels_->dictionary->seed_names.get_text(id);
    seeds->names_memory.add_bytes(2 * sizeof(std::string) + name.size());
    seeds->names.emplace_back(name);
  }
  seeds->entries = seed_rows_;
  parallel_for(seed_rows_.size(), 16,
               [&](size_t i) { seeds->entries[i].index = dataset.row_to_point[seed_rows_[i].index]; });
  sort_seed_entries(seeds->entries);
  dataset.seeds = std::move(seeds);
}

// Sets `rows` to the fitted rows, ordered by unit, then by point and weight.
Buffer<PartialLabelFit::Unit> PartialLabelFit::find_units(const Dataset& dataset,
                                                          Buffer<uint32_t>& rows) const {
  const Buffer<uint32_t>& row_to_point = dataset.row_to_point;
  const size_t point_count = dataset.input.size();
  Buffer<uint32_t> unit_ids = row_to_point;
  for_each_index({0, link_groups_->size()}, 16 * link_groups_->get_mean_size(), [&](size_t group) {
    if (link_groups_->get_rows(group).size() == 1) return;
    for (const uint32_t row : link_groups_->get_rows(group)) unit_ids[row] = point_count + group;
  });
  const GroupedIndices rows_by_unit(unit_ids.size(), point_count + link_groups_->size(), [&](size_t row) {
    return unit_ids[row] == kNoPoint ? int64_t{-1} : int64_t{unit_ids[row]};
  });
  rows = Buffer<uint32_t>(rows_by_unit.get_indices());
  Buffer<Unit> units;
  InterruptPoller poller;
  for (size_t id = 0; id < rows_by_unit.group_count(); ++id) {
    const IndexRange range = rows_by_unit.get_range(id);
    poller.add_cost(16 + 128 * range.size());
    if (range.size() == 0) continue;
    const std::span unit_rows = std::span(rows).subspan(range.begin, range.size());
    sort_by(unit_rows, 32, [&](uint32_t a, uint32_t b) {
      return std::pair(row_to_point[a], get_weight(a)) < std::pair(row_to_point[b], get_weight(b));
    });
    uint64_t member_hash = 0;
    for (const uint32_t row : unit_rows)
      member_hash += hash_term(std::bit_cast<uint64_t>(get_weight(row)), row_to_point[row]);
    const uint64_t link_hash =
        id < point_count ? 0 : labels_->dictionary->link_hashes[link_groups_->get_link_id(id - point_count)];
    units.push_back({row_to_point[unit_rows[member_hash % range.size()]], member_hash, link_hash, range});
  }
  sort_by(units, 16, [](const Unit& a, const Unit& b) {
    return std::tie(a.point, a.member_hash, a.link_hash) < std::tie(b.point, b.member_hash, b.link_hash);
  });
  return units;
}

void PartialLabelFit::collapse_links(Dataset& dataset) {
  const ProgressPhase phase("merging linked rows");
  Buffer<uint32_t> rows;
  const Buffer<Unit> units = find_units(dataset, rows);
  Buffer<uint32_t>& row_to_point = dataset.row_to_point;
  original_points_ = std::move(dataset.input.get_dense());
  Points means(Matrix(units.size(), original_points_.dims()), Buffer<double>(units.size(), 0.0));
  means.space = original_points_.space;
  const size_t unit_cost = (1 + rows.size() / units.size()) * (128 + 16 * means.dims());
  parallel_for_blocks(units.size(), unit_cost, [&](IndexRange block) {
    MeanPointBuilder builder(means.space);
    for (size_t u = block.begin; u < block.end; ++u) {
      const IndexRange range = units[u].row_range;
      if (row_to_point[rows[range.begin]] == row_to_point[rows[range.end - 1]]) {
        means.coords.set_row(u, original_points_[units[u].point]);
        continue;
      }
      for_each_index(range, 64 + 8 * means.dims(), [&](size_t i) {
        builder.add_point(original_points_[row_to_point[rows[i]]], get_weight(rows[i]));
      });
      builder.extract_mean(means.coords[u]);
    }
  });

  row_to_member_.assign(row_to_point.size(), kNoPoint);
  InterruptPoller poller;
  for (uint32_t u = 0; u < units.size(); ++u) {
    for (size_t i = units[u].row_range.begin; i < units[u].row_range.end; ++i) {
      poller.add_cost(128);
      const uint32_t point = std::exchange(row_to_point[rows[i]], u);
      if (i == units[u].row_range.begin || members_.back().point != point) members_.push_back({point, u, 0});
      members_.back().weight += get_weight(rows[i]);
      means.weights[u] += get_weight(rows[i]);
      row_to_member_[rows[i]] = members_.size() - 1;
    }
  }
  dataset.input = std::move(means);
}

void PartialLabelFit::prepare_dataset(Dataset& dataset) {
  // Otherwise the result is that without `must_link`.
  if (link_groups_ && link_groups_->size() < link_groups_->get_row_count()) collapse_links(dataset);
  set_seed_points(dataset);
}

void PartialLabelFit::expand_links(Dataset& dataset, FitResult& fit) {
  if (!link_groups_) return;
  group_components_.resize(link_groups_->size());
  parallel_for(group_components_.size(), 64, [&](size_t group) {
    group_components_[group] = fit.labels[dataset.row_to_point[link_groups_->get_rows(group)[0]]];
  });
  if (members_.empty()) return;

  const MetricSpace fitted_space =
      (dataset.reduced ? dataset.reduced->dataset : dataset).input.get_view().space;
  dataset.reduced.reset();
  dataset.input = {};
  Points points(Matrix(members_.size(), original_points_.dims()), Buffer<double>(members_.size()));
  points.space = original_points_.space;
  const Buffer<int32_t> unit_labels = std::exchange(fit.labels, Buffer<int32_t>(members_.size()));
  fit.distances.resize(members_.size());
  fit.objective = parallel_sum(members_.size(), 256 + fit.state->estimate_predict_cost(), [&](size_t i) {
    const auto [point, unit, weight] = members_[i];
    points.coords.set_row(i, original_points_[point]);
    points.weights[i] = weight;
    fit.labels[i] = unit_labels[unit];
    fit.distances[i] = fit.state->compute_distance(points[i], fit.labels[i]);
    return weight * convert_to_cost(fitted_space, fit.distances[i]);
  });
  original_points_ = {};
  members_ = {};
  dataset.input = std::move(points);
  dataset.row_to_point = std::move(row_to_member_);
  set_seed_points(dataset);
}

void PartialLabelFit::assign_unfitted_rows(const Model& model, const FeatureTable& table,
                                           Assignments& assignments) const {
  if (!link_groups_) return;
  Scorer scorer(model);
  const size_t row_cost = 256 + 16 * table.feature_count() + model.get_state().estimate_predict_cost();
  for_each_index({0, table.row_count()}, row_cost, [&](size_t row) {
    const std::optional<size_t> group =
        link_groups_->find_group(table.get_partial_labels()->get_link_id(row));
    const double* point = group ? scorer.encode_row(table, row) : nullptr;
    if (point == nullptr) return;
    const int32_t component = group_components_[*group];
    assignments.set(
        row, {model.get_cluster_number(component), model.get_state().compute_distance(point, component)},
        row);
  });
}

}  // namespace pgc
