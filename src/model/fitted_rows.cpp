#include "model/fitted_rows.h"

#include "runtime/parallel.h"

namespace pgc {

void set_fitted_rows(std::span<const uint32_t> row_to_point, const FitResult& fit,
                     std::span<const double> distances, std::span<const int32_t> cluster_numbers,
                     OutputLevel output_level, Assignments& assignments) {
  parallel_for(assignments.row_count(), 32, [&](size_t row) {
    if (const uint32_t prefetch_index = row_to_point[std::min(row + 32, assignments.row_count() - 1)];
        prefetch_index != kNoPoint) {
      __builtin_prefetch(&fit.labels[prefetch_index]);
      if (!distances.empty()) __builtin_prefetch(&distances[prefetch_index]);
    }
    const uint32_t point = row_to_point[row];
    if (point == kNoPoint) return;
    Assignment assignment{fit.labels[point] == kNoise ? 0 : cluster_numbers[fit.labels[point]]};
    if (output_level >= OutputLevel::distance) assignment.distance = distances[point];
    if (output_level >= OutputLevel::distance && !fit.is_core.empty())
      assignment.is_core = fit.is_core[point];
    assignments.set(row, assignment, point);
  });
}

}  // namespace pgc
