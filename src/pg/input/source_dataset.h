// Reads a source into a Dataset, for SQL functions that need more of a fit than its model.
#pragma once

#include <optional>

#include "model/notice_collector.h"
#include "pg/input/source_reader.h"
#include "preprocessing/dataset.h"

namespace pgc::pg {

// Under metric 'precomputed' the rows are the items.
struct SourceDataset {
  // Empty if no row can be fitted. Includes the mapping from rows to points.
  std::optional<Dataset> dataset;
  // These three are by row. The first two are set under the same conditions as in SourceRows.
  std::optional<KeyStore> keys;
  std::optional<KeyStore> labels;
  Buffer<double> weights;
};

// The SQL function must not take group_by.
SourceDataset read_source_dataset(const Arguments& arguments, const PreprocessingOptions& preprocessing,
                                  NoticeCollector& notices);

}  // namespace pgc::pg
