#include "methods/soft/reference.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace pgc::test::reference {
namespace {

// Gauss-Jordan elimination: turns `right` into the solution and returns the determinant.
double solve_linear_system(Rows matrix, Vector& right) {
  double determinant = 1;
  for (size_t p = 0; p < right.size(); ++p) {
    determinant *= matrix[p][p];
    for (size_t i = 0; i < right.size(); ++i) {
      if (i == p) continue;
      const double multiple = matrix[i][p] / matrix[p][p];
      for (size_t j = 0; j < right.size(); ++j) matrix[i][j] -= multiple * matrix[p][j];
      right[i] -= multiple * right[p];
    }
  }
  for (size_t p = 0; p < right.size(); ++p) right[p] /= matrix[p][p];
  return determinant;
}

Vector select_observed(const Vector& row, const Vector& of) {
  Vector kept;
  for (size_t j = 0; j < row.size(); ++j) {
    if (!std::isnan(row[j])) kept.push_back(of[j]);
  }
  return kept;
}

Rows select_observed(const Vector& row, const Rows& of) {
  Rows kept;
  for (size_t j = 0; j < row.size(); ++j) {
    if (!std::isnan(row[j])) kept.push_back(select_observed(row, of[j]));
  }
  return kept;
}

Vector subtract_vectors(Vector a, const Vector& b) {
  for (size_t j = 0; j < a.size(); ++j) a[j] -= b[j];
  return a;
}

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// For EM, prior times density.
double compute_distance(SoftMethodKind kind, const Vector& row, const ClusterParameters& clusters, size_t c) {
  const Vector differences = select_observed(row, subtract_vectors(row, clusters.centers[c]));
  if (kind == SoftMethodKind::fcm || kind == SoftMethodKind::pcm) return dot(differences, differences);
  Vector solved = differences;
  const double determinant = solve_linear_system(select_observed(row, clusters.covariances[c]), solved);
  const double squared = dot(differences, solved);
  const auto dims = static_cast<double>(differences.size());
  if (kind == SoftMethodKind::gustafson_kessel)
    return std::pow(clusters.sizes[c] * determinant, 1 / dims) * squared;
  const double inverse = std::sqrt(determinant) / clusters.priors[c] * std::exp(squared / 2);
  return kind == SoftMethodKind::gath_geva ? inverse : std::pow(2 * std::numbers::pi, -dims / 2) / inverse;
}

// The row's expected value in a cluster, and the covariance of that estimate.
std::pair<Vector, Rows> impute_row(const Vector& row, const ClusterParameters& clusters, size_t c) {
  Vector expected = row;
  Rows conditional_covariance(row.size(), Vector(row.size()));
  for (size_t i = 0; i < row.size(); ++i) {
    if (!std::isnan(row[i])) continue;
    const Rows& covariance = clusters.covariances[c];
    Vector slopes = select_observed(row, covariance[i]);
    solve_linear_system(select_observed(row, covariance), slopes);
    expected[i] = clusters.centers[c][i] +
                  dot(slopes, select_observed(row, subtract_vectors(row, clusters.centers[c])));
    for (size_t j = 0; j < row.size(); ++j) {
      if (std::isnan(row[j]))
        conditional_covariance[i][j] = covariance[i][j] - dot(slopes, select_observed(row, covariance[j]));
    }
  }
  return {expected, conditional_covariance};
}

}  // namespace

Rows to_rows(const Matrix& matrix) {
  Rows rows;
  for (size_t i = 0; i < matrix.row_count(); ++i)
    rows.emplace_back(matrix[i], matrix[i] + matrix.column_count());
  return rows;
}

