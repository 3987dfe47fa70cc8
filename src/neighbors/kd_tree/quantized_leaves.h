// Scalar quantization of the leaves of a k-d tree to 16-bit integers. In high dimensions a search visits
// nearly every leaf, and this prefilter rejects most of them at an eighth of the cost. It has no false
// negatives: clamping only reduces distances, rounding moves a point by at most half a quantization step per
// coordinate, and the integer sums are exact.
#pragma once

#include "neighbors/kd_tree/kernels.h"

namespace pgc::kd {

// Queries in the format of QuantizedLeaves.
struct QuantizedQueries {
  // Has the layout of a quantized leaf. Points to a leaf or into `packed`.
  const int32_t* words = nullptr;
  Buffer<int32_t> packed;
  // The radii for which the following arrays were computed.
  std::array<double, kLeafSize> radii;
  // A point is rejected if its squared distance in quantization steps is at least the threshold or, with
  // inverse weights, exceeds intercept + slope * its inverse weight.
  std::array<int32_t, kLeafSize> thresholds;
  std::array<float, kLeafSize> intercepts;
  std::array<float, kLeafSize> slopes;
};

class QuantizedLeaves {
 public:
  struct LeafView {
    const double* values;
    size_t stride;  // Offset between consecutive leaves.
    size_t point_count;
    // The number of leading coordinates that the prefilter compares under the Euclidean norm.
    size_t dims;
    // True if an inverse weight follows those coordinates. The squared distance is then divided by the sum of
    // the inverse weights of both points. A point without a positive inverse weight is treated as deleted.
    bool has_inverse_weight = false;
  };

  static size_t estimate_bytes(size_t point_count, size_t dims);

  QuantizedLeaves() = default;
  // The object stays empty if quantization would not speed up searches.
  explicit QuantizedLeaves(const LeafView& leaves);

  bool empty() const { return words_.empty(); }
  // Requantizes the point at `tree_index`. The coordinates of `point` have stride kLeafSize.
  void update_point(size_t tree_index, const double* point);

  // These set the queries to the points of `leaf`, the points at `tree_indices`, and one external point.
  void load_leaf_queries(size_t leaf, QuantizedQueries& quantized) const;
  void gather_queries(std::span<const uint32_t> tree_indices, QuantizedQueries& quantized) const;
  void quantize_query(const double* point, QuantizedQueries& quantized) const;

  // Returns the `active_queries` that may have a point of `point_mask` in `leaf` within their radius.
  LaneMask filter_queries(QuantizedQueries& quantized, const std::array<double, kLeafSize>& radii,
                          LaneMask active_queries, size_t leaf, LaneMask point_mask = kAllLanes) const;

 private:
  size_t get_pair_count() const { return (origin_.size() + 1) / 2; }
  size_t get_words_per_leaf() const { return (get_pair_count() + (has_inverse_weight_ ? 2 : 1)) * kLeafSize; }
  size_t get_word_offset(size_t tree_index) const {
    return tree_index / kLeafSize * get_words_per_leaf() + tree_index % kLeafSize;
  }
  int32_t* allocate_queries(QuantizedQueries& quantized) const;
  void quantize_point(const double* point, size_t stride, int32_t* words) const;
  void set_radius(QuantizedQueries& quantized, size_t query, double radius) const;

  // For each leaf: kLeafSize squared norms, then kLeafSize words for each pair of coordinates, then the
  // inverse weights as floats.
  Buffer<int32_t> words_;
  Buffer<double> origin_;
  // Quantization steps per coordinate unit, and the maximum number of steps from the origin.
  double scale_factor_ = 1;
  double max_steps_ = 0;
  bool has_inverse_weight_ = false;
};

}  // namespace pgc::kd
