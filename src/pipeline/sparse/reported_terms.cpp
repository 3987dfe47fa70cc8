#include "pipeline/sparse/reported_terms.h"

#include "model/training_distribution.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// A vocabulary of up to this size is reported entirely.
constexpr size_t kMaxSmallVocabularySize = 256;
constexpr size_t kTermsPerCluster = 20;
constexpr size_t kMinReportedCount = 64;
constexpr size_t kMaxReportedCount = 1000;

// The clusters take turns at adding the term whose mean coordinate most exceeds that of all points.
Buffer<uint32_t> select_characteristic_terms(const SparseDataset& dataset,
                                             std::span<const int32_t> cluster_indices, size_t cluster_count) {
  const size_t max_count = std::clamp(kTermsPerCluster * cluster_count, kMinReportedCount, kMaxReportedCount);
  const SparseMatrix overall = compute_sparse_means(dataset, Buffer<int32_t>(dataset.size(), 0), 1);
  Buffer<float> overall_means(overall.column_count, 0.0F);
  const SparseMatrix means =
      cluster_count > 1 ? compute_sparse_means(dataset, cluster_indices, cluster_count) : overall;
  for_each_index({0, cluster_count > 1 ? overall.entry_count() : 0}, 8,
                 [&](size_t e) { overall_means[overall.indices[e]] = overall.values[e]; });

  // The sort value is the rank within the cluster.
  Buffer<uint64_t> candidates;
  for (size_t c = 0; c < means.row_count(); ++c) {
    check_for_interrupts();
    const SparseVector mean = means.get_row(c);
    Buffer<double> scores(mean.size);
    for_each_index({0, mean.size}, 8, [&](size_t e) {
      scores[e] = -std::copysign(1.0, mean.values[e]) * (mean.values[e] - overall_means[mean.indices[e]]);
    });
    const Buffer<uint32_t> order = argsort(scores.data(), scores.size());
    for (size_t rank = 0; rank < std::min(max_count, order.size()); ++rank)
      candidates.push_back(pack_sort_key(rank, mean.indices[order[rank]]));
  }
  sort_keys(candidates);
  Buffer<bool> is_selected(overall.column_count, false);
  Buffer<uint32_t> terms;
  for_each_index({0, candidates.size()}, 4, [&](size_t i) {
    const uint32_t term = get_sort_index(candidates[i]);
    if (terms.size() < max_count && !std::exchange(is_selected[term], true)) terms.push_back(term);
  });
  return terms;
}

Buffer<uint32_t> select_reported_terms(const SparseDataset& dataset, std::span<const int32_t> cluster_indices,
                                       size_t cluster_count) {
  Buffer<uint32_t> terms = dataset.points.column_count <= kMaxSmallVocabularySize
                               ? make_index_range(dataset.points.column_count)
                               : select_characteristic_terms(dataset, cluster_indices, cluster_count);
  // The terms of a sparsevec are decimal numbers.
  std::ranges::sort(terms, {}, [&](uint32_t term) {
    const std::string_view text = dataset.get_term(term);
    return std::pair(dataset.type == SparseType::sparsevec ? text.size() : 0, text);
  });
  return terms;
}

double compute_stddev(double mean, double mean_square) {
  const double variance = mean_square - mean * mean;
  return variance <= 1e-12 * mean_square ? 0 : std::sqrt(variance);
}

// The weighted sums of the reported values and of their squares, with a row per cluster and one for noise.
struct TermSums {
  TermSums(const SparseDataset& dataset, std::span<const int32_t> cluster_indices, size_t cluster_count,
           std::span<const uint32_t> terms)
      : weights(cluster_count + 1, 0.0),
        sums(cluster_count + 1, terms.size(), 0.0),
        squares(sums),
        positive_weights(terms.size(), 0.0) {
    Buffer<int32_t> feature_indices(dataset.points.column_count, -1);
    for (int32_t f = 0; f < std::ssize(terms); ++f) feature_indices[terms[f]] = f;
    for_each_index({0, dataset.size()}, dataset.points.estimate_row_cost(16), [&](size_t i) {
      const size_t c = cluster_indices[i] < 0 ? cluster_count : cluster_indices[i];
      const SparseVector point = dataset.points.get_row(i);
      weights[c] += dataset.weights[i];
      for (size_t e = 0; e < point.size; ++e) {
        const int32_t f = feature_indices[point.indices[e]];
        if (f < 0) continue;
        const double value = dataset.weighting.get_reported_value(dataset.get_numbers(i)[e]);
        sums[c][f] += dataset.weights[i] * value;
        squares[c][f] += dataset.weights[i] * value * value;
        positive_weights[f] += value > 0 ? dataset.weights[i] : 0;
      }
    });
  }

