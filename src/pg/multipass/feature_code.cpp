#include "pg/multipass/feature_code.h"

#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"
#include "pg/input/field_reader.h"

namespace pgc::pg {
namespace {

bool read_flag(JsonView rules, std::string_view name, bool default_value) {
  const auto flag = rules.find(name);
  return flag ? flag->get_boolean() : default_value;
}

ColumnRules parse_column_rules(JsonView rules) {
  if (const auto levels = rules.find("levels"))
    return {.ordinal_levels = CategoryLevels::make_ordinal(*levels)};
  return {.is_blank_missing = read_flag(rules, "blank_missing", true),
          .has_missing_level = rules["missing_level"].get_boolean()};
}

class FeatureCodeFunctionCache {
 public:
  explicit FeatureCodeFunctionCache(FunctionCallInfo fcinfo)
      : type_(get_fn_expr_argtype(fcinfo->flinfo, 0)) {}

  double read_code(NullableDatum value, Datum rules) {
    if (!row_ || !std::ranges::equal(get_bytes(rules), rules_)) bind_rules(rules);
    call_postgres([&] { reader_->read_row(&value.value, &value.isnull, *row_); });
    return (*row_)[0][0];
  }

 private:
  void bind_rules(Datum rules) {
    row_.reset();
    reader_.emplace(std::vector<Attribute>{{.name = "value", .type = type_}}, true);
    Column column = reader_->make_single_row_table().get_columns()[0];
    if (column.kind != ColumnKind::scalar && !column.is_text())
      throw Error(ErrorCode::datatype_mismatch,
                  concat("\"value\" must be a scalar, not ", format_type_name(type_)));
    const Json parsed = Json::parse(convert_to_utf8(
        call_postgres([&] { return DatumGetCString(DirectFunctionCall1(jsonb_out, rules)); })));
    const JsonView saved = parsed.get_view("rules");
    reader_->set_column_rules(0, parse_column_rules(saved));
    if (const auto list = saved.find("missing_values")) {
      column.rules.folds_text = !read_flag(saved, "exact_text", false);
      reader_->set_missing_values(
          {{{column.name, read_missing_values(*list)}}, FeatureTable({column}, true, false)});
    }
    rules_ = Buffer<char>(get_bytes(rules));
    row_.emplace(reader_->make_single_row_table());
  }

  Oid type_;
  Buffer<char> rules_;
  std::optional<FieldReader> reader_;
  std::optional<FeatureTable> row_;
};

}  // namespace

bool requires_feature_code(const ColumnRules& rules, const MissingValues* missing_values) {
  return rules.ordinal_levels || rules.is_blank_missing || missing_values != nullptr;
}

std::string format_feature_code(const std::string& expression, const ColumnRules& rules,
                                const MissingValues* missing_values) {
  if (!requires_feature_code(rules, missing_values)) return expression;
  Json saved = Json::make_object();
  rules.ordinal_levels ? rules.ordinal_levels->save(saved)
                       : void(saved.set("missing_level", rules.has_missing_level));
  if (missing_values != nullptr) {
    saved.set("missing_values", save_missing_values(*missing_values))
        .set("blank_missing", rules.is_blank_missing);
    saved.set("exact_text", !rules.folds_text && !rules.ordinal_levels);
  }
  const Buffer<char> text = saved.serialize();
  const char* literal =
      call_postgres([&] { return quote_literal_cstr(convert_from_utf8({text.data(), text.size()})); });
  return concat("cluster.feature_code(", expression, ", ", literal, ")");
}

PGC_SQL_FUNCTION(feature_code) {
  if (PG_ARGISNULL(1)) PG_RETURN_NULL();
  PG_RETURN_FLOAT8(
      get_function_cache<FeatureCodeFunctionCache>(fcinfo).read_code(fcinfo->args[0], PG_GETARG_DATUM(1)));
}

}  // namespace pgc::pg
