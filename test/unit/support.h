// Helpers for the unit tests.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "pipeline/pipeline.h"
#include "runtime/random.h"

namespace pgc::test {

double sample_normal(SplitMix64& random);

// Overlapping clusters of unit spread. With `step`, values are rounded to its multiples, which makes ties and
// repeats.
Matrix make_blobs(size_t rows, size_t dims, size_t clusters, uint64_t seed, double step = 0);
Matrix make_matrix(const std::vector<std::vector<double>>& rows);
std::vector<size_t> make_permutation(size_t count, uint64_t seed);
Matrix permute_rows(const Matrix& rows, const std::vector<size_t>& order);

// Every row has weight 1.
Points make_points(const Matrix& rows);
// Columns named x1, x2 and so on.
FeatureTable make_table(const Matrix& rows, const std::vector<double>& weights = {});

// From the JSON of a cluster.method, such as {"method": "kmeans", "k": 3, "scale": "none"}.
std::shared_ptr<const MethodSpec> parse_method_spec(std::string_view options);
PipelineResult run_clustering(const FeatureTable& table, std::string_view options, size_t threads = 2);
std::vector<int32_t> get_cluster_numbers(const Assignments& assignments);
std::string serialize_model(const Model& model);

// Runs `body` once with each instruction set that this CPU has and the kernels were built for.
void for_each_vector_target(const std::function<void()>& body);

}  // namespace pgc::test