  // Sets the mean of `feature`. The two bins tell whether a row has the term with a positive value.
  FeatureDistribution describe_term(size_t f, Feature& feature) const {
    double sum = 0;
    double square_sum = 0;
    double weight = 0;
    for (size_t c = 0; c < weights.size(); ++c) {
      sum += sums[c][f];
      square_sum += squares[c][f];
      weight += weights[c];
    }
    feature.mean = sum / weight;
    FeatureDistribution distribution{.stddev = compute_stddev(feature.mean, square_sum / weight)};
    distribution.bins.push_back(0);
    distribution.shares.push_back(round_share(1 - positive_weights[f] / weight));
    distribution.shares.push_back(round_share(positive_weights[f] / weight));
    return distribution;
  }

  void prepend_statistics(size_t c, Cluster& cluster) const {
    Buffer<double> center;
    Buffer<double> stddev;
    for (size_t f = 0; f < sums.column_count(); ++f) {
      center.push_back(sums[c][f] / weights[c]);
      stddev.push_back(compute_stddev(center[f], squares[c][f] / weights[c]));
    }
    center.append(cluster.center);
    stddev.append(cluster.stddev);
    cluster.center = std::move(center);
    cluster.stddev = std::move(stddev);
  }

  Buffer<double> weights;
  Matrix sums;
  Matrix squares;
  // Indexed by term.
  Buffer<double> positive_weights;
};

}  // namespace

Model make_sparse_model(LatentModel latent, SparseEncoding encoding, const FeatureTable& table,
                        const SparseDataset& dataset, std::span<const int32_t> cluster_indices) {
  const ProgressPhase phase("computing cluster statistics");
  const Buffer<uint32_t> terms = select_reported_terms(dataset, cluster_indices, latent.clusters.size());
  encoding.set_reported_terms(terms);
  validate_center_count(latent.clusters.size(), encoding.get_feature_count());
  const TermSums sums(dataset, cluster_indices, latent.clusters.size(), terms);
  for_each_index({0, latent.clusters.size()}, 64 * encoding.get_feature_count(),
                 [&](size_t c) { sums.prepend_statistics(c, latent.clusters[c]); });

  const std::string column = table.has_names() ? table.get_columns()[0].name : "f1";
  std::vector<Feature> features(terms.size());
  std::vector<FeatureDistribution> distributions(encoding.get_feature_count());
  for_each_index({0, terms.size()}, 256 + 8 * latent.clusters.size(), [&](size_t f) {
    const std::string_view term = dataset.get_term(terms[f]);
    features[f].name =
        dataset.type == SparseType::sparsevec ? concat(column, "[", term, "]") : std::string(term);
    distributions[f] = sums.describe_term(f, features[f]);
    distributions[f].missing_share =
        static_cast<double>(latent.summary.row_counts.skipped_count) / static_cast<double>(table.row_count());
  });
  Encoding::Parameters& parameters = latent.parameters;
  for (Feature& feature : parameters.features) {
    feature.name = concat("component ", features.size() - terms.size() + 1);
    features.push_back(std::move(feature));
  }
  for (Feature& feature : features) feature.column = column;
  parameters.features = std::move(features);
  parameters.scale = encoding.is_normalized() ? ScalingMode::automatic : ScalingMode::none;
  parameters.has_names = table.has_names();
  if (table.get_selection() != nullptr) parameters.omitted_columns = table.get_selection()->identifiers;
  parameters.sparse = std::make_shared<const SparseEncoding>(std::move(encoding));
  Model model(latent.method_spec,
              Encoding(std::move(parameters), latent.method_spec->get_preprocessing_options()),
              std::move(latent.state), std::move(latent.clusters), std::move(latent.summary));
  model.set_training_distributions(std::make_shared<const TrainingDistributions>(std::move(distributions)));
  return model;
}

}  // namespace pgc
