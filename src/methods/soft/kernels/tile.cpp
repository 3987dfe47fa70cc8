#include "methods/soft/kernels/tile.h"

#include <cmath>

#include "linalg/reproducible_sums.h"

namespace pgc::soft {
namespace {

// Whether the scatter matrix is accumulated row by row.
bool is_high_dimensional(const FeatureLayout& layout) {
  return layout.form == CovarianceForm::full && layout.continuous_dims >= 32;
}

// A row with at most this weighted membership contributes far less than the rounding error of the sums.
double get_negligible_weight(const MutableSufficientStatistics& statistics, size_t c) {
  return 1e-20 * statistics.get_membership_sum(c);
}

size_t pad_row_count(size_t row_count) {
  return (row_count + kRowMultiple - 1) / kRowMultiple * kRowMultiple;
}

// The extra cache line keeps the columns from mapping to the same cache sets.
size_t compute_column_stride(size_t capacity) {
  return capacity == 1 ? kSingleRowStride : capacity + kSingleRowStride;
}

}  // namespace

size_t Tile::compute_column_count(const FeatureLayout& layout, size_t cluster_count, Mode mode) {
  return 2 + layout.get_numeric_dims() + cluster_count +
         (mode == Mode::fitting ? cluster_count + layout.get_numeric_dims() + 1 : 0);
}

size_t Tile::compute_capacity(const FeatureLayout& layout, size_t cluster_count) {
  constexpr size_t kMaxValueCount = 1 << 15;
  return std::min(kMaxTileRowCount,
                  pad_row_count(1 + kMaxValueCount / (layout.space.dims() + cluster_count)));
}

size_t Tile::estimate_bytes(const FeatureLayout& layout, size_t cluster_count) {
  return compute_column_count(layout, cluster_count, Mode::fitting) *
             compute_column_stride(compute_capacity(layout, cluster_count)) * sizeof(double) +
         (is_high_dimensional(layout) ? ScatterAccumulator::estimate_bytes(layout.continuous_dims) : 0);
}

Tile::Tile(const SoftState& model, size_t point_count, Mode mode)
    : model_(model),
      layout_(model.get_layout()),
      cluster_count_(model.get_component_count()),
      capacity_(point_count == 1 && mode == Mode::scoring
                    ? 1
                    : std::min(pad_row_count(point_count), compute_capacity(layout_, cluster_count_))),
      stride_(compute_column_stride(capacity_)),
      storage_(inline_storage_.data()) {
  const size_t value_count = compute_column_count(layout_, cluster_count_, mode) * stride_;
  if (value_count > inline_storage_.size()) {
    heap_storage_.resize(value_count);
    storage_ = heap_storage_.data();
  }
  if (layout_.get_category_count() > 0) slots_.resize(layout_.get_category_count() * capacity_);
}

void Tile::compute_costs(const double* points, const double* point_weights, size_t point_count,
                         size_t prefetch_count) {
  point_count_ = point_count;
  padded_row_count_ = capacity_ == 1 ? 1 : pad_row_count(point_count);
  const size_t dims = layout_.space.dims();
  const size_t column_length = capacity_ == 1 ? kSingleRowStride : padded_row_count_;
  std::fill(get_weights() + point_count, get_weights() + column_length, 0.0);
  if (point_weights == nullptr) {
    std::fill_n(get_weights(), point_count, 1.0);
  } else {
    std::copy_n(point_weights, point_count, get_weights());
  }
  transpose_tile(points, dims, point_count, layout_.get_numeric_dims(), get_numeric_columns());
  for (size_t q = 0; q < layout_.get_category_count(); ++q) {
    for (size_t i = 0; i < point_count; ++i)
      slots_[q * capacity_ + i] = layout_.get_slot(q, points[i * dims + layout_.get_numeric_dims() + q]);
  }
  if (layout_.has_missing_values) {
    imputer_.find_missing(layout_, points, point_count);
    for (size_t j = 0; j < layout_.get_numeric_dims(); ++j)
      std::fill(get_numeric_columns()[j] + point_count, get_numeric_columns()[j] + column_length, 0.0);
  }
  const size_t cycle_estimate = column_length * layout_.estimate_cycles();
  constexpr size_t kValuesPerCacheLine = 8;
  for (size_t i = 0; point_weights != nullptr && i < prefetch_count; i += kValuesPerCacheLine)
    __builtin_prefetch(point_weights + point_count + i);
  const size_t prefetch_value_count = prefetch_count * dims;
  const size_t prefetch_per_cluster = prefetch_count == 0 ? 0 : prefetch_value_count / cluster_count_ + 1;
  for (size_t c = 0, prefetched_count = 0; c < cluster_count_; ++c) {
    for (; prefetched_count < std::min(prefetch_value_count, (c + 1) * prefetch_per_cluster);
         prefetched_count += kValuesPerCacheLine)
      __builtin_prefetch(points + point_count * dims + prefetched_count, 0, 2);
    compute_cluster_costs(c);
    poller_.add_cost(cycle_estimate);
  }
}

void Tile::compute_cluster_costs(size_t c) {
  const CostCoefficients& coefficients = model_.get_cost_coefficients();
  double* out = get_costs()[c];
  if (!imputer_.empty()) imputer_.impute_for_cost(model_, c, get_numeric_columns());
  if (layout_.form == CovarianceForm::full) {
    compute_whitened_distances(get_numeric_columns(), layout_.continuous_dims,
                               coefficients.whitening_factors[c], coefficients.shifts[c],
                               coefficients.bases[c], out);
  } else {
    const double* scales =
        layout_.form == CovarianceForm::diagonal ? coefficients.whitening_factors[c] : nullptr;
    compute_squared_distances(get_numeric_columns(), layout_.continuous_dims,
                              model_.get_parameters().centers[c], scales, coefficients.bases[c], out);
  }
  if (layout_.get_count_dims() > 0)
    add_linear_costs(get_columns(2 + layout_.continuous_dims), layout_.get_count_dims(),
                     coefficients.poisson_coefficients[c], out);
  for (size_t q = 0; q < layout_.get_category_count(); ++q) {
    const double* level_costs = coefficients.level_costs[c];
    const uint32_t* slots = &slots_[q * capacity_];
    for (size_t i = 0; i < point_count_; ++i) out[i] += level_costs[slots[i]];
  }
  if (!imputer_.empty()) imputer_.correct_costs(out);
}

void Tile::assign_labels(int32_t* labels) {
  find_argmax(model_.get_membership_rule(), get_costs(), cluster_count_, get_best_clusters());
  for (size_t i = 0; i < point_count_; ++i) labels[i] = static_cast<int32_t>(get_best_clusters()[i]);
}

double Tile::write_memberships(double* out) {
  const ObjectiveSums totals = compute_memberships(model_.get_membership_rule(), get_costs(), cluster_count_,
                                                   get_weights(), false, get_costs());
  for (size_t c = 0; out != nullptr && c < cluster_count_; ++c) {
    for (size_t i = 0; i < point_count_; ++i) out[i * cluster_count_ + c] = get_costs()[c][i];
  }
  return totals.objective;
}

void Tile::accumulate_memberships(const MutableSufficientStatistics& statistics, bool with_costs) {
  preserves_costs_ = with_costs;
  const ObjectiveSums totals = compute_memberships(model_.get_membership_rule(), get_costs(), cluster_count_,
                                                   get_weights(), true, get_weighted_memberships());
  statistics.get_total_weight() += sum_values(get_weights(), padded_row_count_);
  statistics.get_objective() += totals.objective;
  statistics.get_log_term_sum() += totals.log_term_sum;
  for (size_t c = 0; c < cluster_count_; ++c) {
    statistics.get_membership_sum(c) += sum_values(get_weighted_memberships()[c], padded_row_count_);
    if (with_costs)
      statistics.get_cost_sum(c) +=
          sum_products(get_weighted_memberships()[c], get_costs()[c], padded_row_count_);
  }
}

void Tile::accumulate_labels(const int32_t* labels, const MutableSufficientStatistics& statistics) {
  for (size_t c = 0; c < cluster_count_; ++c)
    std::fill_n(get_weighted_memberships()[c], padded_row_count_, 0.0);
  for (size_t i = 0; i < point_count_; ++i) {
    get_weighted_memberships()[labels[i]][i] = get_weights()[i];
    statistics.get_membership_sum(labels[i]) += get_weights()[i];
  }
}

// In high dimensions nearly every row has significant membership in one cluster only.
void Tile::add_scatter_by_row(size_t c, size_t continuous_dims,
                              const MutableSufficientStatistics& statistics) {
  const double negligible_weight = get_negligible_weight(statistics, c);
  const double* center = model_.get_parameters().centers[c];
  const ColumnView tile = get_numeric_columns();
  double* first_moments = statistics.get_first_moments(c);
  if (!scatter_accumulator_) scatter_accumulator_.emplace(continuous_dims, capacity_);
  for (size_t i = 0; i < point_count_; ++i) {
    if (get_weighted_memberships()[c][i] <= negligible_weight) continue;
    const double root = std::sqrt(get_weighted_memberships()[c][i]);
    double* scaled = scatter_accumulator_->append_vector(statistics.get_second_moments(c));
    for (size_t j = 0; j < continuous_dims; ++j) scaled[j] = root * (tile[j][i] - center[j]);
    for (size_t j = 0; j < continuous_dims; ++j) first_moments[j] += root * scaled[j];
  }
  scatter_accumulator_->flush(statistics.get_second_moments(c));
}

void Tile::add_moments(const FeatureLayout& layout, const MutableSufficientStatistics& statistics) {
  const size_t continuous_dims = layout.continuous_dims;
  for (size_t c = 0; c < cluster_count_; ++c) {
    const double* center = model_.get_parameters().centers[c];
    const double* weighted_memberships = get_weighted_memberships()[c];
    if (!imputer_.empty())
      imputer_.impute_for_moments(model_, c, get_numeric_columns(), weighted_memberships,
                                  statistics.get_second_moments(c));
    if (is_high_dimensional(layout)) {
      add_scatter_by_row(c, continuous_dims, statistics);
    } else if (layout.form == CovarianceForm::full) {
      add_scatter(get_numeric_columns(), continuous_dims, center, weighted_memberships,
                  get_negligible_weight(statistics, c), get_scratch(), statistics.get_first_moments(c),
                  statistics.get_second_moments(c));
    } else {
      soft::add_moments(get_numeric_columns(), continuous_dims, center, weighted_memberships,
                        statistics.get_first_moments(c),
                        layout.form == CovarianceForm::diagonal ? statistics.get_second_moments(c) : nullptr);
    }
    if (layout.get_count_dims() > 0)
      soft::add_moments(get_columns(2 + continuous_dims), layout.get_count_dims(), center + continuous_dims,
                        weighted_memberships, statistics.get_first_moments(c) + continuous_dims, nullptr);
    double* sums = statistics.get_level_sums(c);
    for (size_t i = 0; layout.get_category_count() > 0 && i < point_count_; ++i) {
      for (size_t q = 0; q < layout.get_category_count(); ++q)
        sums[slots_[q * capacity_ + i]] += weighted_memberships[i];
    }
    poller_.add_cost(padded_row_count_ * layout.estimate_cycles());
  }
}

void Tile::compute_row_terms(size_t c, size_t row_index, double* terms, double* __restrict deviations) {
  const double membership = terms[0] = get_weighted_memberships()[c][row_index];
  terms[1] = membership * get_costs()[c][row_index];
  double* weighted = terms + 2;
  double* products = weighted + layout_.get_numeric_dims();
  std::fill_n(products, layout_.get_second_moment_count(), 0.0);
  if (!imputer_.empty())
    imputer_.impute_row_for_moments(model_, c, get_numeric_columns(), row_index, membership, products);

  const double* center = model_.get_parameters().centers[c];
  const ColumnView tile = get_numeric_columns();
  for (size_t j = 0; j < layout_.get_numeric_dims(); ++j) {
    deviations[j] = tile[j][row_index] - center[j];
    weighted[j] = membership * deviations[j];
  }
  for (size_t j = 0; layout_.form != CovarianceForm::spherical && j < layout_.continuous_dims; ++j) {
    const double factor = weighted[j];
    for (size_t l = layout_.form == CovarianceForm::full ? 0 : j; l <= j; ++l)
      *products++ += factor * deviations[l];
  }
}

void Tile::add_row_terms(const Points& points, IndexRange range, ReproducibleSums& sums) {
  // A row is left out of a cluster if its membership is at most this fraction of its maximum membership.
  constexpr double kNegligibleFraction = 0x1p-64;
  compute_costs(points[range.begin], &points.weights[range.begin], range.size());
  preserves_costs_ = true;
  Buffer<double> objectives(padded_row_count_, 0.0);
  Buffer<double> log_terms(padded_row_count_, 0.0);
  compute_memberships(model_.get_membership_rule(), get_costs(), cluster_count_, get_weights(), true,
                      get_weighted_memberships(), {objectives.data(), log_terms.data()});

  const size_t total_count = SufficientStatistics::get_value_count(layout_, 0);
  TermBuffer total_terms(sums, 0, total_count);
  for (size_t i = 0; i < point_count_; ++i) {
    const MutableSufficientStatistics terms(layout_, {total_terms.append_row(), total_count});
    terms.get_total_weight() = get_weights()[i];
    terms.get_objective() =
        objectives[i] + model_.compute_constant_objective(points, {range.begin + i, range.begin + i + 1});
    terms.get_log_term_sum() = log_terms[i];
  }
  total_terms.flush();

  Buffer<double> max_memberships(point_count_, 0.0);
  for_each_index({0, cluster_count_}, point_count_, [&](size_t c) {
    for (size_t i = 0; i < point_count_; ++i)
      max_memberships[i] = std::max(max_memberships[i], get_weighted_memberships()[c][i]);
  });
  const size_t term_count =
      SufficientStatistics::get_value_count(layout_, 1) - total_count - layout_.get_slot_count();
  Buffer<double> deviations(layout_.get_numeric_dims());
  for (size_t c = 0; c < cluster_count_; ++c) {
    const size_t first_index = SufficientStatistics::get_value_count(layout_, c);
    const double* memberships = get_weighted_memberships()[c];
    TermBuffer cluster_terms(sums, first_index, term_count);
    for (size_t i = 0; i < point_count_; ++i) {
      if (memberships[i] <= kNegligibleFraction * max_memberships[i]) continue;
      compute_row_terms(c, i, cluster_terms.append_row(), deviations.data());
      for (size_t q = 0; q < layout_.get_category_count(); ++q)
        sums.add(first_index + term_count + slots_[q * capacity_ + i], memberships[i]);
      poller_.add_cost(4 * term_count + 16 * layout_.get_category_count());
    }
    cluster_terms.flush();
    poller_.add_cost(point_count_ + term_count);
  }
}

}  // namespace pgc::soft
