// The entry point for fitting a source. It selects the execution path: memory, streamed or sharded.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "model/scoring.h"
#include "pg/input/source_reader.h"

namespace pgc {
class PassExecutor;
}  // namespace pgc

namespace pgc::pg {

struct SourceFit {
  ExecutionPath path = ExecutionPath::memory;
  // Empty if no row could be fitted. With group_by, or with metric 'precomputed' and a `detail` other than
  // none, only assignments are produced.
  std::optional<Model> model = {};
  // These two are by row, and only for the memory path. `keys` requires a `key_type` argument.
  Assignments assignments = {};
  std::optional<KeyStore> keys = {};
  // For the other paths, where the caller must scan the source again to score its rows.
  std::unique_ptr<const BoundSource> source = nullptr;

  // Requires a model. One that was fitted to precomputed distances is saved without its state.
  Json save_model() const;
};

// Fits the source that `arguments` specify. The fit is multipass if the source is sharded, or if it exceeds
// the memory budget and the method supports distributed iteration.
SourceFit fit_source(const Arguments& arguments, const std::shared_ptr<const MethodSpec>& method_spec,
                     OutputLevel detail, NoticeCollector& notices);

// The same with a custom memory path, for cluster.refresh. If `fit_in_memory` runs out of memory it must
// release what it allocated; `notices` is then restored. The result's `source` is not set. If
// `fit_out_of_core` is set, it replaces the multipass fit, and the result has no model.
SourceFit fit_source(const Source& source, const ColumnRoles& roles,
                     const std::shared_ptr<const MethodSpec>& method_spec, NoticeCollector& notices,
                     const std::function<SourceFit()>& fit_in_memory,
                     const std::function<void(PassExecutor&)>& fit_out_of_core = {});

}  // namespace pgc::pg
