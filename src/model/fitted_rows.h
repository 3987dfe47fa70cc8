// Expands the results of a fit from its points to its rows.
#pragma once

#include "model/scoring.h"

namespace pgc {

// `distances` is indexed by point, and may be empty below OutputLevel::distance. `cluster_numbers` is indexed
// by component.
void set_fitted_rows(std::span<const uint32_t> row_to_point, const FitResult& fit,
                     std::span<const double> distances, std::span<const int32_t> cluster_numbers,
                     OutputLevel output_level, Assignments& assignments);

}  // namespace pgc
