// cluster.overlapping: the B_k method (Jardine and Sibson, 1968), whose clusters share up to k - 1 rows.
// Parameters: height (required) and overlap, which is k - 1 (default: 1).
#include "methods/capabilities/membership_predictor.h"
#include "methods/cluster_centers.h"
#include "methods/density/radius_method.h"
#include "methods/density/threshold_graph/clique_closure.h"
#include "methods/registry.h"
#include "runtime/grouped_indices.h"
#include "runtime/limits.h"
#include "runtime/sort.h"

namespace pgc::density {
namespace {

// Stores every row. A new row has the memberships of the nearest one within the radius.
class OverlappingState final : public NearestNeighborState, public MembershipPredictor {
 public:
  OverlappingState(const Points& points, std::span<const int32_t> labels, const CliqueList& clusters,
                   double radius)
      : NearestNeighborState(points, labels), cluster_count_(clusters.size()), radius_(radius) {
    for_each_index({0, clusters.size()}, 256, [&](size_t c) {
      for (const uint32_t row : clusters.get_members(c)) {
        if (std::cmp_not_equal(labels[row], c)) extra_memberships_.push_back(pack_sort_key(row, c));
      }
    });
    sort_keys(extra_memberships_);
  }
  OverlappingState(JsonView saved, const MetricSpace& space, size_t cluster_count)
      : NearestNeighborState(saved["rows"], space, cluster_count),
        cluster_count_(cluster_count),
        radius_(saved["radius"].get_number(0, std::numeric_limits<double>::max())) {
    const Matrix pairs = saved["extra_memberships"].get_matrix(0, limits::kMaxRows, 2);
    for_each_index({0, pairs.row_count()}, 16, [&](size_t i) {
      const auto is_below = [](double index, size_t end) {
        return index >= 0 && index < static_cast<double>(end);
      };
      if (!is_below(pairs[i][0], classifier_.size()) || !is_below(pairs[i][1], cluster_count))
        saved["extra_memberships"].throw_invalid("pairs of a row index and a cluster index");
      extra_memberships_.push_back(
          pack_sort_key(static_cast<uint32_t>(pairs[i][0]), static_cast<size_t>(pairs[i][1])));
    });
    sort_keys(extra_memberships_);
  }

  Json save() const override {
    Matrix pairs(extra_memberships_.size(), 2);
    for_each_index({0, pairs.row_count()}, 4, [&](size_t i) {
      pairs[i][0] = get_sort_value(extra_memberships_[i]);
      pairs[i][1] = get_sort_index(extra_memberships_[i]);
    });
    Json saved = Json::make_object();
    saved.set("count", cluster_count_).set("radius", radius_);
    saved.set("rows", classifier_.save()).set("extra_memberships", pairs);
    return saved;
  }

  size_t get_component_count() const override { return cluster_count_; }
  Prediction predict(const double* point) const override {
    const auto nearest = classifier_.find_nearest(point, reduced_radius_);
    if (!nearest) return {kNoise, kNoiseDistance};
    return {nearest->label, classifier_.get_space().to_distance(nearest->reduced_distance)};
  }
  double compute_distance(const double* point, int32_t /*component*/) const override {
    return predict(point).distance;
  }
  // The reciprocal of the number of the row's clusters.
  std::optional<double> compute_strength(const double* point) const override {
    const auto nearest = classifier_.find_nearest(point, reduced_radius_);
    return nearest ? 1 / static_cast<double>(1 + get_extra_memberships(nearest->point_index).size()) : 0;
  }

  const MembershipPredictor* get_membership_predictor() const override { return this; }
  std::optional<double> get_fuzziness() const override { return 1; }
  size_t estimate_membership_cost() const override { return estimate_predict_cost() + cluster_count_; }
  void predict_memberships(const double* points, size_t point_count, double* memberships,
                           int32_t* labels) const override {
    for (size_t i = 0; i < point_count; ++i) {
      const auto nearest =
          classifier_.find_nearest(points + i * classifier_.get_space().dims(), reduced_radius_);
      const int32_t label = nearest ? nearest->label : kNoise;
      if (labels != nullptr) labels[i] = label;
      if (memberships == nullptr) continue;
      double* row = memberships + i * cluster_count_;
      std::fill_n(row, cluster_count_, 0.0);
      if (label == kNoise) continue;
      row[label] = 1;
      for (const uint64_t key : get_extra_memberships(nearest->point_index)) row[get_sort_index(key)] = 1;
    }
  }

