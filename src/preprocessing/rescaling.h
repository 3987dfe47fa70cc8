// Changes the scales of a dataset that is already encoded.
#pragma once

#include "preprocessing/dataset.h"

namespace pgc {

// Maps a coordinate x to (x - origin) * factor. For a category, `factor` multiplies the mismatch distance.
struct Rescaling {
  double origin = 0;
  double factor = 1;
};

// Updates the points and the encoding. `rescalings` is indexed by dimension, and may omit the categories.
// `options` are those that `dataset` was preprocessed with. Its metric transform must be the identity.
void rescale_dataset(Dataset& dataset, std::span<const Rescaling> rescalings,
                     const PreprocessingOptions& options);

}  // namespace pgc
