// Input of cluster.quality and cluster.silhouette, whose arguments are the features, a label, and optionally
// a method or model and a weight.
#pragma once

#include "pg/input/feature_argument.h"
#include "pg/input/label_argument.h"
#include "pg/types/decoded_cache.h"

namespace pgc::pg {

// One per call site.
struct LabeledFunctionCache {
  // `features_index` is the argument index of the features.
  LabeledFunctionCache(FunctionCallInfo fcinfo, int features_index)
      : features(fcinfo, features_index),
        label(fcinfo, features_index + 1),
        argument_count(PG_NARGS() - features_index) {}

  FeatureArgument features;
  LabelArgument label;
  size_t argument_count;
  DecodedCache<MethodOrModel> methods;
  bool has_sent_identifier_notice = false;
};

// The rows of one group or partition.
class LabeledRowCollector {
 public:
  explicit LabeledRowCollector(const LabeledFunctionCache& cache)
      : rows_(cache.argument_count > kWeightArgument) {}

  // `arguments` has cache.argument_count elements. May raise a PostgreSQL error, and allocate in the current
  // context.
  void add_row(LabeledFunctionCache& cache, const NullableDatum* arguments);

  // Encodes the rows in the metric space of the method or model, or without one in unscaled Euclidean space.
  LabeledDataset build_points();
  const FeatureTable& get_table() { return rows_.get_table(); }
  std::span<const LabelCode> get_codes() const { return codes_; }
  size_t noise_count() const { return noise_count_; }
  // Null unless the method argument is a model.
  const Model* get_model() const { return method_ ? method_->model.get() : nullptr; }

 private:
  static constexpr size_t kMethodArgument = 2;
  static constexpr size_t kWeightArgument = 3;

  // PostgreSQL counts neither this object nor its rows when it sizes a hash table.
  MemoryReservation memory_{sizeof(LabeledRowCollector) + 1024};
  std::shared_ptr<const MethodOrModel> method_;
  std::optional<FieldReader> reader_;
  RowCollector rows_;
  // kNoLabel for both NULL and noise labels.
  Buffer<LabelCode> codes_;
  size_t noise_count_ = 0;
};

}  // namespace pgc::pg
