#include "multipass/memory_plan.h"

#include "methods/capabilities/distributed_iteration.h"
#include "multipass/priority_sample.h"
#include "multipass/reduced_iteration.h"
#include "multipass/representative_rows.h"

namespace pgc {
namespace {

constexpr size_t kMinSampleSize = 2000;
constexpr size_t kMinAggregateRowsPerCluster = 20;
constexpr size_t kMinLocalRowsPerCluster = 4;
// For the members of a Cluster and of its saved form that do not depend on the feature count.
constexpr size_t kClusterOverheadBytes = 1536;
// For the hashes, sort keys, weight, labels and bounds of a sampled row.
constexpr size_t kRowOverheadBytes = 256;

size_t get_cluster_count(const MethodSpec& spec) { return spec.get_method().get_k().value_or(16); }

// PostgreSQL keeps several copies of an aggregate state while it merges them.
size_t estimate_aggregate_row_bytes(size_t feature_count) {
  return 12 * (feature_count + PrioritySample::kExtraValueCount) * sizeof(double);
}

size_t get_min_aggregate_size(size_t cluster_count) {
  return std::max(kMinSampleSize, kMinAggregateRowsPerCluster * cluster_count);
}

size_t compute_aggregate_capacity(size_t cluster_count, size_t feature_count, bool is_remote) {
  // The aggregate state must also stay well below 1 GB as text.
  const size_t max_row_count =
      std::min(budget::get_statement_limit(), size_t{3} << 30) / estimate_aggregate_row_bytes(feature_count);
  return std::min(max_row_count,
                  std::max<size_t>(is_remote ? 50'000 : 500'000, kTargetRowsPerCluster * cluster_count));
}

// The peak of drawing and fitting a local sample.
size_t estimate_local_row_bytes(const FeatureTable& table) {
  // Floats are preprocessed in place, and k-means adds their quantized form. Of doubles, a repeated row is
  // restored twice, and preprocessing copies the table.
  return kRowOverheadBytes +
         table.feature_count() * (table.is_float32() ? sizeof(float) * 11 / 8 : sizeof(double) * 9 / 2);
}

}  // namespace

size_t compute_aggregate_sample_size(const MethodSpec& spec, size_t feature_count, bool is_remote) {
  const size_t min_row_count = get_min_aggregate_size(get_cluster_count(spec));
  const size_t min_bytes = min_row_count * estimate_aggregate_row_bytes(feature_count);
  if (min_bytes > budget::get_statement_limit()) {
    budget::require_available(min_bytes,
                              concat("The estimate is for the minimum sample of ", min_row_count, " rows."));
  }
  return compute_aggregate_capacity(get_cluster_count(spec), feature_count, is_remote);
}

MemoryPlan::MemoryPlan(const MethodSpec& spec, const FeatureTable& table)
    : method_(spec.get_method()),
      is_float32_(table.is_float32()),
      cluster_count_(get_cluster_count(spec)),
      feature_count_(table.feature_count()),
      // The model, and the working copies of the centers during a fit or an update.
      model_bytes_(cluster_count_ * (kClusterOverheadBytes + 12 * feature_count_ * sizeof(double))),
      local_row_bytes_(estimate_local_row_bytes(table)),
      // A small buffer is copied when it is resized, and a large one is rounded up to whole huge pages.
      fixed_bytes_(table.is_float32()
                       ? std::min(size_t{8} << 20, 2 * kMinSampleSize * feature_count_ * sizeof(float))
                       : 0) {}

size_t MemoryPlan::get_min_row_count() const {
  return std::max(kMinSampleSize, kMinLocalRowsPerCluster * cluster_count_);
}

bool MemoryPlan::is_feasible() const {
  return estimate_local_bytes(get_min_row_count()) <= budget::get_statement_limit();
}

size_t MemoryPlan::estimate_min_fit_bytes() const {
  const size_t row_count = get_min_row_count();
  // The two methods below read only the dimensions of these points.
  const Points shape(Matrix(Buffer<double>(), row_count, feature_count_), {});
  const size_t value_bytes =
      is_float32_ && method_.accepts_compact_points(shape) ? sizeof(float) : sizeof(double);
  return fixed_bytes_ + row_count * (kRowOverheadBytes + feature_count_ * value_bytes) +
         method_.estimate_bytes(shape, cluster_count_);
}

std::string MemoryPlan::format_requirement() const {
  return concat(
      "A fit in several passes needs about ",
      budget::format_bytes(std::max(estimate_local_bytes(get_min_row_count()), estimate_min_fit_bytes())),
      ": ", budget::format_bytes(model_bytes_), " for ", format_count(cluster_count_, "cluster"), " of ",
      format_count(feature_count_, "feature"), ", and the rest to fit a sample of ", get_min_row_count(),
      " rows.");
}

SampleSize MemoryPlan::select_sample_size(bool is_sharded) const {
  if (!is_feasible())
    budget::require_available(estimate_local_bytes(get_min_row_count()), format_requirement());
  const size_t aggregate_size = compute_aggregate_capacity(cluster_count_, feature_count_, is_sharded);
  const size_t target_size = std::max(kMinSampleSize, kTargetRowsPerCluster * cluster_count_);
  size_t local_size = (budget::get_statement_limit() - estimate_local_bytes(0)) / local_row_bytes_;
  local_size =
      std::min(target_size, local_size - RepresentativeRows::estimate_count(feature_count_, local_size));
  // A local pass fetches every row of the shards, which only a sample that is otherwise too small justifies.
  const bool is_sufficient =
      aggregate_size >= (is_sharded ? get_min_aggregate_size(cluster_count_) : target_size);
  if (is_sufficient || aggregate_size >= local_size) return {aggregate_size, false};
  return {local_size, true};
}

std::optional<SampleSize> MemoryPlan::reduce_sample_size(SampleSize size) const {
  if (!size.is_local || size.row_count <= get_min_row_count()) return std::nullopt;
  return SampleSize{std::max(size.row_count / 2, get_min_row_count()), true};
}

size_t estimate_step_aggregate_bytes(const Model& model) {
  const size_t value_count = ReducedIteration(*model.get_spec().get_method().get_distributed_iteration(),
                                              model.get_encoding().get_space().numeric_dims)
                                 .get_statistics_size(model.get_state());
  // About four words for each value in each of the model, its datum, the sums, their serialized form, and
  // PostgreSQL's copies of that.
  return model.get_clusters().size() * kClusterOverheadBytes + 28 * value_count * sizeof(double);
}

bool requires_local_step(const Model& model) {
  // The caller holds the model and its datum too.
  return estimate_step_aggregate_bytes(model) > budget::get_statement_limit() / 2;
}

Error make_multipass_memory_error(const Error& error, std::string_view extra_detail) {
  const Message& message = error.get_message();
  if (!message.text.contains("cluster.max_memory")) return error;
  return {ErrorCode::out_of_memory, message.text,
          "Decrease \"k\", use fewer features, or have a superuser increase cluster.max_memory.",
          concat(message.detail, message.detail.empty() || extra_detail.empty() ? "" : " ", extra_detail)};
}

}  // namespace pgc
