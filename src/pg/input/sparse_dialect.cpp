#include "pg/input/sparse_dialect.h"

#include "pg/bridge/error_boundary.h"
#include "pg/input/text_equality.h"

namespace pgc::pg {
namespace {

// A tsquery that matches exactly `lexeme`.
std::string format_lexeme_query(std::string_view lexeme) {
  std::string query = "'";
  for (const char character : lexeme) query.append(character == '\'' || character == '\\' ? 2 : 1, character);
  return query + "'";
}

// Tags are compared as bytes.
std::string format_tag_array(const std::string& column, const Attribute& attribute) {
  const bool is_bytewise = !TextEquality::find(TEXTOID, attribute.collation);
  return concat(column, attribute.type == TEXTARRAYOID ? "" : "::text[]",
                is_bytewise ? "" : " COLLATE \"C\"");
}

}  // namespace

void add_term_expressions(const std::string& column, const Attribute& attribute, const FeatureTable& table,
                          const SparseEncoding& encoding, report::SqlDialect& dialect) {
  bool has_skipped_rows = false;
  for_each_index({0, table.row_count()}, 8,
                 [&](size_t row) { has_skipped_rows |= std::isnan(table[row][0]); });
  const std::string tags = format_tag_array(column, attribute);
  for (size_t f = 0; f < encoding.get_reported_count() && table.row_count() > 0; ++f) {
    const std::string_view term = encoding.get_reported_term(f);
    std::string expression;
    std::string is_nonempty;
    switch (encoding.get_type()) {
      case SparseType::tags:
        expression = concat("(", tags, " @> ARRAY[", dialect.quote_literal(term), "])");
        is_nonempty = concat(column, " <> '{}'");
        break;
      case SparseType::tsvector:
        expression =
            concat("(", column, " @@ ", dialect.quote_literal(format_lexeme_query(term)), "::tsquery)");
        is_nonempty = concat(column, " <> ''");
        break;
      case SparseType::jsonb:
        expression = concat("coalesce((", column, " ->> ", dialect.quote_literal(term), ")::float8, 0)");
        is_nonempty = concat(column, " NOT IN ('null'", encoding.is_normalized() ? ", '{}')" : ")");
        break;
      case SparseType::sparsevec:
        // The type has no subscripts. Its text has the shortest digits that identify each float.
        expression = concat("coalesce(substring(", column, "::text FROM ",
                            dialect.quote_literal(concat("[{,]", term, ":([^,}]+)")), ")::real, 0)");
        is_nonempty = concat(column, encoding.is_normalized() ? "::text NOT LIKE '{}%'" : " IS NOT NULL");
        break;
    }
    const bool is_boolean =
        encoding.get_type() == SparseType::tags || encoding.get_type() == SparseType::tsvector;
    // A skipped row must satisfy no condition, not even the absence of a term.
    if (has_skipped_rows && (encoding.is_normalized() || !is_boolean))
      expression = concat("(CASE WHEN ", is_nonempty, " THEN ", expression, " END)");
    dialect.columns.push_back({.expression = std::move(expression),
                               .is_boolean = is_boolean,
                               .is_float4 = encoding.get_type() == SparseType::sparsevec,
                               .has_null = has_skipped_rows});
  }
  // No rule refers to a latent feature.
  dialect.columns.resize(encoding.get_feature_count());
}

}  // namespace pgc::pg
