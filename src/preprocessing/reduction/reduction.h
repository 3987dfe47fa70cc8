// The options `reduction` and `dimensions`: a fitted map from the points of an Encoding to fewer coordinates,
// called components, on which a method is fitted instead.
#pragma once

#include <memory>

#include "preprocessing/dataset.h"

namespace pgc {

class PrincipalComponents;
class UmapEmbedding;

// Immutable, because threads and models share it.
class Reduction {
 public:
  // `mode` is ReductionMode::pca, whiten or umap. Without `dims`, the count depends on the mode.
  Reduction(const Points& points, ReductionMode mode, std::optional<size_t> dims);
  // `space` is that of the unreduced points.
  Reduction(JsonView saved, const MetricSpace& space);
  Reduction(const Reduction&) = delete;
  Reduction& operator=(const Reduction&) = delete;
  ~Reduction();
  Json save() const;

  ReductionMode get_mode() const { return mode_; }
  // Its features are the components.
  const Encoding& get_encoding() const { return *encoding_; }
  // Null unless the mode is ReductionMode::umap.
  const UmapEmbedding* get_umap_embedding() const { return embedding_.get(); }
  // Null if the mode is ReductionMode::umap.
  const PrincipalComponents* get_principal_components() const { return components_.get(); }

  struct Result {
    Matrix coords;
    // Whether each point is an outlier, which `coords` does not show. Empty unless the mode is umap.
    Buffer<bool> are_outliers;
  };
  // For `count` contiguous points. Thread-safe, and checks for interrupts.
  Result reduce_points(const double* points, size_t count) const;
  Matrix reduce_points(const Matrix& coords) const {
    return reduce_points(coords[0], coords.row_count()).coords;
  }
  size_t estimate_point_cost() const;

 private:
  void build_encoding(const MetricSpace& input_space);

  ReductionMode mode_;
  size_t input_dims_;
  // Exactly one of these two is set.
  std::unique_ptr<PrincipalComponents> components_;
  std::unique_ptr<UmapEmbedding> embedding_;
  // Indexed by component.
  Buffer<double> factors_;
  std::optional<Encoding> encoding_;
};

struct ReducedDataset {
  std::shared_ptr<const Reduction> reduction;
  // Has the points of the unreduced dataset, in the same order, and no row mapping.
  Dataset dataset;
};

inline constexpr size_t kMaxDefaultComponentCount = 50;
// How many of the principal components with these descending `variances` to retain. Omits components without
// variance, which whitening would turn from rounding errors into noise.
size_t select_component_count(std::span<const double> variances, double total_variance,
                              bool is_limited_by_variance);

// Whether there are too many numeric dimensions to estimate a density, and enough points for UMAP.
bool is_wide_data(InputView points);

// Throws if the options `reduction` and `dimensions` conflict with the others.
void validate_reduction_options(const PreprocessingOptions& options);

// The mode that `options` select for `points`; never ReductionMode::automatic.
ReductionMode resolve_reduction_mode(InputView points, const PreprocessingOptions& options);

// The value of Dataset::reduced. Null if `options` select no reduction.
std::shared_ptr<ReducedDataset> reduce_dataset(const Dataset& dataset, const PreprocessingOptions& options);

}  // namespace pgc
