#include "model/column_decisions.h"

#include "preprocessing/column_names.h"
#include "preprocessing/sparse/sparse_encoding.h"
#include "runtime/error.h"

namespace pgc {
namespace {

// The entry of the feature, or else of its column. The members of a JSON object are sorted.
template <class Value>
const Value* find_option_value(const FeatureMap<Value>& option, const Feature& feature) {
  for (const std::string& name : {feature.name, feature.column}) {
    const auto found = std::ranges::lower_bound(option, name, {}, &std::pair<std::string, Value>::first);
    if (found != option.end() && found->first == name) return &found->second;
  }
  return nullptr;
}

std::string_view get_category_reason(const Feature& feature, const PreprocessingOptions& options) {
  if (feature.levels->is_text()) return "text";
  const auto is_listed = [&](const std::string& name) {
    return name == feature.name || name == feature.column;
  };
  if (std::ranges::any_of(options.categorical, is_listed) ||
      std::ranges::any_of(options.method_categorical, is_listed))
    return "specified";
  if (options.metric == Metric::hamming) return "metric 'hamming'";
  if (is_postal_code_name(feature.name)) return "postal code name";
  return is_category_code_name(feature.name) ? "category name" : "chosen by the method";
}

std::string format_missing_values(const MissingValues& values) {
  std::vector<std::string> items;
  for (const double number : values.numbers) items.push_back(concat(number));
  for (const std::string& text : values.texts) items.push_back(concat("'", truncate_text(text), "'"));
  return join_items(items);
}

std::vector<std::string> describe_feature(const Feature& feature, const PreprocessingOptions& options) {
  std::vector<std::string> decisions;
  const MissingValues* missing = find_option_value(options.missing_values, feature);
  if (missing != nullptr && !(missing->numbers.empty() && missing->texts.empty()))
    decisions.push_back(concat(format_missing_values(*missing), " read as NULL (specified)"));
  if (feature.factor == 0) {
    const double* weight = find_option_value(options.feature_weights, feature);
    decisions.push_back(
        concat("ignored (", weight != nullptr && *weight == 0 ? "weight 0" : "constant", ")"));
    return decisions;
  }
  if (feature.is_cyclic()) {
    decisions.push_back(
        concat("cyclic with period ", feature.period,
               find_option_value(options.feature_types, feature) ? " (specified)" : " (time)"));
  }
  if (feature.is_ordinal())
    decisions.push_back(
        concat("ordinal with ", format_count(feature.ordinal_levels->size(), "level"), " (specified)"));
  if (options.log_heavy_tails && feature.transform.get_kind() == Transform::Kind::log &&
      find_option_value(options.transforms, feature) == nullptr)
    decisions.emplace_back("logarithm (heavy tail)");
  if (!feature.is_categorical()) return decisions;
  const CategoryLevels& levels = *feature.levels;
  decisions.push_back(concat("categorical with ", format_count(levels.size(), "level"), " (",
                             get_category_reason(feature, options), ")"));
  if (levels.alias_count() > 0)
    decisions.push_back(concat(format_count(levels.alias_count(), "spelling"), " merged (equal text)"));
  if (levels.find_level(kMissingCode) != CategoryLevels::kUnseen)
    decisions.emplace_back("NULL is a level (missing => 'auto')");
  return decisions;
}

}  // namespace

std::vector<std::string> describe_column_decisions(const Model& model) {
  const Encoding& encoding = model.get_encoding();
  const PreprocessingOptions& options = model.get_spec().get_preprocessing_options();
  std::vector<std::string> lines;
  if (options.metric == Metric::precomputed) return lines;
  const auto add_line = [&](const std::string& name, std::string_view decision) {
    lines.push_back(concat(format_quoted(name), ": ", decision));
  };
  for (const OmittedColumn& column : encoding.get_omitted_columns())
    add_line(column.name, concat(column.is_key ? "key (unique, " : "omitted (", column.reason, ")"));
  if (const SparseEncoding* sparse = encoding.get_sparse()) {
    add_line(encoding.get_features()[0].column, sparse->describe_decisions());
    return lines;
  }
  const std::optional<PositionIndices> position = encoding.get_metric_transform().get_position_dims();
  for (size_t f = 0; f < encoding.get_features().size(); ++f) {
    check_for_interrupts();
    const Feature& feature = encoding.get_features()[f];
    if (position && f == encoding.get_active_features()[position->latitude])
      add_line(feature.name, "latitude");
    if (position && f == encoding.get_active_features()[position->longitude])
      add_line(feature.name, "longitude");
    for (const std::string& decision : describe_feature(feature, options)) add_line(feature.name, decision);
  }
  return lines;
}

}  // namespace pgc
