// Selects a method and its k from the data, for cluster.auto and cluster.choose_method. docs/choosing.md
// specifies the rule.
#pragma once

#include "pipeline/choose_method/selection.h"

namespace pgc {

inline constexpr std::string_view kAutoMethodName = "auto";

// In both functions, `method` is cluster.auto, and `dataset` has no reduction.

// The selection, with the best candidate of each method, in descending order of merit.
MethodSelection evaluate_methods(const Method& method, const Dataset& dataset);
// Fits the selected method, which FitResult::selected_method names.
FitResult fit_selected_method(const Method& method, const Dataset& dataset);

}  // namespace pgc
