// Names the statistic that a model's centers hold, which depends on the method, the metric and the transform.
#pragma once

#include <string>

#include "model/model.h"

namespace pgc {

// "mean", "medoid", "mode", "mean after log", "normalized mean". docs/models.md lists them.
std::string describe_center_statistic(const Model& model, size_t feature_index);

}  // namespace pgc
