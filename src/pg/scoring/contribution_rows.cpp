#include "pg/scoring/contribution_rows.h"

#include "pg/bridge/text.h"
#include "pg/scoring/value_format.h"

namespace pgc::pg {
namespace {

struct FeatureTexts {
  std::optional<std::string> value;
  std::optional<std::string> switch_value;
};

std::string format_datum(Oid type, Datum value) {
  return convert_to_utf8(call_postgres([&] {
    if (getBaseType(type) == BOOLOID) return DatumGetBool(value) ? "true" : "false";
    Oid output_function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output_function, &is_varlena);
    return static_cast<const char*>(OidOutputFunctionCall(output_function, value));
  }));
}

std::optional<std::string> format_element(const ValueFormat& format, const Feature& feature, double value) {
  if (is_missing_value(value)) return std::nullopt;
  if (!feature.is_categorical() || !feature.levels->uses_sql_equality()) return format.format_number(value);
  // The table holds only a hash of an exact number that has many digits.
  const double level = feature.levels->find_level(value);
  return level >= 0 ? format.format_level(*feature.levels, static_cast<size_t>(level)) : "(unseen)";
}

std::string format_switch(const ValueFormat& format, const Feature& feature, double value) {
  const CategoryLevels* levels = feature.is_ordinal() ? feature.ordinal_levels.get() : feature.levels.get();
  return levels != nullptr ? format.format_level(*levels, static_cast<size_t>(value))
                           : format.format_number(value);
}

void add_optional_text(TupleBuilder& tuple, const std::optional<std::string>& text) {
  text ? tuple.add_text(*text) : tuple.add_null();
}

}  // namespace

void add_contribution_rows(const Model& model, report::RowExplainer& explainer, const ExplainedRow& row,
                           ResultSet& result) {
  const std::vector<Feature>& features = model.get_encoding().get_features();
  const std::vector<Column>& columns = row.table.get_columns();
  // The lengths of NULL arrays can be unknown, and the row is then skipped.
  const bool has_values = row.table.feature_count() == features.size();
  std::vector<ValueFormat> formats;
  Buffer<report::ValueGrid> grids;
  for (size_t c = 0; has_values && c < columns.size(); ++c) {
    formats.emplace_back(row.attributes[c], columns[c]);
    for (size_t i = 0; i < columns[c].feature_count; ++i) grids.push_back(formats.back().get_grid());
  }
  const Buffer<double> values = has_values ? Buffer<double>(std::span(row.table[0], features.size()))
                                           : Buffer<double>(features.size(), NAN);
  const report::RowExplanation explanation = explainer.explain_row(values, row.point, grids);

  std::vector<FeatureTexts> texts(features.size());
  MemoryReservation memory(features.size() * (sizeof(FeatureTexts) + 64));
  for (size_t c = 0; c < formats.size(); ++c) {
    const Attribute& attribute = row.attributes[c];
    const bool is_scalar = columns[c].kind == ColumnKind::scalar || columns[c].is_text();
    for_each_index({0, columns[c].feature_count}, 4096, [&](size_t element) {
      const size_t f = columns[c].first_feature_index + element;
      if (!row.nulls[attribute.index]) {
        texts[f].value = is_scalar ? format_datum(attribute.type, row.values[attribute.index])
                                   : format_element(formats[c], features[f], values[f]);
        memory.add_bytes(texts[f].value.value_or("").size());
      }
      if (const auto& cluster_switch = explanation.switches[f])
        texts[f].switch_value = format_switch(formats[c], features[f], cluster_switch->value);
    });
  }
  result.add_rows(features.size(), 0, [&](size_t f, TupleBuilder& tuple) {
    add_optional_text(tuple.add_text(features[f].name), texts[f].value);
    tuple.add_datum(Int32GetDatum(explanation.cluster), explanation.cluster == kSkippedRow);
    explanation.runner_up ? tuple.add_integer(*explanation.runner_up) : tuple.add_null();
    add_optional_text(tuple.add_float8(explanation.contributions[f]), texts[f].switch_value);
    const auto& cluster_switch = explanation.switches[f];
    cluster_switch ? tuple.add_integer(cluster_switch->cluster) : tuple.add_null();
  });
}

}  // namespace pgc::pg
