#include "methods/kmeans/kmeans_state.h"

#include "distance/euclidean.h"
#include "linalg/reproducible_sums.h"
#include "runtime/limits.h"

namespace pgc::kmeans {
namespace {

const Matrix& get_state_centers(const FittedState& fitted) {
  return dynamic_cast<const KMeansState&>(fitted).get_centers();
}

Matrix compute_means(const FittedState& current, std::span<const double> summary, const MetricSpace& space) {
  Matrix centers = get_state_centers(current);
  ClusterSums sums(centers.row_count(), centers.column_count());
  for_each_block({0, sums.get_values().size()}, 4, [&](IndexRange block) {
    std::copy_n(&summary[block.begin], block.size(), &sums.get_values()[block.begin]);
  });
  sums.move_to_means(centers, space);
  return centers;
}

}  // namespace

KMeansState::KMeansState(Matrix centers, MetricSpace space, Buffer<double> prices)
    : centers_(std::move(centers)), space_(std::move(space)), prices_(std::move(prices)) {
  // Building this index takes a temporary copy of the centers, so it precedes the other.
  if (prices_.empty() && QuantizedCenterIndex::is_suitable(space_, centers_.row_count()))
    quantized_index_.emplace(centers_, index_);
  index_.assign(centers_, space_);
  index_.set_prices(prices_);
}

Json KMeansState::save() const {
  Json saved = Json::make_object();
  saved.set("centers", centers_);
  if (!prices_.empty()) saved.set("prices", prices_);
  return saved;
}

std::unique_ptr<FittedState> load_kmeans_state(JsonView saved, const MetricSpace& space) {
  // Above every cost, and small enough that the sum is finite.
  constexpr double kMaxPrice = 1e300;
  Matrix centers = saved["centers"].get_matrix(1, limits::kMaxClusters, get_one_hot_dims(space));
  Buffer<double> prices;
  if (const auto saved_prices = saved.find("prices")) {
    if (space.get_norm() != Norm::euclidean) saved_prices->throw_invalid("absent under this metric");
    prices.resize(centers.row_count());
    saved_prices->read_numbers(prices, -kMaxPrice, kMaxPrice);
  }
  return std::make_unique<KMeansState>(std::move(centers), space, std::move(prices));
}

void KMeansState::predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const {
  if (quantized_index_) return quantized_index_->find_nearest(points, range, labels);
  FittedState::predict_labels(points, range, labels);
}

size_t KMeansState::estimate_batch_cost() const {
  return quantized_index_ ? quantized_index_->estimate_batch_cost() : estimate_predict_cost();
}

void KMeansState::compute_costs(const double* point, double* costs) const {
  for_each_index({0, centers_.row_count()}, 4 * space_.dims(), [&](size_t c) {
    costs[c] = compute_cost(point, static_cast<int32_t>(c)) + (prices_.empty() ? 0 : prices_[c]);
  });
}

CostTerms KMeansState::build_cost_terms() const {
  CostTerms terms(space_, centers_, [&](size_t c, size_t category, int64_t level) {
    return index_.get_level_cost(c, category, level);
  });
  if (!prices_.empty()) terms.bases = prices_;
  return terms;
}

FitResult make_unlabeled_result(const Matrix& centers, const MetricSpace& space, double total_cost) {
  return {.state = std::make_unique<KMeansState>(centers, space),
          .labels = {},
          .centers = centers,
          .objective = total_cost / space.divisor};
}

FitResult make_fit_result(Partition& partition, const LloydResult& result) {
  remove_empty_clusters(partition);
  FitResult fit =
      make_unlabeled_result(partition.get_centers(), partition.get_points().space, result.objective);
  fit.labels = partition.release_labels();
  fit.iterations = result.iteration_count;
  fit.converged = result.converged;
  return fit;
}

size_t DistributedLloyd::get_statistics_size(const FittedState& current) const {
  return current.get_component_count() * (get_state_centers(current).column_count() + 2) + 1;
}

void DistributedLloyd::accumulate_statistics(const FittedState& current, const Points& points,
                                             std::span<const int32_t> labels,
                                             ReproducibleSums& summary) const {
  const auto& state = dynamic_cast<const KMeansState&>(current);
  const MetricSpace& space = points.space;
  const size_t dimension_count = state.get_centers().column_count();
  Buffer<double> terms(space.numeric_dims);
  TermBuffer objective_terms(summary, summary.size() - 1, 1);
  // The sums of a cluster have the layout of ClusterSums: the coordinates, the weight, the count.
  for_each_index({0, points.size()}, 64 + 16 * points.dims(), [&](size_t i) {
    const double weight = points.weights[i];
    const size_t first_index = labels[i] * (dimension_count + 2);
    for (size_t j = 0; j < terms.size(); ++j) terms[j] = weight * points[i][j];
    summary.add_rows(first_index, terms, terms.size());
    for_each_one_hot_entry(space, points[i], [&](size_t index, double value) {
      summary.add(first_index + index, weight * value);
    });
    summary.add_rows(first_index + dimension_count, std::array{weight, 1.0}, 2);
    *objective_terms.append_row() = weight * state.compute_cost(points[i], labels[i]);
  });
  objective_terms.flush();
}

FitResult DistributedLloyd::update_state(const FittedState& current, std::span<const double> summary,
                                         const Encoding& encoding) const {
  const MetricSpace& space = encoding.get_space();
  return make_unlabeled_result(compute_means(current, summary, space), space, summary.back());
}

FitResult DistributedLloyd::extrapolate_state(const FittedState& current, std::span<const double> summary,
                                              const Encoding& encoding) const {
  // Over-relaxation by a factor below 2 still lowers the objective, and halves the iteration count.
  constexpr double kExtrapolation = 0.8;
  const MetricSpace& space = encoding.get_space();
  const Matrix& old_centers = get_state_centers(current);
  Matrix centers = compute_means(current, summary, space);
  for_each_index({0, centers.row_count()}, 4 * centers.column_count(), [&](size_t c) {
    // The coordinates of a category remain frequencies.
    for (size_t j = 0; j < space.numeric_dims; ++j) {
      centers[c][j] = std::clamp(centers[c][j] + kExtrapolation * (centers[c][j] - old_centers[c][j]),
                                 -limits::kMaxMagnitude, limits::kMaxMagnitude);
    }
    if (space.is_on_sphere()) normalize_vector(centers[c], centers.column_count());
  });
  return make_unlabeled_result(centers, space, summary.back());
}

void DistributedLloyd::validate_state(const FittedState& updated) const {
  validate_range("centers", get_state_centers(updated).get_values(), -limits::kMaxMagnitude,
                 limits::kMaxMagnitude);
}

}  // namespace pgc::kmeans
