// A `source` argument: the name of a table or view, or one SELECT. It runs with the caller's privileges,
// row security, search path and snapshot.
#pragma once

#include <string>
#include <vector>

#include "pg/input/field_reader.h"

namespace pgc::pg {

class Source {
 public:
  // Analyzes the source, but does not run it.
  explicit Source(Datum source);

  const std::vector<Attribute>& get_attributes() const { return attributes_; }
  // The indices of the attributes that are a single-column primary key of their table.
  const std::vector<size_t>& get_primary_keys() const { return primary_keys_; }
  // The indices of the attributes of a multicolumn primary key, if the source has exactly one such key.
  const std::vector<size_t>& get_composite_key() const { return composite_key_; }

  // InvalidOid for a query.
  Oid get_relation_id() const { return relation_id_; }
  // All relations that the source reads, including through views.
  const std::vector<Oid>& get_referenced_relations() const { return referenced_relations_; }
  // Whether it calls a function that is not built in.
  bool calls_user_functions() const { return calls_user_functions_; }
  // SQL fragments for a query over the source, in the database encoding.
  std::string format_from_item() const;
  std::string format_column_reference(const Attribute& attribute) const;

  class RowConsumer {
   public:
    virtual void set_row_estimate(double estimate) = 0;
    // Receives the selected attributes, in order. It may throw or raise a PostgreSQL error, so no object with
    // a destructor may be live while it calls PostgreSQL. The current memory context is reset after each row.
    virtual void consume_row(const Datum* values, const bool* nulls) = 0;

   protected:
    ~RowConsumer() = default;
  };
  // Of a table, only the `selected` columns are read, so privileges on those suffice.
  void scan(const std::vector<Attribute>& selected, RowConsumer& consumer) const;

 private:
  void analyze_plan(SPIPlanPtr plan);

  // In the database encoding. `relation_` is quoted, and empty if the source is a query.
  std::string relation_;
  Oid relation_id_ = InvalidOid;
  std::string query_;
  std::vector<Attribute> attributes_;
  std::vector<size_t> primary_keys_;
  std::vector<size_t> composite_key_;
  std::vector<Oid> referenced_relations_;
  bool calls_user_functions_ = false;
};

// A source of `type` text or regclass, as text.
Datum get_source_text(Datum source, Oid type);

// Null if the text is not a name. May raise a PostgreSQL error.
RangeVar* parse_relation_name(const char* text);

// Finds and locks a relation. InvalidOid if `text` is not a name or, with `missing_ok`, names no relation.
// May raise a PostgreSQL error.
Oid find_relation(const char* text, bool missing_ok);

}  // namespace pgc::pg
