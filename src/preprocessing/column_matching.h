// Matches the columns of new rows to a model's features.
#pragma once

#include <vector>

#include "preprocessing/encoding.h"

namespace pgc {

// Returns the indices into `column_names` to read, in the model's order: the columns whose names match, or
// all columns if either side has no names. `is_order_explicit` says that the user listed the named columns,
// which a model of unnamed features requires.
std::vector<size_t> match_columns(const Encoding& encoding, const std::vector<std::string>& column_names,
                                  bool has_names, bool is_order_explicit = false);

// For named columns that would be matched by position to the unnamed features of a model.
[[noreturn]] void throw_implicit_order();

// Sets the array lengths of `table`, whose columns are already matched, where the model determines them.
void set_array_lengths(const Encoding& encoding, FeatureTable& table);

// Throws if the feature counts of `table` and `encoding` differ.
void validate_feature_count(const Encoding& encoding, const FeatureTable& table);

// Throws if `table` does not have the features of `encoding`. Returns false if that is still undetermined,
// because an array has been NULL in every row.
bool validate_columns(const Encoding& encoding, const FeatureTable& table);

}  // namespace pgc
