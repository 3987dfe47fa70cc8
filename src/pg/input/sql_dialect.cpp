#include "pg/input/sql_dialect.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/sparse_dialect.h"
#include "preprocessing/missing_values.h"
#include "runtime/sort.h"

namespace pgc::pg {
namespace {

std::string quote_name(const char* name) {
  return convert_to_utf8(call_postgres([&] { return quote_identifier(name); }));
}

// Empty if `=` finds the type's own operator under the current search_path.
std::string qualify_equality_operator(Oid type) {
  const Oid equality = call_postgres([&] { return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr; });
  if (call_postgres([&] { return OperatorIsVisible(equality); })) return {};
  return concat(
      "OPERATOR(",
      quote_name(call_postgres([&] { return get_namespace_name(get_func_namespace(get_opcode(equality))); })),
      ".=)");
}

// Makes `operand` NULL for the values in `ranges`, which belong to its feature.
void exclude_missing_ranges(report::ColumnExpression& operand, std::span<const FeatureMissingRange> ranges) {
  const double seconds = operand.unit == Unit::date ? 86'400 : 1;
  const std::string number = operand.unit != Unit::number
                                 ? concat("extract(epoch FROM ", operand.expression, ")")
                             : operand.is_boolean ? concat(operand.expression, "::int")
                                                  : operand.expression;
  std::string condition;
  for (const FeatureMissingRange& entry : ranges) {
    // The shortest digits that identify the double.
    const auto format_bound = [&](double bound) {
      const Buffer<char> digits = Json(bound * seconds).serialize();
      std::string text(digits.begin(), digits.end());
      return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
    };
    const auto [min, max] = entry.range;
    if (!std::isfinite(max * seconds)) continue;
    condition += concat(condition.empty() ? "" : " AND ", number,
                        min == max ? concat(" <> ", format_bound(min))
                                   : concat(" NOT BETWEEN ", format_bound(min), " AND ", format_bound(max)));
  }
  if (condition.empty()) return;
  operand.expression = concat("(CASE WHEN ", condition, " THEN ", operand.expression, " END)");
  operand.has_null = true;
}

}  // namespace

DialectBuilder::ObservedColumn::ObservedColumn(const Attribute& source) : attribute(source) {
  call_postgres([&] {
    type = getBaseType(attribute.type);
    const Oid element_type = get_element_type(type);
    is_array = element_type != InvalidOid;
    if (is_array) type = getBaseType(element_type);
    is_enum = type_is_enum(type);
  });
  number_type = NumericConverter::create_for_type(type);
  is_text = !is_array && (is_enum || is_string_type(type));
}

void DialectBuilder::ObservedColumn::observe_number(Datum value) {
  if (!std::isfinite(number_type->read_double(value, attribute.name))) {
    has_non_finite = true;
  } else if (!has_rounded) {
    has_rounded = number_type->can_value_round(value);
  }
}

void DialectBuilder::ObservedColumn::observe_array(Datum value) {
  ArrayType* array = DatumGetArrayTypeP(value);
  const std::span array_lengths(ARR_DIMS(array), ARR_NDIM(array));
  const std::span array_bounds(ARR_LBOUND(array), ARR_NDIM(array));
  if (dimension_lengths.empty()) {
    dimension_lengths.assign_range(array_lengths);
    lower_bounds.assign_range(array_bounds);
  }
  has_mixed_bounds |= !std::ranges::equal(dimension_lengths, array_lengths) ||
                      !std::ranges::equal(lower_bounds, array_bounds);
  ArrayIterator iterator = array_create_iterator(array, 0, nullptr);
  for (NullableDatum element{}; array_iterate(iterator, &element.value, &element.isnull);) {
    if (!element.isnull) observe_number(element.value);
  }
}

void DialectBuilder::ObservedColumn::observe_text(Datum value, size_t row_index) {
  spellings.add(read_text_value(value, type, is_enum));
  if (spellings.get_texts().size() > spelling_rows.size()) spelling_rows.push_back(row_index);
}

void DialectBuilder::observe_row(std::span<const Attribute> attributes, const Datum* values,
                                 const bool* nulls) {
  for (size_t c = 0; c < attributes.size(); ++c) {
    if (c == columns_.size()) columns_.emplace_back(attributes[c]);
    ObservedColumn& column = columns_[c];
    column.has_null |= nulls[c];
    if (nulls[c]) continue;
    if (column.type == POINTOID) {
      const Point* point = DatumGetPointP(values[c]);
      column.has_non_finite |= !std::isfinite(point->x) || !std::isfinite(point->y);
    } else if (column.number_type) {
      column.is_array ? column.observe_array(values[c]) : column.observe_number(values[c]);
    } else if (column.is_text) {
      column.observe_text(values[c], row_count_);
    }
  }
  ++row_count_;
}

// Adds to the last of `dialect.columns`.
void DialectBuilder::ObservedColumn::add_spellings(const FeatureTable& table, const Column& column,
                                                   const Feature& feature,
                                                   report::SqlDialect& dialect) const {
  report::ColumnExpression& operand = dialect.columns.back();
  const std::vector<std::string>& texts = spellings.get_texts();
  const auto get_code = [&](uint32_t index) {
    const double code = table[spelling_rows[index]][column.first_feature_index];
    return is_missing_value(code) ? kMissingCode : code;
  };
  Buffer<uint32_t> indices;
  for_each_index({0, texts.size()}, 64, [&](size_t index) {
    const double code = get_code(index);
    // A rule never lists an unseen level.
    if (code == kMissingCode || feature.is_ordinal() ||
        (column.rules.folds_text && feature.is_categorical() &&
         feature.levels->find_level(code) != CategoryLevels::kUnseen))
      indices.push_back(index);
  });
  sort_by(indices, 64, [&](uint32_t a, uint32_t b) { return texts[a] < texts[b]; });

  // Of the spellings that SQL considers equal, one suffices.
  const std::optional<TextEquality> equality =
      is_enum || feature.is_ordinal() ? std::nullopt : TextEquality::find(type, attribute.collation);
  ValueIdMap listed_hashes;
  for_each_index({0, indices.size()}, 1024, [&](size_t i) {
    const std::string& text = texts[indices[i]];
    if (const size_t listed_count = listed_hashes.size(); equality) {
      const uint64_t hash = call_postgres([&] { return equality->compute_hash(text); });
      if (listed_hashes.add(static_cast<double>(hash >> 12)) < listed_count) return;
    }
    dialect.spellings_memory.add_bytes(6 * sizeof(std::string) + text.size());
    operand.spellings[get_code(indices[i])].push_back(text);
  });
}

std::string DialectBuilder::ObservedColumn::format_element(const Column& column, size_t element_index) const {
  std::string name = quote_name(call_postgres([&] { return convert_from_utf8(attribute.name); }));
  if (column.format != ColumnFormat::plain)
    return format_element_sql(column.format, name, element_index, format_schema_prefix(type));
  if (column.kind == ColumnKind::point) return concat(name, "[", element_index, "]");
  if (column.kind == ColumnKind::vector) return concat("(", name, "::real[])[", element_index + 1, "]");
  if (!is_array) return name;
  if (has_mixed_bounds || dimension_lengths.empty())
    return concat("(ARRAY(SELECT unnest(", name, ")))[", element_index + 1, "]");
  std::string subscripts;
  for (size_t dimension = dimension_lengths.size(); dimension-- > 0;
       element_index /= dimension_lengths[dimension])
    subscripts.insert(
        0,
        concat("[", lower_bounds[dimension] + static_cast<int>(element_index % dimension_lengths[dimension]),
               "]"));
  return name + subscripts;
}

void DialectBuilder::ObservedColumn::adapt_text_operand(const Feature& feature,
                                                        report::ColumnExpression& operand) const {
  if (is_enum) {
    // PostgreSQL finds no operator for a domain over an enum.
    if (type != attribute.type) operand.expression += "::text";
  } else if (TextEquality::find(type, attribute.collation)) {
    if (feature.is_categorical() && feature.levels->uses_sql_equality()) {
      operand.equality_operator = qualify_equality_operator(type);
    } else {
      operand.expression += R"(::text COLLATE "C")";
    }
  }
}

report::ColumnExpression DialectBuilder::ObservedColumn::build_operand(const Column& column,
                                                                       size_t element_index,
                                                                       const Feature& feature) const {
  report::ColumnExpression operand{.expression = format_element(column, element_index),
                                   .unit = column.unit,
                                   .is_boolean = type == BOOLOID,
                                   .is_exact = number_type && number_type->can_type_round(),
                                   .has_non_finite = has_non_finite,
                                   .has_rounded = has_rounded,
                                   .is_float4 = type == FLOAT4OID,
                                   .has_null = has_null};
  if (type == TIMETZOID) operand.expression = concat("(", operand.expression, " AT TIME ZONE 'UTC')::time");
  if (type == MONEYOID) operand.expression += "::numeric";
  if (is_text) adapt_text_operand(feature, operand);
  return operand;
}

report::SqlDialect DialectBuilder::build_dialect(const FeatureTable& table, const Encoding& encoding) const {
  const std::vector<Column>& columns = table.get_columns();
  report::SqlDialect dialect{
      {}, [](std::string_view text) {
        return convert_to_utf8(call_postgres([&] { return quote_literal_cstr(convert_from_utf8(text)); }));
      }};
  if (encoding.get_sparse() != nullptr && !columns_.empty()) {
    const Attribute& attribute = columns_[0].attribute;
    add_term_expressions(quote_name(call_postgres([&] { return convert_from_utf8(attribute.name); })),
                         attribute, table, *encoding.get_sparse(), dialect);
    return dialect;
  }
  const Buffer<FeatureMissingRange> missing_ranges = MissingValueFilter::list_ranges(encoding);
  // Without rows there are no rules.
  for (size_t c = 0; c < std::min(columns.size(), columns_.size()); ++c) {
    for (size_t element_index = 0; element_index < columns[c].feature_count; ++element_index) {
      if (dialect.columns.size() == encoding.get_features().size()) return dialect;
      const Feature& feature = encoding.get_features()[dialect.columns.size()];
      dialect.columns.push_back(columns_[c].build_operand(columns[c], element_index, feature));
      exclude_missing_ranges(dialect.columns.back(),
                             std::ranges::equal_range(std::span(missing_ranges), dialect.columns.size() - 1,
                                                      {}, &FeatureMissingRange::feature_index));
      if (columns_[c].is_text) columns_[c].add_spellings(table, columns[c], feature, dialect);
    }
  }
  return dialect;
}

}  // namespace pgc::pg
