#include "methods/method.h"

#include <limits>

#include "methods/capabilities/hierarchy_builder.h"
#include "methods/capabilities/membership_predictor.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

class PlaceholderState final : public FittedState {
 public:
  explicit PlaceholderState(size_t component_count) : component_count_(component_count) {}

  size_t get_component_count() const override { return component_count_; }
  int32_t predict_label(const double* /*point*/) const override {
    throw Error(ErrorCode::object_not_in_prerequisite_state,
                "cannot predict with a model whose \"state\" is null", "Use the model of the latest run.",
                "cluster.refresh retains training rows only in its latest model.");
  }
  size_t estimate_predict_cost() const override { return 1; }
  Json save() const override { return {}; }

 private:
  size_t component_count_;
};

}  // namespace

std::unique_ptr<FittedState> make_placeholder_state(size_t component_count) {
  return std::make_unique<PlaceholderState>(component_count);
}

Prediction FittedState::predict(const double* point) const {
  const int32_t component = predict_label(point);
  return {component, compute_distance(point, component)};
}

void FittedState::predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const {
  if (const MembershipPredictor* predictor = get_membership_predictor())
    return predictor->predict_memberships(points[range.begin], range.size(), nullptr, labels);
  for (size_t i = range.begin; i < range.end; ++i) *labels++ = predict_label(points[i]);
}

size_t FittedState::estimate_batch_cost() const {
  const MembershipPredictor* predictor = get_membership_predictor();
  return predictor != nullptr ? predictor->estimate_membership_cost() : estimate_predict_cost();
}

void FitStatistics::save(Json& saved) const {
  for (const JsonView member : details.get_view().get_members()) saved.set(member.get_name(), Json(member));
  if (bic) saved.set("bic", *bic);
  constexpr std::array<std::string_view, 4> kParameterNames{"none", "k", "eps", "min_cluster_size"};
  if (selected_parameter != SelectedParameter::none)
    saved.set("chosen", get_enum_name(selected_parameter, kParameterNames));
}

void validate_center_count(size_t k, size_t dimension_count) {
  if (k * dimension_count <= limits::kMaxCenterValues) return;
  throw Error(ErrorCode::limit_exceeded, concat("too many center coordinates: ", k * dimension_count),
              "Decrease \"k\", or use fewer features.",
              concat("The product of \"k\" and the number of features and category levels must not exceed ",
                     limits::kMaxCenterValues, "."));
}

Method::Method(OptionReader& options, MethodCapabilities capabilities)
    : capabilities_(capabilities), preprocessing_options_(options, capabilities.input_requirements) {
  if (capabilities.has_k) k_ = options.read_count("k", 1, limits::kMaxClusters);
  if (capabilities.is_iterative) read_iteration_options(options);
  if (iteration_options_.start) capabilities_.can_warm_start = false;
}

bool Method::requires_k_selection() const {
  const HierarchyBuilder* builder = get_hierarchy_builder();
  return capabilities_.has_k && !k_ && (builder == nullptr || !builder->get_height());
}

void Method::read_iteration_options(OptionReader& options) {
  iteration_options_.restarts = options.read_count("restarts", 1, 10'000);
  iteration_options_.max_iterations = options.read_count("max_iterations", 0, 1'000'000);
  iteration_options_.tolerance = options.read_number("tolerance", 0, 1);
  const auto seed = options.find_option("seed");
  using SeedLimits = std::numeric_limits<int64_t>;
  iteration_options_.seed = seed ? seed->get_integer(SeedLimits::min(), SeedLimits::max()) : 0;
  options.store_option("seed", iteration_options_.seed);

  const auto start_option = options.find_option("start");
  if (!start_option) return;
  const Matrix& start = iteration_options_.start.emplace(start_option->get_matrix(1, limits::kMaxClusters));
  options.store_option("start", start);
  if (k_ && *k_ != start.row_count()) {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"start\" has ", format_count(start.row_count(), "center"), ", but \"k\" is ", *k_),
                "Specify one center per row, such as '{{1,2},{3,4}}', or omit \"k\".");
  }
  k_ = start.row_count();
  if (iteration_options_.restarts.value_or(1) > 1) {
    throw Error(ErrorCode::invalid_parameter, "cannot specify both \"start\" and \"restarts\"",
                "Omit \"start\" or \"restarts\".");
  }
}

void Method::require_metric(std::string_view subject, std::initializer_list<Metric> metrics) const {
  if (std::ranges::find(metrics, preprocessing_options_.metric) != metrics.end()) return;
  std::vector<std::string> names;
  for (const Metric metric : metrics) names.push_back(concat("'", get_enum_name(metric, kMetricNames), "'"));
  throw Error(ErrorCode::invalid_parameter,
              concat("cannot use ", subject, " with metric '",
                     get_enum_name(preprocessing_options_.metric, kMetricNames), "'"),
              "Use a supported metric, or use cluster.kmedoids, cluster.dbscan or linkage 'average'.",
              concat("The metric must be ", join_items(names, "or"), "."));
}

}  // namespace pgc
