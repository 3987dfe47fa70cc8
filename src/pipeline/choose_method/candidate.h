// The methods among which cluster.auto selects, and their partitions of a sample.
#pragma once

#include "methods/capabilities/graph_partitioner.h"
#include "pipeline/choose_method/cut_evidence.h"

namespace pgc {

// The order breaks ties, so the methods with the simplest models are first.
enum class CandidateKind : uint8_t { kmeans, kmedoids, em, ward, spectral, genie, hdbscan, leiden };

// A method with its options other than k.
struct CandidateMethod {
  CandidateKind kind;
  // The option gini_threshold of Genie, or resolution of Leiden.
  double parameter = 0;

  bool operator==(const CandidateMethod&) const = default;
  // Its model consists of centers, so it is fitted on all rows at little cost.
  bool has_centers() const { return kind <= CandidateKind::em; }
  bool has_k() const { return kind < CandidateKind::hdbscan; }
  // The options that replace those of cluster.auto. A null member removes the option.
  Json make_overrides() const;
  // Distinguishes the candidates that have the same method name; empty if there is only one.
  std::string describe_variant() const;
  // `metric_options` supplies only the metric, because the points are already encoded.
  std::unique_ptr<Method> create_method(const PreprocessingOptions& metric_options) const;
  // The same for a fit that is only compared with others, and may stop earlier.
  std::unique_ptr<Method> create_trial_method(const PreprocessingOptions& metric_options) const;
};

// k-means, or k-medoids if k-means does not support the metric.
CandidateMethod select_centroid_method(const PreprocessingOptions& options);

struct Candidate {
  CandidateMethod method;
  // Of the sample. For a graph method all members are set, otherwise only the first three.
  GraphPartition partition;
  CutScores cut = {};
  SeparationScores separation = {};

  size_t get_k() const { return partition.cluster_count; }
  PartitionOrigin get_origin() const {
    return method.has_centers() ? PartitionOrigin::centers : PartitionOrigin::graph;
  }
};

// Partitions one sample with any candidate method. The arguments must outlive it.
class CandidateBuilder {
 public:
  // `points` are those of `dataset`, and `graph` is their neighbor graph.
  CandidateBuilder(const PreprocessingOptions& options, const Dataset& dataset, const NeighborGraph& graph)
      : options_(options), dataset_(dataset), graph_(graph) {}

  // One candidate for each of `ks`, or one in all if the method has no k. They share the work that is
  // independent of k. A partition with noise is omitted.
  std::vector<Candidate> build_candidates(CandidateMethod method, std::span<const size_t> ks) const;
  // The same for several Gini thresholds, on one spanning tree.
  std::vector<Candidate> build_genie_candidates(std::span<const size_t> ks) const;

 private:
  const PreprocessingOptions& options_;
  const Dataset& dataset_;
  const NeighborGraph& graph_;
};

}  // namespace pgc
