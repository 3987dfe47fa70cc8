// Base classes of DBSCAN and HDBSCAN.
#pragma once

#include "methods/capabilities/density_parameters.h"
#include "methods/method.h"
#include "neighbors/nearest_neighbor_classifier.h"

namespace pgc::density {

class DensityMethod : public Method, public DensityParameters {
 public:
  const DensityParameters* get_density_parameters() const final { return this; }

  KDistances compute_k_distances(const Dataset& dataset) const final;
  FitResult fit(InputView points, const FitContext& context) const final;
  FitResult refit(const Dataset& dataset, JsonView previous_statistics) const final;

 protected:
  // `parameter_name` is the option that is selected from the data if it is omitted.
  DensityMethod(OptionReader& options, InputRequirements requirements, std::string_view parameter_name)
      : Method(options, {.input_requirements = requirements,
                         .accepts_precomputed_distances = true,
                         .has_k = false,
                         .is_iterative = false,
                         .stores_training_rows = true,
                         .labels_outliers_as_noise = true}),
        parameter_name_(parameter_name) {}

  std::string_view get_parameter_name() const { return parameter_name_; }

  // Throws if the method's distances would be misleading on `dataset`.
  virtual void validate_dataset(const Dataset& /*dataset*/) const {}

  // If the option `parameter_name` is omitted, `previous_value` replaces its selection.
  virtual FitResult fit_clusters(const Dataset& dataset, std::optional<double> previous_value) const = 0;

  // The value of the option `parameter_name` in the saved statistics of a fit, if it is valid.
  std::optional<double> find_previous_value(JsonView previous_statistics) const;

  // Without `default_value`, an omitted min_points depends on the weights.
  void read_min_points(OptionReader& options, std::optional<size_t> default_value);
  double resolve_min_points(const Dataset& dataset) const;
  virtual double compute_default_min_points(const Dataset& dataset) const;

 private:
  std::string_view parameter_name_;
  std::optional<size_t> min_points_;
};

// A fitted state that assigns a new row to the cluster of a nearby stored training row.
class NearestNeighborState : public FittedState {
 public:
  size_t estimate_predict_cost() const override { return classifier_.estimate_query_cost(); }
  int32_t predict_label(const double* point) const override { return predict(point).component; }
  const NearestNeighborClassifier* get_stored_rows() const override { return &classifier_; }

 protected:
  template <class... Arguments>
  explicit NearestNeighborState(const Arguments&... arguments) : classifier_(arguments...) {}

  static constexpr double kNoiseDistance = std::numeric_limits<double>::quiet_NaN();

  NearestNeighborClassifier classifier_;
};

// Adds the total noise weight to the statistics of `fit`. If there is no cluster, adds a notice with `hint`.
void report_noise(InputView points, FitResult& fit, std::string hint);

}  // namespace pgc::density
