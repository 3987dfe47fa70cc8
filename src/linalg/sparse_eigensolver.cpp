#include "linalg/sparse_eigensolver.h"

#include <cmath>

#include "linalg/block_kernels.h"
#include "linalg/decompositions.h"
#include "linalg/graph_coarsening.h"
#include "linalg/matrix_products.h"
#include "runtime/error.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// The last requested vector converges at a rate that depends on its gap to the end of the block.
constexpr size_t kMinGuardVectorCount = 2;
constexpr double kMaxFilterDegree = 8;
// The logarithm of the factor by which a filter amplifies the eigenvalue 0 relative to the damped interval.
// A smaller one smooths too little, and a larger one makes the float32 vectors linearly dependent.
constexpr double kMinFilterGain = 3;
constexpr double kMaxFilterGain = 6;
// The relative decrease of the eigenvalues in one iteration at which a level has converged.
constexpr double kEigenvalueTolerance = 0.05;
constexpr size_t kMaxIterationCount = 12;
// The rows of one float32 partial sum.
constexpr size_t kGramRowCount = 128;

size_t get_block_width(size_t count) {
  return (count + kMinGuardVectorCount + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
}

// Stores the `width` smallest pairs of `decomposition`, with element i of each vector times get_scale(i).
template <class GetScale>
LaplacianEigenpairs select_smallest_pairs(const EigenDecomposition& decomposition, size_t width,
                                          const GetScale& get_scale) {
  const size_t size = decomposition.values.size();
  LaplacianEigenpairs pairs{{}, Buffer<float>(size * width, 0.0F), width};
  for (size_t j = 0; j < std::min(size, width); ++j) {
    pairs.values.push_back(std::max(0.0, decomposition.values[size - 1 - j]));
    for (size_t i = 0; i < size; ++i)
      pairs.vectors[i * width + j] =
          static_cast<float>(decomposition.vectors[size - 1 - j][i] * get_scale(i));
  }
  return pairs;
}

LaplacianEigenpairs solve_dense(const WeightedGraph& graph, size_t width) {
  const auto get_scale = [&](size_t node) { return 1 / std::sqrt(graph.volumes[node]); };
  Matrix laplacian(graph.size(), graph.size(), 0.0);
  for (size_t node = 0; node < graph.size(); ++node) {
    for (const auto [neighbor, weight] : graph.get_edges(node)) {
      // The two copies of an edge can differ by rounding, and the matrix must be exactly symmetric.
      if (neighbor > node) continue;
      laplacian[node][neighbor] = laplacian[neighbor][node] = -weight * get_scale(node) * get_scale(neighbor);
      laplacian[node][node] += weight / graph.volumes[node];
      laplacian[neighbor][neighbor] += weight / graph.volumes[neighbor];
    }
  }
  check_for_interrupts();
  return select_smallest_pairs(decompose_symmetric(laplacian), width, get_scale);
}

// Refines approximate eigenpairs on one level.
class SubspaceIteration {
 public:
  SubspaceIteration(const WeightedGraph& graph, LaplacianEigenpairs& pairs)
      : graph_(graph),
        pairs_(pairs),
        width_(pairs.stride),
        scratch_(pairs.vectors.size()),
        spectral_bound_(compute_spectral_bound()) {}

  void refine_pairs(size_t count) {
    pairs_.converged = false;
    for (pairs_.iteration_count = 0; !pairs_.converged && pairs_.iteration_count < kMaxIterationCount;) {
      const Buffer<double> last_values = pairs_.values;
      apply_filter();
      apply_rayleigh_ritz();
      // The first iteration starts from the eigenvalues of the coarser level.
      pairs_.converged = ++pairs_.iteration_count > 1 && has_converged(last_values, count);
    }
  }

 private:
  // By Gershgorin's theorem.
  double compute_spectral_bound() const {
    const auto get_max = [](double a, double b) { return std::max(a, b); };
    const auto add_block = [&](IndexRange block, double* bound) {
      for (size_t node = block.begin; node < block.end; ++node) {
        double cut = 0;
        for (const WeightedEdge& edge : graph_.get_edges(node)) cut += edge.weight;
        *bound = std::max(*bound, 2 * cut / graph_.volumes[node]);
      }
    };
    return parallel_reduce(graph_.size(), graph_.estimate_node_cost(), 1, 0.0, add_block, get_max)[0];
  }

  bool has_converged(const Buffer<double>& last_values, size_t count) const {
    // The exact value of an eigenvalue far below the others does not affect the subspace.
    const double floor = 0.1 * pairs_.values[count - 1] + 1e-12 * spectral_bound_;
    for (size_t j = 0; j < count; ++j) {
      if (last_values[j] - pairs_.values[j] > kEigenvalueTolerance * (pairs_.values[j] + floor)) return false;
    }
    return true;
  }

  void multiply_into_scratch(RecurrenceCoefficients coefficients) {
    parallel_for_blocks(graph_.size(), graph_.estimate_node_cost(2 + width_ / 4), [&](IndexRange nodes) {
      apply_laplacian(graph_, nodes, coefficients, width_, pairs_.vectors.data(), scratch_.data());
    });
  }

  // Applies the Chebyshev polynomial that is 1 at 0 and minimal on [lower, spectral_bound_].
  void apply_filter() {
    // The interval must exclude the block's eigenvalues, because the polynomial has its roots there.
    const double fraction = std::clamp(pairs_.values.back() / spectral_bound_,
                                       std::pow(std::tanh(kMinFilterGain / (2 * kMaxFilterDegree)), 2), 0.9);
    const auto max_degree = static_cast<size_t>(
        std::min(kMaxFilterDegree, kMaxFilterGain / (2 * std::atanh(std::sqrt(fraction)))));
    const double lower = fraction * spectral_bound_;
    const double center = (spectral_bound_ + lower) / 2;
    const double radius = (spectral_bound_ - lower) / 2;
    // T(j - 1) / T(j) at center / radius, for the degree j.
    double ratio = radius / center;
    multiply_into_scratch({static_cast<float>(-1 / center), 1, 0});
    for (size_t degree = 2; std::swap(pairs_.vectors, scratch_), degree <= max_degree; ++degree) {
      const double last_ratio = std::exchange(ratio, 1 / (2 * center / radius - ratio));
      multiply_into_scratch({static_cast<float>(-2 * ratio / radius),
                             static_cast<float>(2 * ratio * center / radius),
                             static_cast<float>(-ratio * last_ratio)});
    }
  }

  // X'DX and X'LX, for the vectors X. Expects D^-1 L X in `scratch_`.
  std::pair<Matrix, Matrix> compute_gram_matrices() const {
    const size_t square = width_ * width_;
    const auto add_block = [&](IndexRange block, double* sums) {
      Buffer<float> scaled(kGramRowCount * width_);
      Buffer<float> products(2 * square);
      for (size_t first = block.begin; first < block.end; first += kGramRowCount) {
        const size_t row_count = std::min(kGramRowCount, block.end - first);
        for (size_t i = 0; i < row_count; ++i) {
          const auto volume = static_cast<float>(graph_.volumes[first + i]);
          const float* row = pairs_.get_row(first + i);
          std::transform(row, row + width_, &scaled[i * width_], [=](float x) { return volume * x; });
        }
        const StridedMatrix transposed{scaled.data(), width_, row_count, 1, width_};
        multiply_block(transposed, pairs_.get_row(first), width_, products.data());
        multiply_block(transposed, &scratch_[first * width_], width_, &products[square]);
        for (size_t i = 0; i < products.size(); ++i) sums[i] += products[i];
      }
    };
    const Buffer<double> sums = parallel_sums(graph_.size(), 16 + square / 8, 2 * square, add_block);
    std::pair matrices{Matrix(width_, width_), Matrix(width_, width_)};
    for (size_t i = 0; i < width_; ++i) {
      for (size_t j = 0; j < width_; ++j) {
        matrices.first[i][j] = (sums[i * width_ + j] + sums[j * width_ + i]) / 2;
        matrices.second[i][j] = (sums[square + i * width_ + j] + sums[square + j * width_ + i]) / 2;
      }
    }
    return matrices;
  }

  // The inverse Cholesky factor of `mass`. If the vectors are linearly dependent, both matrices get a ridge
  // that gives the missing directions the largest eigenvalue.
  Matrix compute_whitening(Matrix& mass, Matrix& stiffness) const {
    for (double ridge = 1e-6; ridge < 1; ridge *= 10) {
      if (const std::optional<Matrix> factor = factor_cholesky(mass)) return invert_lower_triangular(*factor);
      for (size_t j = 0; j < width_; ++j) {
        const double increment = ridge * (mass[j][j] + 1e-6);
        mass[j][j] += increment;
        stiffness[j][j] += increment * spectral_bound_;
      }
    }
    throw Error(ErrorCode::out_of_range, "could not compute the eigenvectors of the neighbor graph");
  }

  void apply_rayleigh_ritz() {
    multiply_into_scratch({});
    auto [mass, stiffness] = compute_gram_matrices();
    const Matrix whitening = compute_whitening(mass, stiffness);
    EigenDecomposition ritz = decompose_symmetric(
        multiply_matrices(multiply_matrices(whitening, stiffness), transpose_matrix(whitening)));
    ritz.vectors = multiply_matrices(ritz.vectors, whitening);
    LaplacianEigenpairs rotation = select_smallest_pairs(ritz, width_, [](size_t) { return 1.0; });
    parallel_for_blocks(graph_.size(), 16 + width_ * width_ / 8, [&](IndexRange nodes) {
      multiply_block({pairs_.get_row(nodes.begin), nodes.size(), width_, width_, 1}, rotation.vectors.data(),
                     width_, &scratch_[nodes.begin * width_]);
    });
    std::swap(pairs_.vectors, scratch_);
    pairs_.values = std::move(rotation.values);
  }

  const WeightedGraph& graph_;
  LaplacianEigenpairs& pairs_;
  size_t width_;
  Buffer<float> scratch_;
  double spectral_bound_;
};

LaplacianEigenpairs solve_multilevel(const WeightedGraph& graph, size_t count) {
  const size_t width = get_block_width(count);
  const size_t coarsest_size = std::max<size_t>(24, width * 3 / 2);
  if (graph.size() <= coarsest_size + width / 2) return solve_dense(graph, width);
  const NodePartition aggregates = aggregate_nodes(graph, coarsest_size, width);
  if (aggregates.group_count == graph.size())
    throw Error(ErrorCode::internal, "cannot coarsen a disconnected graph");
  LaplacianEigenpairs pairs = solve_multilevel(contract_graph(graph, aggregates), count);
  Buffer<float> interpolated(graph.size() * width);
  parallel_for(graph.size(), 8 + width, [&](size_t node) {
    std::copy_n(pairs.get_row(aggregates.labels[node]), width, &interpolated[node * width]);
  });
  pairs.vectors = std::move(interpolated);
  SubspaceIteration(graph, pairs).refine_pairs(count);
  return pairs;
}

}  // namespace

LaplacianEigenpairs compute_laplacian_eigenpairs(const WeightedGraph& graph, size_t count) {
  count = std::min({count, graph.size(), kMaxEigenpairCount});
  LaplacianEigenpairs pairs = solve_multilevel(graph, count);
  pairs.values.resize(count);
  pairs.values[0] = 0;
  return pairs;
}

size_t estimate_eigensolver_bytes(size_t node_count, size_t stored_edge_count, size_t count) {
  // The coarser graphs are freed before the two blocks of the finest level are allocated.
  const size_t width = get_block_width(std::min({count, node_count, kMaxEigenpairCount}));
  return std::max(2 * node_count * width * sizeof(float),
                  WeightedGraph::estimate_bytes(node_count, stored_edge_count));
}

}  // namespace pgc
