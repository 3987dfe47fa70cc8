// Reads a grouped source that exceeds the memory budget. The source is scanned once and sorted by group on
// disk, and is then read in batches of whole groups.
#pragma once

#include "model/scoring.h"
#include "pg/input/source_reader.h"

namespace pgc::pg {

struct GroupBatch {
  // Consecutive group ids. A group that was in the GroupTable before the scan may have no rows.
  IndexRange groups;
  FeatureTable rows;
  // By row, counted from `groups.begin`.
  Buffer<uint32_t> group_ids;
};

struct GroupBatchInputs {
  const Source& source;
  const ColumnRoles& roles;
  // Null for a fit, whose feature columns are then validated on a sample of the whole source.
  const Encoding* encoding;
  const PreprocessingOptions& preprocessing;
  GroupTable& groups;
  // `consume_columns` receives these for each row of a batch, before the batch is complete.
  std::vector<Attribute> columns;
  ColumnConsumer consume_columns;
  // The number of rows in a model that the caller loads for the group, if any.
  std::function<size_t(size_t group)> get_model_row_count = {};
};

// Calls `consume_batch` at least once. The batches cover all groups in ascending order.
void for_each_group_batch(const GroupBatchInputs& inputs,
                          const std::function<void(GroupBatch)>& consume_batch);

// Fits each group of the source that `arguments` specify, and passes the keys and assignments of each batch.
void fit_group_batches(const Arguments& arguments, const std::shared_ptr<const MethodSpec>& method_spec,
                       NoticeCollector& notices,
                       const std::function<void(const KeyStore&, const Assignments&)>& consume_batch);

}  // namespace pgc::pg
