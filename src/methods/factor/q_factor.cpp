// cluster.q_factor: Q-factor analysis (Stephenson, 1935), the rotated principal components of the
// correlations between rows. Parameter: k (default: selected from the eigenvalues).
#include <cmath>
#include <numeric>
#include <ranges>

#include "linalg/decompositions.h"
#include "linalg/scatter_matrix.h"
#include "methods/factor/factor_state.h"
#include "methods/factor/varimax.h"
#include "methods/registry.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"

namespace pgc::factor {
namespace {

// The rotation is fitted on the leading points, which are a random sample.
constexpr size_t kMaxRotatedPointCount = 16'384;

// For the standardized rows Z, the correlation matrix ZZ' has the same nonzero eigenvalues as Z'Z, and its
// loadings are Z times the eigenvectors of Z'Z.
EigenDecomposition decompose_row_correlations(const Points& points) {
  const size_t dims = points.dims();
  return decompose_symmetric(compute_scatter_matrix(points.size(), dims, [&](size_t i, double* vector) {
    standardize_row(points[i], dims, vector);
    const double root = std::sqrt(points.weights[i]);
    for (size_t j = 0; j < dims; ++j) vector[j] *= root;
  }));
}

// If `k` is 0, ends at the eigenvalue with the greatest ratio to the next (Ahn and Horenstein, 2013). The
// last ones are left out, because their ratios are large by chance.
size_t select_factor_count(std::span<const double> eigenvalues, size_t k) {
  const double total = std::accumulate(eigenvalues.begin(), eigenvalues.end(), 0.0);
  const size_t rank = std::ranges::count_if(eigenvalues, [&](double value) { return value > 1e-12 * total; });
  if (k > 0 || rank <= 1) return std::min(std::max<size_t>(k, 1), rank);
  const auto get_ratio = [&](size_t count) { return eigenvalues[count - 1] / eigenvalues[count]; };
  return std::ranges::max(std::views::iota(size_t{1}, 2 * rank / 3 + 1), {}, get_ratio);
}

// Calls body(point index, loadings) for the first `point_count` points, on all threads.
template <class Body>
void for_each_loading_row(const FactorState& state, const Points& points, size_t point_count,
                          const Body& body) {
  parallel_for_blocks(point_count, state.estimate_predict_cost(), [&](IndexRange block) {
    Buffer<double> scratch(points.dims());
    Buffer<double> loadings(state.get_component_count());
    for (size_t i = block.begin; i < block.end; ++i) {
      state.compute_loadings(points[i], scratch.data(), loadings.data());
      body(i, loadings);
    }
  });
}

size_t rotate_factors(const Points& points, Matrix& directions) {
  const size_t point_count = std::min(points.size(), kMaxRotatedPointCount);
  Matrix loadings(directions.row_count(), point_count);
  for_each_loading_row(FactorState(directions), points, point_count,
                       [&](size_t i, const Buffer<double>& row) {
                         for (size_t c = 0; c < row.size(); ++c) loadings[c][i] = row[c];
                       });
  return rotate_by_varimax(std::move(loadings), std::span(points.weights).first(point_count), directions);
}

// Omits a factor on which no point has its greatest loading.
FitResult label_points(const Points& points, const Matrix& directions) {
  auto state = std::make_unique<FactorState>(directions);
  Buffer<int32_t> labels(points.size());
  Buffer<double> distances(points.size());
  for_each_loading_row(*state, points, points.size(), [&](size_t i, const Buffer<double>& loadings) {
    labels[i] = state->select_factor(loadings.data());
    distances[i] = labels[i] == kNoise ? NAN : FactorState::to_distance(loadings[labels[i]]);
  });
  Buffer<bool> is_used(directions.row_count(), false);
  double objective = 0;
  for_each_index({0, points.size()}, 4, [&](size_t i) {
    if (labels[i] == kNoise) return;
    is_used[labels[i]] = true;
    objective += points.weights[i] * distances[i] * distances[i];
  });
  Matrix used_directions(0, directions.column_count());
  for (size_t c = 0; c < directions.row_count(); ++c) {
    if (is_used[c]) used_directions.add_row(directions[c]);
  }
  if (used_directions.row_count() < directions.row_count()) return label_points(points, used_directions);
  return {.state = std::move(state),
          .labels = std::move(labels),
          .objective = objective,
          .distances = std::move(distances)};
}

class QFactor final : public Method {
 public:
  explicit QFactor(OptionReader& options)
      : Method(options,
               {.input_requirements = {.has_metric = false}, .selects_k = true, .is_iterative = false}) {}

  size_t estimate_bytes(InputView points, size_t /*k*/) const override {
    return 12 * points.size() + 8 * points.dims() * (std::min(points.size(), kMaxRotatedPointCount));
  }

  FitResult fit(InputView input, const FitContext& context) const override {
    const Points& points = input.get_dense();
    validate_features(context.dataset.encoding);
    const EigenDecomposition components =
        points.dims() > 0 ? decompose_row_correlations(points) : EigenDecomposition();
    const size_t factor_count = select_factor_count(components.values, context.k);
    Matrix directions(std::max<size_t>(1, factor_count), points.dims(), 0.0);
    for (size_t c = 0; c < factor_count; ++c) directions.set_row(c, components.vectors[c]);
    const size_t sweep_count = rotate_factors(points, directions);

    FitResult fit = label_points(points, directions);
    fit.iterations = sweep_count;
    fit.converged = sweep_count < kMaxVarimaxSweepCount;
    fit.statistics.details.set("eigenvalues", std::span(components.values).first(factor_count))
        .set("approximate", factor_count > 1 && points.size() > kMaxRotatedPointCount);
    if (context.k == 0) fit.statistics.selected_parameter = SelectedParameter::k;
    return fit;
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    validate_features(encoding);
    Matrix directions = saved["directions"].get_matrix(1, limits::kMaxCovarianceFeatures, encoding.dims());
    if (directions.column_count() != encoding.dims() ||
        !std::ranges::all_of(directions.get_values(), [](double value) { return std::abs(value) <= 1.001; }))
      saved["directions"].throw_invalid("unit vectors with one element per feature");
    return std::make_unique<FactorState>(std::move(directions));
  }

 private:
  void validate_features(const Encoding& encoding) const {
    if (!encoding.get_space().categories.empty()) {
      throw Error(ErrorCode::invalid_parameter,
                  concat("cannot use cluster.q_factor with categorical feature ",
                         format_quoted(encoding.get_active_feature(encoding.active_numeric_count()).name)),
                  "Exclude the feature, or use cluster.kmeans.");
    }
    check_covariance_size(encoding.dims(), "cluster.q_factor");
    const size_t feature_count = std::max(encoding.dims(), encoding.get_features().size());
    if (const size_t k = get_k().value_or(1); k >= feature_count) {
      throw Error(
          ErrorCode::invalid_parameter,
          concat("cannot find ", format_count(k, "factor"), " in ", format_count(feature_count, "feature")),
          R"(Decrease "k", or add features.)",
          "Rows are correlated across their features, so there must be more features than factors.");
    }
  }
};

const MethodRegistration kQFactorRegistration("q_factor", create_method<QFactor>);

}  // namespace
}  // namespace pgc::factor
