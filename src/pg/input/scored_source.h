// The rows of the argument "source", with their clusters under the argument "model" or "label".
#pragma once

#include "pg/input/source_reader.h"
#include "report/outcomes.h"
#include "report/rule_sql.h"

namespace pgc::pg {

class ScoredSource {
 public:
  enum class Purpose { statistics, rules };

  // Sends the notices.
  explicit ScoredSource(const Arguments& arguments, Purpose purpose = Purpose::statistics);
  ScoredSource(const ScoredSource&) = delete;
  ScoredSource& operator=(const ScoredSource&) = delete;

  // Only for a SQL function without the argument "label".
  const Model& get_model() const { return model_.value(); }
  const report::ClusteredRows& get_clustered_rows() const { return clustered_rows_.value(); }
  report::ClusteredRows& get_clustered_rows() { return clustered_rows_.value(); }
  // The SQL expressions for the source's features. Only for Purpose::rules.
  const report::SqlDialect& get_dialect() const { return dialect_; }
  // Null unless "describe" or "totals" names a column and a row has a cluster.
  const report::Outcomes* find_outcomes() const { return outcomes_.get(); }

 private:
  void apply_labeling(const FeatureTable& table, const report::RowLabeling& labeling,
                      NoticeCollector& notices);

  std::optional<Model> model_;
  // Set instead of `model_`.
  std::optional<Encoding> label_encoding_;
  report::SqlDialect dialect_;
  std::optional<report::ClusteredRows> clustered_rows_;
  std::unique_ptr<report::Outcomes> outcomes_;
};

}  // namespace pgc::pg
