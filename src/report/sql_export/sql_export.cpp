#include "report/sql_export/sql_export.h"

#include "methods/capabilities/split_tree.h"
#include "methods/capabilities/stored_hierarchy.h"
#include "model/reduced_state.h"
#include "preprocessing/sparse/sparse_encoding.h"
#include "report/sql_export/column_reading.h"
#include "report/sql_export/cost_writer.h"
#include "report/sql_export/point_encoding.h"

namespace pgc::report::sql {
namespace {

const DecisionFunction& get_decision_function(const Model& model) {
  model.get_encoding().require_features();
  reject_sparse_encoding(model.get_encoding(), "generate SQL for", "Use cluster.predict.");
  const ReducedState* reduced = model.get_state().get_reduced_state();
  const FittedState& state = reduced != nullptr ? reduced->get_inner_state() : model.get_state();
  if (state.get_decision_function() == nullptr) {
    throw Error(ErrorCode::feature_not_supported,
                concat("cannot convert a cluster.", model.get_spec().get_name(), " model to SQL"),
                "Use cluster.kmeans, cluster.kmedoids, cluster.em, a fuzzy method or monothetic division, or "
                "approximate the clusters "
                "with cluster.rules.",
                !model.has_state() ? "Its \"state\" is null."
                : state.get_stored_rows() != nullptr
                    ? "The model assigns a row by searching its stored training rows, not by a formula."
                    : "The model does not assign a row by its distances to centers.");
  }
  if (reduced != nullptr && reduced->get_reduction().get_principal_components() == nullptr) {
    throw Error(ErrorCode::feature_not_supported, "cannot convert a model with reduction 'umap' to SQL",
                "Fit with reduction 'pca', 'whiten' or 'none'.",
                "UMAP positions a row by searching the stored training rows, not by a formula.");
  }
  return *state.get_decision_function();
}

// Arrays compare element by element, so this evaluates each cost once, and breaks ties by component.
std::string format_argmin(const Model& model, const CostWriter& writer, ExpressionBuilder& builder) {
  const auto component_count = static_cast<int32_t>(model.get_state().get_component_count());
  if (component_count == 1) return concat(model.get_cluster_number(0));
  std::vector<std::string> candidates;
  for (int32_t c = 0; c < component_count; ++c) {
    candidates.push_back(
        concat("ARRAY[", writer.format_cost(c).text, ", ", c, ", ", model.get_cluster_number(c), "]"));
    builder.reserve_text(candidates.back());
  }
  return concat("(least(\n  ", join_texts(candidates, ",\n  "), "))[3]::integer");
}

// Nested CASE expressions.
std::string format_splits(const Model& model, const SplitTree& tree, std::span<const Number> point,
                          ExpressionBuilder& builder) {
  // Deeper expressions can exceed the server's stack.
  constexpr size_t kMaxDepth = 500;
  if (tree.get_depth() > kMaxDepth) {
    throw Error(ErrorCode::limit_exceeded,
                concat("cannot convert a tree of depth ", tree.get_depth(), " to SQL"), R"(Decrease "k".)",
                concat("The maximum depth is ", kMaxDepth, "."));
  }
  std::string text;
  const auto append_node = [&](this const auto& self, uint32_t node) -> void {
    if (tree.is_leaf(node)) {
      text += concat(model.get_cluster_number(static_cast<int32_t>(node)));
      return;
    }
    check_for_interrupts();
    const Split& split = tree.get_split(node);
    Buffer<double> levels = split.levels;
    for (double& level : levels) level += kUnseenLevel + 1;
    const std::string condition = split.levels.empty() ? concat(" <= ", format_literal(split.coordinate))
                                                       : concat(" = ANY (", format_array(levels), ")");
    const std::string branch = concat("CASE WHEN ", point[split.dim].text, condition, " THEN ");
    builder.reserve_text(branch);
    text += branch;
    self(split.left);
    text += " ELSE ";
    self(split.right);
    text += " END";
  };
  append_node(tree.get_root());
  return text;
}

std::string find_unused_prefix(std::span<const InputColumn> columns) {
  std::string prefix = "_v";
  while (std::ranges::any_of(columns,
                             [&](const InputColumn& column) { return column.name.starts_with(prefix); }))
    prefix += prefix.size() % 2 == 0 ? '_' : 'v';
  return prefix;
}

}  // namespace

std::string format_prediction(const Model& model, const ExportOptions& options) {
  constexpr double kMaxInliningFactor = 8;
  constexpr double kAlwaysInlinedBytes = 32 << 10;
  const SplitTree* tree = find_split_tree(model.get_state());
  const DecisionFunction* function = tree == nullptr ? &get_decision_function(model) : nullptr;
  const Encoding& encoding = model.get_encoding();
  const std::vector<InputColumn> columns = list_input_columns(encoding, options.column_names);
  const bool allows_subqueries = options.uses_subqueries.value_or(true);

  ExpressionBuilder builder;
  std::vector<Number> point = encode_point(
      encoding, read_features(encoding, columns, {allows_subqueries, options.charset}, builder), builder);
  if (const ReducedState* reduced = model.get_state().get_reduced_state())
    point = reduce_point(reduced->get_reduction(), encoding.get_space(), point, builder);
  bool has_subquery = false;
  if (tree != nullptr) {
    builder.set_result(format_splits(model, *tree, point, builder));
  } else {
    const CostTerms terms = function->build_cost_terms();
    const CostWriter writer(terms, std::move(point), builder);
    has_subquery = writer.has_subquery();
    builder.set_result(format_argmin(model, writer, builder));
  }
  if (has_subquery && !allows_subqueries) {
    throw Error(ErrorCode::feature_not_supported, "cannot marginalize a covariance matrix without a subquery",
                "Omit \"subquery\", or fit with covariance => 'diagonal' or missing => 'mean'.");
  }

  const bool has_array = std::ranges::any_of(columns, [&](const InputColumn& column) {
    const Feature& first = encoding.get_features()[column.features.begin];
    return !column.is_scalar && first.type_class != TypeClass::point && first.format == ColumnFormat::plain;
  });
  const bool prefers_subqueries =
      has_array || has_subquery ||
      builder.estimate_inlined_size() >
          std::max(kAlwaysInlinedBytes, kMaxInliningFactor * builder.estimate_nested_size());
  return options.uses_subqueries.value_or(prefers_subqueries)
             ? builder.format_nested(find_unused_prefix(columns))
             : builder.format_inlined();
}

}  // namespace pgc::report::sql
