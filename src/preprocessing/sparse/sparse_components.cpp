#include "preprocessing/sparse/sparse_components.h"

#include "linalg/block_kernels.h"
#include "linalg/decompositions.h"
#include "preprocessing/reduction/reduction.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

constexpr size_t kOversampling = 8;
constexpr size_t kIterationCount = 6;
// Bounds the loadings, which are dense.
constexpr size_t kMaxLoadedTermCount = 65'536;
// In a larger vocabulary, a term that occurs in one point has no loadings.
constexpr size_t kMaxSmallTermCount = 4096;

// Ascending.
Buffer<uint32_t> select_frequent_terms(const SparseMatrix& points) {
  const Buffer<uint32_t> counts = points.count_column_entries(points.row_count());
  Buffer<uint64_t> keys(counts.size());
  for_each_index({0, keys.size()}, 4, [&](size_t term) { keys[term] = pack_sort_key(~counts[term], term); });
  sort_keys(keys);
  Buffer<uint32_t> terms;
  for (size_t rank = 0; rank < std::min(keys.size(), kMaxLoadedTermCount); ++rank) {
    const uint32_t term = get_sort_index(keys[rank]);
    if (rank < kMaxSmallTermCount || counts[term] > 1) terms.push_back(term);
  }
  std::ranges::sort(terms);
  return terms;
}

// The sum of weight * row' * row over the rows of `block`. `weights` may be empty.
Matrix compute_gram_matrix(const Float32Matrix& block, std::span<const double> weights) {
  const size_t width = block.column_count();
  Matrix gram(parallel_sums(block.row_count(), width * width / 2, width * width,
                            [&](IndexRange rows, double* __restrict sums) {
                              for (size_t r = rows.begin; r < rows.end; ++r) {
                                const float* row = block[r];
                                for (size_t a = 0; a < width; ++a) {
                                  const double factor = row[a] * (weights.empty() ? 1 : weights[r]);
                                  for (size_t b = 0; b <= a; ++b) sums[a * width + b] += factor * row[b];
                                }
                              }
                            }),
              width, width);
  for (size_t a = 0; a < width; ++a) {
    for (size_t b = 0; b < a; ++b) gram[b][a] = gram[a][b];
  }
  return gram;
}

Float32Matrix multiply_sparse_block(const SparseMatrix& matrix, const Float32Matrix& block) {
  const size_t width = block.column_count();
  Float32Matrix product(matrix.row_count(), width);
  parallel_for(matrix.row_count(), matrix.estimate_row_cost(8 + width), [&](size_t row) {
    multiply_sparse_vector(matrix.get_row(row), block[0], width, width, product[row]);
  });
  return product;
}

// Multiplies `block` by the eigenvectors, each scaled by get_factor(eigenvalue).
Float32Matrix rotate_block(const Float32Matrix& block, const EigenDecomposition& eigen,
                           const auto& get_factor) {
  const size_t width = block.column_count();
  Float32Matrix rotation(width, width);
  for (size_t j = 0; j < width; ++j) {
    const double factor = get_factor(eigen.values[j]);
    for (size_t i = 0; i < width; ++i) rotation[i][j] = static_cast<float>(eigen.vectors[j][i] * factor);
  }
  Float32Matrix rotated(block.row_count(), width);
  parallel_for_blocks(block.row_count(), width * width / 4, [&](IndexRange rows) {
    multiply_block({block[rows.begin], rows.size(), width, width, 1}, rotation[0], width,
                   rotated[rows.begin]);
  });
  return rotated;
}

// The columns beyond the numerical rank become 0.
Float32Matrix orthonormalize_columns(const Float32Matrix& block) {
  const EigenDecomposition eigen = decompose_symmetric(compute_gram_matrix(block, {}));
  const double threshold = std::max(1e-11 * eigen.values[0], 1e-60);
  return rotate_block(block, eigen,
                      [&](double value) { return value > threshold ? 1 / std::sqrt(value) : 0; });
}

class SubspaceIteration {
 public:
  SubspaceIteration(const SparseDataset& dataset, std::span<const uint32_t> terms)
      : fractions_(dataset.weights) {
    const double total_weight = parallel_sum(dataset.size(), 1, [&](size_t i) { return fractions_[i]; });
    Buffer<uint32_t> columns(dataset.points.column_count, UINT32_MAX);
    for (uint32_t column = 0; column < terms.size(); ++column) columns[terms[column]] = column;
    points_.column_count = terms.size();
    mean_.assign(terms.size(), 0);
    for_each_index({0, dataset.size()}, dataset.points.estimate_row_cost(16), [&](size_t i) {
      fractions_[i] /= total_weight;
      const SparseVector point = dataset.points.get_row(i);
      for (size_t e = 0; e < point.size; ++e) {
        const uint32_t column = columns[point.indices[e]];
        if (column == UINT32_MAX) continue;
        points_.add_entry(column, point.values[e]);
        mean_[column] += fractions_[i] * point.values[e];
      }
      points_.finish_row();
      total_variance_ += fractions_[i] * points_.get_row(i).compute_squared_norm();
    });
    total_variance_ -= compute_dot_product(mean_, mean_.data());
  }

