// Runs the passes of a multipass fit in SQL, for a source that exceeds the memory budget or is sharded.
#pragma once

#include <functional>

#include "multipass/multipass_fit.h"
#include "pg/input/column_roles.h"
#include "pg/multipass/exact_categories.h"
#include "pg/multipass/shards.h"

namespace pgc::pg {

class SqlPassExecutor final : public PassExecutor {
 public:
  SqlPassExecutor(const Source& source, const ColumnRoles& roles, const PreprocessingOptions& preprocessing);

  // Runs the passes remotely on those of `relations` to which the planner pushes the aggregates down.
  void use_shards(const std::vector<Oid>& relations, NoticeCollector& notices);

  bool is_sharded() const override { return !shards_.remote.empty(); }
  FeatureTable make_table() override { return table_.select_rows({}); }
  FeatureTable make_compact_table() override;
  Buffer<char> run_sampling_pass(const SamplingPlan& plan) override;
  Buffer<char> run_step_pass(std::string_view model_bytes, size_t state_bytes) override;
  void run_local_pass(AggregateState& state) override;

 private:
  void load_category_digits();
  std::string format_sample_call() const;
  std::string format_step_call() const;
  std::string format_number_expression(const Attribute& attribute) const;
  std::string format_local_partitions() const;
  void build_expressions(FeatureTable& table);
  size_t query_array_length(const std::string& column) const;
  std::vector<Attribute> get_used_attributes() const;
  Buffer<char> run_aggregate(const std::string& aggregate, Oid parameter_type, size_t state_bytes,
                             const std::function<Datum()>& make_parameter) const;

  const Source& source_;
  const ColumnRoles& roles_;
  FieldReader reader_;
  FeatureTable table_;
  Shards shards_;
  ExactCategories exact_categories_;
  // SQL expressions, in the database encoding.
  std::string features_;
  std::string texts_;
  std::string weight_ = "1::pg_catalog.float8";
};

}  // namespace pgc::pg