Evaluation evaluate_memberships(SoftMethodKind kind, double m, const Rows& rows,
                                const ClusterParameters& clusters) {
  Evaluation result;
  for (const Vector& row : rows) {
    Vector& distances = result.distances.emplace_back();
    Vector& memberships = result.memberships.emplace_back();
    Vector& update_weights = result.update_weights.emplace_back();
    for (size_t c = 0; c < clusters.centers.size(); ++c)
      distances.push_back(compute_distance(kind, row, clusters, c));
    const double density = std::accumulate(distances.begin(), distances.end(), 0.0);
    if (kind == SoftMethodKind::em) result.objective += std::log(density);
    for (size_t c = 0; c < distances.size(); ++c) {
      double u = distances[c] / density;
      if (kind == SoftMethodKind::pcm) {
        u = 1 / (1 + std::pow(distances[c] / clusters.sizes[c], 1 / (m - 1)));
        result.objective += clusters.sizes[c] * std::pow(1 - u, m);
      } else if (kind != SoftMethodKind::em) {
        double sum = 0;
        for (const double other : distances) sum += std::pow(distances[c] / other, 1 / (m - 1));
        u = 1 / sum;
      }
      memberships.push_back(u);
      update_weights.push_back(kind == SoftMethodKind::em ? u : std::pow(u, m));
      if (kind != SoftMethodKind::em) result.objective += update_weights[c] * distances[c];
    }
  }
  return result;
}

ClusterParameters estimate_parameters(const Rows& rows, const Rows& update_weights,
                                      const ClusterParameters& clusters, bool updates_centers) {
  const size_t dims = rows[0].size();
  ClusterParameters next{.centers = clusters.centers, .sizes = clusters.sizes};
  for (size_t c = 0; c < clusters.centers.size(); ++c) {
    double total = 0;
    for (const Vector& row_weights : update_weights) total += row_weights[c];
    next.priors.push_back(total);
    if (updates_centers) next.centers[c].assign(dims, 0);
    for (size_t i = 0; updates_centers && i < rows.size(); ++i) {
      const Vector row = impute_row(rows[i], clusters, c).first;
      for (size_t j = 0; j < dims; ++j) next.centers[c][j] += update_weights[i][c] / total * row[j];
    }
    Rows& covariance = next.covariances.emplace_back(dims, Vector(dims));
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto [row, conditional_covariance] = impute_row(rows[i], clusters, c);
      const Vector differences = subtract_vectors(row, next.centers[c]);
      for (size_t j = 0; j < dims; ++j) {
        for (size_t l = 0; l < dims; ++l)
          covariance[j][l] +=
              update_weights[i][c] / total * (differences[j] * differences[l] + conditional_covariance[j][l]);
      }
    }
  }
  const double all = std::accumulate(next.priors.begin(), next.priors.end(), 0.0);
  for (double& prior : next.priors) prior /= all;
  return next;
}

Vector compute_mean_distances(const Evaluation& evaluation) {
  Vector means;
  for (size_t c = 0; c < evaluation.update_weights[0].size(); ++c) {
    double sum = 0;
    double total = 0;
    for (size_t i = 0; i < evaluation.update_weights.size(); ++i) {
      sum += evaluation.update_weights[i][c] * evaluation.distances[i][c];
      total += evaluation.update_weights[i][c];
    }
    means.push_back(sum / total);
  }
  return means;
}

void constrain_covariances(std::string_view shape, ClusterParameters& clusters) {
  const std::vector<Rows> unconstrained = clusters.covariances;
  const size_t dims = unconstrained[0].size();
  for (size_t c = 0; c < unconstrained.size() && shape != "full"; ++c) {
    for (size_t j = 0; j < dims; ++j) {
      for (size_t l = 0; l < dims; ++l) {
        double& value = clusters.covariances[c][j][l] =
            shape == "diagonal" && j == l ? unconstrained[c][j][j] : 0;
        for (size_t other = 0; shape == "tied" && other < unconstrained.size(); ++other)
          value += clusters.priors[other] * unconstrained[other][j][l];
        for (size_t i = 0; shape == "spherical" && j == l && i < dims; ++i)
          value += unconstrained[c][i][i] / static_cast<double>(dims);
      }
    }
  }
}

}  // namespace pgc::test::reference