 private:
  std::span<const uint64_t> get_extra_memberships(uint32_t row) const {
    return std::ranges::equal_range(extra_memberships_, row, {}, get_sort_value);
  }

  size_t cluster_count_;
  double radius_;
  double reduced_radius_ = classifier_.get_space().to_reduced_radius(radius_);
  // Ascending keys of a row and a cluster, for the clusters other than the row's label.
  Buffer<uint64_t> extra_memberships_;
};

// Labels each point with its largest cluster.
Buffer<int32_t> select_largest_clusters(const Points& points, const CliqueList& clusters) {
  Buffer<int32_t> labels(points.size(), kNoise);
  Buffer<double> sizes(clusters.size(), 0.0);
  for_each_index({0, clusters.size()}, 256, [&](size_t c) {
    for (const uint32_t i : clusters.get_members(c)) sizes[c] += points.weights[i];
    for (const uint32_t i : clusters.get_members(c)) {
      if (labels[i] == kNoise || sizes[c] > sizes[labels[i]]) labels[i] = static_cast<int32_t>(c);
    }
  });
  return labels;
}

// The mean of all members, since a cluster need not be the label of any.
Matrix compute_clique_centers(const Points& points, const CliqueList& clusters) {
  Buffer<int32_t> labels;
  for_each_index({0, clusters.size()}, 64, [&](size_t c) {
    std::ranges::fill(std::span(labels.append_uninitialized(clusters.get_members(c).size()),
                                clusters.get_members(c).size()),
                      static_cast<int32_t>(c));
  });
  return compute_cluster_centers(points.select_subset(clusters.members), labels, clusters.size());
}

class Overlapping final : public RadiusMethod {
 public:
  explicit Overlapping(OptionReader& options)
      : RadiusMethod(options, false, "height"), overlap_(options.read_count("overlap", 0, 100).value_or(1)) {
    require_radius();
    options.store_option("overlap", overlap_);
    // Memberships come from predictions, which require coordinates.
    capabilities_.accepts_precomputed_distances = false;
    capabilities_.stores_all_training_rows = true;
    capabilities_.labels_outliers_as_noise = false;
  }

  bool accepts_compact_points(InputView /*points*/) const override { return false; }
  double compute_default_min_points(const Dataset& /*dataset*/) const override {
    return static_cast<double>(overlap_ + 2);
  }

  FitResult fit_clusters(const Dataset& dataset, std::optional<double> /*previous_height*/) const override {
    if (*get_eps() > 0) validate_dataset(dataset);
    const Points& points = dataset.input.get_dense();
    const DbscanRun run = run_with_eps(dataset, *get_eps(), 0);
    const GroupedIndices components(std::span<const int32_t>(run.result.labels), run.result.cluster_count);
    const double reduced_radius = points.space.to_reduced_radius(run.radius);
    const ProgressPhase phase("finding cliques");
    CliqueList clusters;
    for_each_index({0, components.group_count()}, 4096, [&](size_t c) {
      add_overlapping_clusters(points, components.get_members(c), reduced_radius, overlap_, clusters);
    });
    FitResult fit{.state = nullptr,
                  .labels = select_largest_clusters(points, clusters),
                  .centers = compute_clique_centers(points, clusters),
                  .objective = NAN,
                  .distances = Buffer<double>(points.size(), 0.0)};
    fit.state = std::make_unique<OverlappingState>(points, fit.labels, clusters, run.radius);
    fit.statistics.details.set("height", *get_eps());
    return fit;
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    return std::make_unique<OverlappingState>(saved, encoding.get_space(),
                                              saved["count"].get_integer(1, limits::kMaxClusterNumber));
  }

 private:
  size_t overlap_;
};

const MethodRegistration kOverlappingRegistration("overlapping", create_method<Overlapping>);

}  // namespace
}  // namespace pgc::density
