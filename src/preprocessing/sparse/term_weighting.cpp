#include "preprocessing/sparse/term_weighting.h"

#include "table/sparse_rows.h"

namespace pgc {
namespace {

// A tsvector stores at most 256 positions of a lexeme.
const std::array<double, 257> kTransformedCounts = [] noexcept {
  std::array<double, 257> values{};
  for (size_t count = 1; count < values.size(); ++count)
    values[count] = 1 + std::log(static_cast<double>(count));
  return values;
}();

}  // namespace

TermWeighting::TermWeighting(SparseType type, const PreprocessingOptions& options)
    : type_(type),
      transform_(options.default_transform),
      is_normalized_(options.scale != ScalingMode::none || options.metric == Metric::cosine) {}

double TermWeighting::transform_count(double count) {
  return kTransformedCounts[std::min(static_cast<uint32_t>(count), uint32_t{kTransformedCounts.size() - 1})];
}

double TermWeighting::scale_vector(std::span<const double> weighted, double unseen_squared_norm,
                                   float* coordinates) const {
  double squared_norm = unseen_squared_norm;
  for (const double value : weighted) squared_norm += value * value;
  const double factor = is_normalized_ && squared_norm > 0 ? 1 / std::sqrt(squared_norm) : 1;
  for (const double value : weighted) *coordinates++ = static_cast<float>(value * factor);
  return factor;
}

std::vector<ColumnProblem> find_mixed_sparse_columns(const FeatureTable& table) {
  std::vector<ColumnProblem> problems;
  for (size_t c = 0; c < table.get_columns().size() && table.get_columns().size() > 1; ++c) {
    const Column& column = table.get_columns()[c];
    if (column.kind != ColumnKind::sparse) continue;
    const std::string name = describe_column(table, c);
    problems.push_back(
        {name, Error(ErrorCode::datatype_mismatch,
                     concat(table.has_names() ? "column " : "", name, " has type ",
                            get_enum_name(column.sparse_type, kSparseTypeNames),
                            ", which cannot be clustered with other features"),
                     "List only that column in \"features\", or omit it. To omit a source column, list it in "
                     "\"exclude\".")});
  }
  return problems;
}

void validate_sparse_table(const FeatureTable& table, const PreprocessingOptions& options) {
  throw_column_problems(find_mixed_sparse_columns(table));
  const Column& column = table.get_columns()[0];
  const auto reject_if = [&](bool is_specified, std::string_view option, std::string_view hint) {
    if (is_specified)
      throw Error(ErrorCode::invalid_parameter, concat("cannot use ", option, " with a sparse feature"),
                  hint);
  };
  using enum Metric;
  reject_if(
      !std::ranges::contains(std::array{euclidean, cosine, manhattan, chebyshev, minkowski}, options.metric),
      concat("metric '", get_enum_name(options.metric, kMetricNames), "'"),
      "Omit \"metric\" to compare rows by their cosine.");
  reject_if(options.scale != ScalingMode::automatic && options.scale != ScalingMode::none,
            concat("scale '", get_enum_name(options.scale, kScalingModeNames), "'"),
            "Use scale 'auto' to give each row unit length, or 'none'.");
  reject_if(options.missing == MissingPolicy::mean || options.missing == MissingPolicy::marginalize,
            concat("missing => '", get_enum_name(options.missing, kMissingPolicyNames), "'"),
            "Use missing => 'skip' or 'error'.");
  using Kind = Transform::Kind;
  const bool has_numbers =
      column.sparse_type == SparseType::jsonb || column.sparse_type == SparseType::sparsevec;
  const Kind transform = options.default_transform;
  reject_if(
      options.log_heavy_tails || !options.transforms.empty() ||
          (transform != Kind::none && !(has_numbers && (transform == Kind::log || transform == Kind::sqrt))),
      "this \"transform\"", has_numbers ? "Use transform 'log' or 'sqrt'." : "Omit \"transform\".");
  reject_if(!options.feature_weights.empty(), "\"feature_weights\"", "Scale the values in the source.");
  reject_if(!options.missing_values.empty(), "\"missing_values\"", "Remove the terms in the source.");
  reject_if(!options.feature_types.empty(), "\"feature_types\"", "Omit \"feature_types\".");
  reject_if(!options.categorical.empty(), "\"categorical\"", "Omit \"categorical\".");
}

}  // namespace pgc
