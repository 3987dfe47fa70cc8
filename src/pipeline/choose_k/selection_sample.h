// The weighted sample on which cluster.choose_k fits the method for each k.
#pragma once

#include "distance/input.h"

namespace pgc {

struct SelectionSample {
  Input points;
  // The index of each sampled point in the input.
  Buffer<uint32_t> point_indices;
  // The input weight that one unit of sample weight represents.
  double weight_scale = 1;
};

// All points, or about `sample_size` of them drawn by weight. The sample weights are on the scale of the
// number of draws, not of the input weight, so that a likelihood does not overstate the evidence in the
// sample. Only dense points can be sampled.
SelectionSample draw_selection_sample(InputView points, size_t sample_size);

}  // namespace pgc
