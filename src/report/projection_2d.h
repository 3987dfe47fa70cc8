// Projects points to two dimensions by linear discriminant analysis, principal component analysis, landmark
// multidimensional scaling (de Silva and Tenenbaum, 2004) or UMAP, as selected by `method`.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "distance/one_hot.h"
#include "preprocessing/encoding.h"
#include "quality/cluster_members.h"

namespace pgc {
class UmapEmbedding;
}

namespace pgc::report {

enum class ProjectionMethod { automatic, discriminants, pca, mds, umap };
inline constexpr std::array<std::string_view, 5> kProjectionMethodNames{"auto", "discriminants", "pca", "mds",
                                                                        "umap"};

class Projection2d {
 public:
  // `points` must be in canonical order. Only discriminant analysis uses `labels`.
  Projection2d(const Points& points, Labels labels, const Encoding& encoding, ProjectionMethod method);

  // Thread-safe if each thread has its own `encoder` and `scratch`.
  std::array<double, 2> project_point(const double* point, OneHotEncoder& encoder,
                                      Buffer<double>& scratch) const;
  size_t estimate_point_cost() const;
  // The name and unit of the axis.
  const std::string& get_title(size_t axis_index) const { return axes_[axis_index].title; }
  // The terms most correlated with the axis, such as "+spend, -recency". Empty for MDS.
  const std::string& get_top_loadings(size_t axis_index) const { return axes_[axis_index].top_loadings; }

 private:
  // A coordinate is dot(weights, inputs) + constant. The inputs are one-hot coordinates, or for MDS the
  // squared distances to the landmarks.
  struct ProjectionAxis {
    Buffer<double> weights;
    double constant = 0;
    std::string title;
    std::string top_loadings;
  };

  // Returns false if `method` is ProjectionMethod::automatic and the discriminants would make a poor plot.
  bool fit_discriminants(const Points& points, Labels labels, const Encoding& encoding,
                         ProjectionMethod method);
  void fit_principal_components(const Points& points, const Encoding& encoding);
  void fit_mds(const Points& points);
  void compute_landmark_distances(const double* point, Buffer<double>& out) const;

  MetricSpace space_;
  std::array<ProjectionAxis, 2> axes_;
  // Column-major, as MetricSpace::compute_reduced_distances requires.
  Matrix landmarks_;
  size_t landmark_count_ = 0;
  std::shared_ptr<const UmapEmbedding> embedding_;
};

// Returns a copy of `encoding` without the metric transform, so that each coordinate corresponds to a
// feature.
Encoding remove_metric_transform(const Encoding& encoding);

}  // namespace pgc::report
