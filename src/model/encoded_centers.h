// The clusters' centers as points of the model's encoding.
#pragma once

#include "model/model.h"

namespace pgc {

// One row for each element of Model::get_clusters(). A categorical coordinate is the mode.
Matrix encode_model_centers(const Model& model);

}  // namespace pgc
