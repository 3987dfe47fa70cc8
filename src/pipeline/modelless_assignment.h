// Assigns the rows of a fit without building its model, whose cluster statistics dominate the time and the
// memory if there are very many clusters.
#pragma once

#include "model/scoring.h"

namespace pgc {

// Whether the result below equals that of make_model and assign_fitted_rows, and nothing else needs the
// model.
bool can_omit_model(const MethodSpec& method_spec, const Dataset& dataset, const FitResult& fit);

// Frees the input of `dataset` before it allocates the result.
Assignments assign_without_model(const MethodSpec& method_spec, Dataset dataset, const FitResult& fit,
                                 OutputLevel output_level, NoticeCollector& notices);

}  // namespace pgc
