// The DDL of a target's tables, derived from the source's key and group columns. docs/refresh.md lists the
// columns.
#pragma once

#include "pg/refresh/target.h"

namespace pgc::pg {

// The columns that format version 2 added. A group column keeps its name, so each has a prefix if needed.
struct AddedColumns {
  explicit AddedColumns(const std::vector<Attribute>& metadata_groups);

  std::string retired;
  std::string reason;
  std::string settings;
  std::string baseline;
};

class TargetSchema {
 public:
  // Throws if a key or group column has a name that the target reserves.
  TargetSchema(const Target& target, std::vector<Attribute> keys, std::vector<Attribute> groups);

  const Target& get_target() const { return target_; }
  const std::vector<Attribute>& get_key_columns() const { return keys_; }
  const std::vector<Attribute>& get_group_columns() const { return groups_; }
  bool is_grouped() const { return !groups_.empty(); }
  // The group columns that are not in the key, and so are stored separately. The attribute index of each is
  // its index in `groups_`.
  const std::vector<Attribute>& get_non_key_group_columns() const { return non_key_groups_; }
  // The group columns under their names in the clusters and runs tables.
  const std::vector<Attribute>& get_metadata_group_columns() const { return metadata_groups_; }
  AddedColumns get_added_columns() const { return AddedColumns(metadata_groups_); }

  // Throws if the target was created for different key or group columns.
  void validate_tables() const;
  // Throws unless the table `kind` can store the key and group columns.
  void validate_row_columns(Target::ObjectKind kind) const;
  void create_tables() const;
  // Upgrades tables of format version 1. It blocks their readers until the commit, so call it after the fit.
  void migrate_tables() const;
  // Creates the primary key and the view if they are missing. Called after the rows are inserted, because a
  // bulk index build is faster than incremental insertion.
  void create_indexes_and_view() const;

 private:
  struct ColumnDefinition {
    std::string name;
    std::string_view type;
  };

  std::vector<ColumnDefinition> get_added_definitions(Target::ObjectKind kind) const;
  std::string format_added_definitions(Target::ObjectKind kind) const;
  void validate_added_names(Target::ObjectKind kind) const;
  void validate_column_type(const Attribute& expected, Target::ObjectKind kind) const;
  void create_view() const;

  const Target& target_;
  std::vector<Attribute> keys_;
  std::vector<Attribute> groups_;
  std::vector<Attribute> non_key_groups_;
  std::vector<Attribute> metadata_groups_;
};

}  // namespace pgc::pg
