// Enforces max_loss: rejects a source that has lost too many usable rows since the last run.
#pragma once

#include <optional>

#include "preprocessing/preprocessing_options.h"
#include "runtime/error.h"
#include "table/feature_table.h"

namespace pgc::pg {

// A run fails if either count decreases by more than the fraction max_loss.
struct UsableRowCounts {
  size_t usable_count = 0;
  // The minimum over the features of the number of rows that have a value.
  size_t min_non_null_count = 0;
};

class DataLossGuard {
 public:
  // `rows` is the source, or one batch of it.
  void add_rows(const FeatureTable& rows, const PreprocessingOptions& preprocessing);
  // For a source of precomputed distances, whose items are all usable.
  void add_items(size_t count);

  UsableRowCounts get_counts() const;
  // The error for a loss that exceeds `max_loss`. `previous` is nullopt in the first run.
  std::optional<Message> find_violation(const std::optional<UsableRowCounts>& previous,
                                        double max_loss) const;

 private:
  size_t row_count_ = 0;
  size_t usable_count_ = 0;
  bool has_weight_ = false;
  size_t max_missing_count_ = 0;
  // Indexed by column.
  Buffer<size_t> missing_counts_;
  std::string max_missing_column_name_;
};

}  // namespace pgc::pg
