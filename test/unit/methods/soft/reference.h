// The soft methods, written slowly and straight from their definitions.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/matrix.h"

namespace pgc::test::reference {

using Vector = std::vector<double>;
using Rows = std::vector<Vector>;

struct ClusterParameters {
  Rows centers;
  std::vector<Rows> covariances = {};
  Vector priors = {};
  // PCM's bandwidths, or Gustafson and Kessel's volumes.
  Vector sizes = {};
};

struct Evaluation {
  Rows memberships;
  // The weight of each row in each cluster's next parameters.
  Rows update_weights;
  Rows distances;
  double objective = 0;
};

enum class SoftMethodKind { fcm, pcm, gustafson_kessel, gath_geva, em };

Rows to_rows(const Matrix& matrix);
// For EM, rows may have NaN.
Evaluation evaluate_memberships(SoftMethodKind kind, double fuzziness, const Rows& rows,
                                const ClusterParameters& clusters);
// New priors and covariances, and centers if `updates_centers`.
ClusterParameters estimate_parameters(const Rows& rows, const Rows& update_weights,
                                      const ClusterParameters& clusters, bool updates_centers);
Vector compute_mean_distances(const Evaluation& evaluation);
// `shape` is a word of the option `covariance`.
void constrain_covariances(std::string_view shape, ClusterParameters& clusters);

}  // namespace pgc::test::reference
