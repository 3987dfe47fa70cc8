// The aggregate of a sampling pass over a large source: exact statistics of each feature, and a sample for
// the initial fit.
#pragma once

#include "multipass/feature_statistics.h"
#include "multipass/priority_sample.h"
#include "multipass/representative_rows.h"
#include "pipeline/pipeline.h"

namespace pgc {

class SampleAggregate final : public AggregateState {
 public:
  // With `is_float32`, every value must be a float, and the state cannot be serialized.
  explicit SampleAggregate(SamplingPlan plan, bool is_float32 = false);
  // Creates the plan of a first pass once the first batch determines the feature count.
  SampleAggregate(std::shared_ptr<const MethodSpec> spec, std::optional<size_t> sample_size);
  explicit SampleAggregate(std::span<const char> bytes);

  void add(const FeatureTable& input) override;
  // Registers `text`, so that its sampled code can be decoded. Must be called before its row is added.
  void add_text(std::string_view text) { texts_.add(text); }
  void merge(std::span<const char> other) override;
  Buffer<char> serialize() override;
  // Must follow the last add(), unless the state is serialized.
  void finish_pass();

  size_t get_feature_count() const { return plan_.features.size(); }
  const RowChecksum& get_checksum() const { return counts_.checksum; }
  // Whether the sample contains every row that can be fitted.
  bool contains_all_rows() const { return sample_.has_all_rows(); }
  RowCounts get_row_counts() const { return {counts_.fitted_count, counts_.skipped_count}; }

  // The plan for another sampling pass, if the statistics show that this sample may omit extreme outliers,
  // rows with a rarely present feature, or rows that are much more frequent than others.
  std::optional<SamplingPlan> plan_next_pass() const;

  // Fits the sample scaled by the statistics of all rows, with `fit_rows` if it is set. `sample` is an empty
  // weighted table with the source's columns.
  std::optional<Model> fit(FeatureTable sample, const std::shared_ptr<const MethodSpec>& spec,
                           NoticeCollector& notices,
                           const std::function<std::optional<Model>(FeatureTable)>& fit_rows = {}) &&;

 private:
  struct Counts {
    RowChecksum checksum;
    uint64_t fitted_count = 0;
    uint64_t skipped_count = 0;
    uint64_t zero_norm_count = 0;
  };

  void start_pass(SamplingPlan plan, bool is_float32 = false);
  void require_feature_count(size_t row_feature_count) const;
  void offer_representatives(const PrioritySample& sample);
  bool is_heavy_hitter(double row_count) const;
  bool is_heavy_hitter(const PrioritySample::Entry& entry) const;
  bool has_skewed_row_counts() const;
  void shrink_sample();
  void report_skipped_rows(const FeatureTable& sample, MissingPolicy policy, NoticeCollector& notices) const;
  void move_sample_to(FeatureTable& table);

  // Set only until the plan is created.
  std::shared_ptr<const MethodSpec> spec_;
  std::optional<size_t> sample_size_;

  SamplingPlan plan_;
  Counts counts_;
  FeatureStatistics statistics_;
  // Of the fitted rows, in a first pass only.
  CountMinSketch row_counts_;
  PrioritySample sample_;
  RepresentativeRows representatives_;
  StringDictionary texts_;
  size_t size_after_shrink_ = 0;
};

}  // namespace pgc
