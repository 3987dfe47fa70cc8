// The costs of a DecisionFunction in SQL.
#pragma once

#include "methods/capabilities/decision_function.h"
#include "report/sql_export/expression_builder.h"

namespace pgc::report::sql {

class CostWriter {
 public:
  // `point` is the result of encode_point(). `terms` must outlive the writer.
  CostWriter(const CostTerms& terms, std::vector<Number> point, ExpressionBuilder& builder);

  // Whether the costs contain a subquery, which marginalizes a full covariance.
  bool has_subquery() const { return !missing_dims_.empty(); }
  Number format_cost(size_t component) const;

 private:
  bool can_overflow(size_t component) const;
  Number format_norm_term(const Number& difference, bool is_clamped) const;
  void add_continuous_terms(size_t component, std::vector<Number>& summands) const;
  void add_whitened_terms(size_t component, std::vector<Number>& summands) const;
  Number format_marginalization(size_t component) const;
  Number combine_terms(size_t component, std::span<const Number> summands) const;
  Number scale_to_shared_dimensions(size_t component, const Number& sum) const;

  const CostTerms& terms_;
  std::vector<Number> point_;
  // If has_subquery(), a variable: the array of the continuous dimensions that are missing, from 1.
  std::string missing_dims_;
};

}  // namespace pgc::report::sql
