// Finds the values of a categorical feature that are not among the levels of a model.
#pragma once

#include <optional>
#include <string>

#include "preprocessing/encoding.h"

namespace pgc {

struct UnseenCategories {
  size_t row_count = 0;
  // The first value in byte order or numeric order, so that it does not depend on the row order.
  std::optional<std::string> min_text = {};
  std::optional<double> min_number = {};

  void merge(const UnseenCategories& other);
  // Quoted. Empty if no value is known.
  std::string format_example() const;
};

// The columns of `table` must match `encoding`.
UnseenCategories find_unseen_categories(const Encoding& encoding, const FeatureTable& table,
                                        size_t feature_index);

}  // namespace pgc
