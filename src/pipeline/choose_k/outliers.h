// Isolated points far from all others. They would each claim a cluster, so they take no part in a fit whose k
// is selected.
#pragma once

#include "methods/method.h"

namespace pgc {

// The points of a dataset other than its outliers. It must not outlive the dataset.
class Inliers {
 public:
  explicit Inliers(const Dataset& dataset);

  InputView get_points() const { return outlier_indices_.empty() ? all_points_ : InputView(points_); }
  // For each inlier, its index in the dataset.
  Buffer<uint32_t> list_indices() const;
  // Extends a fit of get_points() to the dataset, by predicting the cluster of each outlier.
  void label_outliers(FitResult& fit) const;
  // Empty if there are no outliers.
  std::optional<Message> make_notice() const;

 private:
  InputView all_points_;
  // Ascending.
  Buffer<uint32_t> outlier_indices_;
  // Empty if there are no outliers.
  Input points_;
};

// The unencoded values of the features in which an outlier is so extreme that subtracting the mean loses
// digits of the other values.
class ExtremeFeatures {
 public:
  ExtremeFeatures() = default;
  // `unique_rows` is the argument of a UniqueRowObserver.
  explicit ExtremeFeatures(InputView unique_rows);

  // Recomputes the coordinates of these features with the current encoding of `dataset`.
  void encode_into(Dataset& dataset) const;

 private:
  Buffer<uint32_t> dims_;
  Matrix values_;
};

// Recomputes the standard and range scaling from the inliers. One outlier can otherwise shrink all other
// differences in its feature to nothing. `options` are those that `dataset` was preprocessed with.
void exclude_outliers_from_scaling(Dataset& dataset, const PreprocessingOptions& options,
                                   const ExtremeFeatures& extreme_features = {});

}  // namespace pgc
