// Fits a method from the mean of each seed label: seeded k-means (Basu, Banerjee and Mooney, 2002).
#pragma once

#include "model/method_spec.h"

namespace pgc {

// Throws unless the method supports `seed_labels`.
void require_seed_label_support(const MethodSpec& method_spec);

// Requires `dataset.seeds`. An omitted k is the number of labels, and is stored in the model's options.
FitResult fit_from_seeds(const Method& method, const Dataset& dataset);

}  // namespace pgc
