// Exact weighted quartiles by histogram selection, which sorts only the bins that contain a quartile.
#pragma once

#include <array>
#include <span>

namespace pgc::report {

using Quartiles = std::array<double, 3>;

// Matches SQL's percentile_cont, with `weights` as frequencies. `values` must be nonempty and contain no NaN.
Quartiles compute_quartiles(std::span<const double> values, std::span<const double> weights);

}  // namespace pgc::report
