// Encoding::encode and a linear Reduction, in SQL.
#pragma once

#include "preprocessing/reduction/reduction.h"
#include "report/sql_export/expression_builder.h"

namespace pgc::report::sql {

// `values` is the result of read_features(). Returns a variable for each coordinate.
std::vector<Number> encode_point(const Encoding& encoding, std::span<const Number> values,
                                 ExpressionBuilder& builder);

// `reduction` must have principal components, and `space` is that of `point`.
std::vector<Number> reduce_point(const Reduction& reduction, const MetricSpace& space,
                                 std::span<const Number> point, ExpressionBuilder& builder);

// Variables for `coordinates` whose products with ordinary factors need no guard against underflow.
std::vector<Number> flush_coordinates(std::span<const Number> coordinates, ExpressionBuilder& builder);

}  // namespace pgc::report::sql
