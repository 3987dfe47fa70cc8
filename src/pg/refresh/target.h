// Looks up, validates and locks the tables and the view that cluster.refresh maintains.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "pg/input/field_reader.h"

namespace pgc::pg {

class Target {
 public:
  enum class ObjectKind { assignments, clusters, runs, history, view };
  enum class AccessMode {
    read,
    // As `read`, but the target need not exist.
    dry_run,
    // Waits for any concurrent refresh of the target, and blocks later ones until the transaction ends.
    write,
  };

  // Throws if a table exists that cluster.refresh did not create.
  Target(Datum name, AccessMode mode);

  // If false, the view and the clusters and runs tables do not exist either.
  bool exists() const { return has_object(ObjectKind::assignments); }
  Oid get_oid(ObjectKind kind) const { return oids_[static_cast<size_t>(kind)]; }
  bool has_object(ObjectKind kind) const { return get_oid(kind) != InvalidOid; }
  // The history table is optional, so its name may belong to a relation of the user.
  bool has_history() const { return find_format_version(ObjectKind::history).has_value(); }
  // Throws unless cluster.refresh created the relation, in a format that this release can read.
  void validate_marker(ObjectKind kind) const;
  // Whether the table exists, and lacks the columns of the current format version.
  bool needs_migration(ObjectKind kind) const;
  // For a relation that may have been created since the target was looked up.
  Oid find_oid(ObjectKind kind) const;
  std::vector<Attribute> get_columns(ObjectKind kind) const;
  std::vector<Attribute> get_primary_key() const;
  // The columns that identify a group in the clusters and runs tables.
  std::vector<Attribute> get_group_columns() const;
  // The same columns under their names in the source.
  std::vector<std::string> get_source_group_names() const;

  // Qualified and quoted.
  std::string get_qualified_name(ObjectKind kind) const;
  // For messages.
  std::string get_display_name(ObjectKind kind) const;
  std::string get_reset_hint() const;

  // The table constraint that identifies a table of a target. Unlike a comment, it is part of every dump.
  static std::string get_marker_constraint(ObjectKind kind);
  static std::string get_marker_name(ObjectKind kind, std::string_view format_version);

 private:
  std::string get_name(ObjectKind kind) const;
  std::optional<std::string> find_format_version(ObjectKind kind) const;
  void validate_objects() const;

  Oid schema_ = InvalidOid;
  std::string schema_name_;
  std::string name_;
  std::array<Oid, 5> oids_{};
};

}  // namespace pgc::pg