  double get_total_variance() const { return total_variance_; }

  // Returns `width` directions as columns, in descending order of `variances`.
  Float32Matrix find_directions(size_t width, Buffer<double>& variances) const {
    Float32Matrix basis(points_.column_count, width);
    parallel_for(basis.get_values().size(), 8, [&](size_t i) {
      basis.get_values()[i] = static_cast<float>(SplitMix64(i).next_uniform() - 0.5);
    });
    basis = orthonormalize_columns(basis);
    const SparseMatrix transposed = points_.transpose();
    for (size_t iteration = 0; iteration < kIterationCount && points_.column_count > width; ++iteration) {
      Float32Matrix scores = compute_centered_scores(basis);
      parallel_for(scores.row_count(), width, [&](size_t i) {
        for (float& score : scores.get_row(i)) score *= static_cast<float>(fractions_[i]);
      });
      // The weighted scores sum to 0, so the transposed points need no centering.
      basis = orthonormalize_columns(multiply_sparse_block(transposed, scores));
    }
    basis = orthonormalize_columns(basis);
    const EigenDecomposition eigen =
        decompose_symmetric(compute_gram_matrix(compute_centered_scores(basis), fractions_));
    variances = eigen.values;
    return rotate_block(basis, eigen, [](double) { return 1.0; });
  }

  Buffer<double> compute_mean_scores(const Float32Matrix& basis) const {
    const size_t width = basis.column_count();
    return parallel_sums(mean_.size(), width, width, [&](IndexRange terms, double* sums) {
      for (size_t term = terms.begin; term < terms.end; ++term) {
        for (size_t j = 0; j < width; ++j) sums[j] += mean_[term] * basis[term][j];
      }
    });
  }

 private:
  Float32Matrix compute_centered_scores(const Float32Matrix& basis) const {
    Float32Matrix scores = multiply_sparse_block(points_, basis);
    const Buffer<double> mean_scores = compute_mean_scores(basis);
    parallel_for(scores.row_count(), scores.column_count(), [&](size_t i) {
      for (size_t j = 0; j < mean_scores.size(); ++j) scores[i][j] -= static_cast<float>(mean_scores[j]);
    });
    return scores;
  }

  SparseMatrix points_;
  Buffer<double> fractions_;
  Buffer<double> mean_;
  double total_variance_ = 0;
};

}  // namespace

SparseProjection fit_sparse_components(const SparseDataset& dataset, std::optional<size_t> component_count) {
  const ProgressPhase phase("reducing dimensions");
  const Buffer<uint32_t> terms = select_frequent_terms(dataset.points);
  const size_t max_count = component_count.value_or(kMaxDefaultComponentCount);
  const size_t width =
      (std::min(max_count + kOversampling, terms.size()) / kBlockAlignment + 1) * kBlockAlignment;
  const SubspaceIteration iteration(dataset, terms);
  Buffer<double> variances;
  const Float32Matrix directions = iteration.find_directions(width, variances);
  // Smaller variances are rounding errors of floats.
  const double min_variance = 1e-10 * variances[0];
  for (double& variance : variances) variance = variance > min_variance ? variance : 0;
  variances.resize(std::min(width, max_count));
  const size_t count = select_component_count(variances, iteration.get_total_variance(), !component_count);

  SparseMatrix loadings{count};
  size_t row = 0;
  for_each_index({0, dataset.points.column_count}, 16 + 8 * count, [&](size_t term) {
    if (row < terms.size() && terms[row] == term) {
      for (size_t j = 0; j < count; ++j) loadings.add_entry(j, directions[row][j]);
      ++row;
    }
    loadings.finish_row();
  });
  Buffer<double> mean_scores = iteration.compute_mean_scores(directions);
  mean_scores.resize(count);
  return SparseProjection::make_components(std::move(loadings), std::move(mean_scores),
                                           dataset.weighting.is_normalized());
}

PreprocessingOptions make_component_options(PreprocessingOptions options) {
  options.scale = ScalingMode::none;
  options.default_transform = Transform::Kind::none;
  if (options.reduction == ReductionMode::pca) {
    options.reduction = ReductionMode::none;
    options.reduced_dims.reset();
  }
  return options;
}

std::optional<size_t> get_component_count(const PreprocessingOptions& options) {
  const bool is_linear =
      options.reduction == ReductionMode::pca || options.reduction == ReductionMode::whiten;
  return is_linear ? options.reduced_dims : std::nullopt;
}

FeatureTable reduce_sparse_table(const FeatureTable& table, const PreprocessingOptions& options) {
  validate_sparse_table(table, options);
  if (options.reduction == ReductionMode::none) {
    throw Error(ErrorCode::feature_not_supported,
                "cannot use this function with a sparse feature and reduction 'none'",
                "Use reduction => 'pca', or omit \"reduction\".");
  }
  const TableStatistics statistics(table, options.missing, Metric::euclidean);
  if (statistics.fitted_count == 0) return table.select_rows(make_index_range(table.row_count()));
  const SparseDataset dataset(table, statistics, options);
  return SparseEncoding(dataset, fit_sparse_components(dataset, get_component_count(options)))
      .encode_table(table, {0, table.row_count()});
}

}  // namespace pgc
