#include "model/linked_rows.h"

#include <cmath>

#include "methods/capabilities/cluster_constraints.h"
#include "runtime/parallel.h"
#include "runtime/row_hash.h"
#include "runtime/sort.h"

namespace pgc {

LinkGroups::LinkGroups(const PartialLabels& labels, const std::function<bool(size_t row)>& is_included) {
  Buffer<uint64_t> keys;
  for_each_index({0, labels.link_ids.size()}, 16, [&](size_t row) {
    if (labels.link_ids[row] != PartialLabels::kNone && is_included(row))
      keys.push_back(pack_sort_key(labels.link_ids[row], row));
  });
  sort_keys(keys);
  for_each_index({0, keys.size()}, 8, [&](size_t i) {
    if (link_ids_.empty() || link_ids_.back() != get_sort_value(keys[i])) {
      link_ids_.push_back(get_sort_value(keys[i]));
      offsets_.push_back(i);
    }
    rows_.push_back(get_sort_index(keys[i]));
  });
  offsets_.push_back(rows_.size());
}

std::optional<size_t> LinkGroups::find_group(uint32_t link_id) const {
  const uint32_t* found = std::ranges::lower_bound(link_ids_, link_id);
  if (found == link_ids_.end() || *found != link_id) return std::nullopt;
  return found - link_ids_.begin();
}

void MeanPointBuilder::add_point(const double* point, double weight) {
  members_.push_back({hash_row<ValueEquality::bitwise>({point, space_.dims()}, 0), weight, point});
}

void MeanPointBuilder::extract_mean(double* mean) {
  sort_by(members_, 8, [](const Member& a, const Member& b) {
    return std::pair(a.hash, a.weight) < std::pair(b.hash, b.weight);
  });
  compute_numeric_means(mean);
  for (size_t dim = space_.numeric_dims; dim < space_.dims(); ++dim) mean[dim] = compute_mode(dim);
  if (space_.is_on_sphere()) {
    // Opposite points cancel.
    if (has_zero_norm(mean, space_.numeric_dims, Metric::cosine))
      std::copy_n(members_[0].point, space_.numeric_dims, mean);
    normalize_vector(mean, space_.numeric_dims);
  }
  members_.clear();
}

// A running mean, which is exact for equal values.
void MeanPointBuilder::compute_numeric_means(double* mean) {
  const size_t dims = space_.numeric_dims;
  totals_.assign(dims, 0);
  std::fill_n(mean, dims, 0.0);
  for_each_index({0, members_.size()}, 64 + 8 * dims, [&](size_t i) {
    const auto [hash, weight, point] = members_[i];
    for (size_t j = 0; j < dims; ++j) {
      if (std::isnan(point[j])) continue;
      totals_[j] += weight;
      mean[j] += weight / totals_[j] * (point[j] - mean[j]);
    }
  });
  for (size_t j = 0; j < dims; ++j) {
    if (totals_[j] == 0) mean[j] = std::nan("");
  }
}

// A tie goes to the first member in hash order, which favors no level.
double MeanPointBuilder::compute_mode(size_t dim) {
  // Index 0 is for an unseen level. Only the entries of the members are initialized.
  totals_.resize(space_.categories[dim - space_.numeric_dims].level_count + 1);
  const auto for_each_level = [&](const auto& visit) {
    for_each_index({0, members_.size()}, 32, [&](size_t i) {
      const double level = members_[i].point[dim];
      if (!std::isnan(level)) visit(level, members_[i].weight, totals_[static_cast<size_t>(level + 1)]);
    });
  };
  for_each_level([](double, double, double& total) { total = 0; });
  for_each_level([](double, double weight, double& total) { total += weight; });
  double mode = std::nan("");
  double max_total = 0;
  for_each_level([&](double level, double, double total) {
    if (total > max_total) std::tie(mode, max_total) = std::pair(level, total);
  });
  return mode;
}

void require_must_link_support(const MethodSpec& method_spec) {
  const Method& method = method_spec.get_method();
  if (const ClusterConstraints* constraints = method.get_cluster_constraints();
      constraints != nullptr && constraints->get_max_radius()) {
    throw Error(ErrorCode::feature_not_supported, R"(cannot use "must_link" with "max_radius")",
                "Omit one of the two.", "The radius would hold only for the mean of the linked rows.");
  }
  if (method.get_capabilities().accepts_must_link) return;
  throw Error(ErrorCode::feature_not_supported,
              concat("cannot use \"must_link\" with cluster.", method_spec.get_name()),
              "Use cluster.kmeans with its default criterion, or aggregate the linked rows in the source.");
}

void assign_linked_rows(const Model& model, const FeatureTable& table, Assignments& assignments) {
  const PartialLabels* labels = table.get_partial_labels().get();
  if (labels == nullptr || assignments.row_count() == 0) return;
  const LinkGroups groups(*labels, [&](size_t row) { return assignments[row].cluster != kSkippedRow; });
  const Encoding& encoding = model.get_encoding();
  const FittedState& state = model.get_state();
  const size_t row_cost = 256 + encoding.get_metric_transform().estimate_point_cost(table.feature_count()) +
                          state.estimate_predict_cost();
  parallel_for_blocks(groups.size(), groups.get_mean_size() * row_cost, [&](IndexRange block) {
    MeanPointBuilder builder(encoding.get_space());
    Matrix points(0, encoding.dims());
    Buffer<double> mean(encoding.dims());
    InterruptPoller poller;
    for (size_t group = block.begin; group < block.end; ++group) {
      const std::span<const uint32_t> rows = groups.get_rows(group);
      if (rows.size() == 1) continue;
      const bool has_weight =
          std::ranges::any_of(rows, [&](size_t row) { return table.get_weight(row) > 0; });
      points.resize_rows(rows.size());
      for (size_t i = 0; i < rows.size(); ++i) {
        poller.add_cost(row_cost);
        encoding.encode(table[rows[i]], points[i]);
        if (const double weight = has_weight ? table.get_weight(rows[i]) : 1; weight > 0)
          builder.add_point(points[i], weight);
      }
      builder.extract_mean(mean.data());
      const int32_t component = state.predict_label(mean.data());
      for (size_t i = 0; i < rows.size(); ++i) {
        poller.add_cost(row_cost);
        assignments.set(rows[i],
                        {model.get_cluster_number(component), state.compute_distance(points[i], component)},
                        rows[i]);
      }
    }
  });
}

}  // namespace pgc
