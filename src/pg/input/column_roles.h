// The roles of a source's columns, from the arguments key, features, exclude, group_by, label, weight,
// must_link and seed_labels.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pg/bridge/arguments.h"
#include "pg/input/feature_selection.h"
#include "pg/input/source.h"
#include "runtime/error.h"

namespace pgc::pg {

class ColumnRoles {
 public:
  enum class KeyMode { none, one_column, any_columns };

  // A key is required for KeyMode::any_columns, and for a SQL function with a `key_type`; finding it may scan
  // the source. For a fit, `preprocessing` keeps the columns that it names among the features, and lets an
  // error about the key report the problems of the features too.
  ColumnRoles(const Source& source, const Arguments& arguments, KeyMode key_mode = KeyMode::one_column,
              const PreprocessingOptions* preprocessing = nullptr);

  // These two are for a SQL function that requires a key.
  const std::vector<Attribute>& get_key_columns() const { return keys_; }
  const Attribute& get_key() const { return keys_.at(0); }
  bool has_partial_labels() const { return must_link || seed_labels; }
  // Requires a `weight`. Throws if its type is not numeric.
  NumericConverter get_weight_type() const;
  // With an `encoding`, the features are those of its model.
  // Without one, `preprocessing` specifies the numeric columns that are categorical.
  FieldReader make_feature_reader(const Encoding* encoding,
                                  const PreprocessingOptions* preprocessing = nullptr) const;

  std::vector<Attribute> features;
  bool has_explicit_features = false;
  std::optional<Attribute> weight;
  std::vector<Attribute> groups;
  // The column that `label` or `labels` names. A function that takes `labels` defaults to the key.
  std::optional<Attribute> label;
  std::optional<Attribute> must_link;
  std::optional<Attribute> seed_labels;

 private:
  const Attribute& find_attribute(const std::string& name, std::string_view option) const;
  const Attribute& assign_role(const std::string& name, std::string_view option);
  std::vector<std::string> parse_key_names(const Arguments& arguments, KeyMode key_mode) const;
  void choose_default_keys(const Source& source, KeyMode key_mode);
  void select_features(const Arguments& arguments, const PreprocessingOptions* preprocessing);
  std::optional<ColumnProblem> infer_key(const Source& source, Oid key_type);
  [[noreturn]] void throw_key_problem(const Source& source, const ColumnProblem& problem,
                                      const PreprocessingOptions* preprocessing) const;

  const std::vector<Attribute>& attributes_;
  std::vector<bool> is_assigned_;
  std::vector<Attribute> keys_;
  // The columns that have no other role, and their classification. With `features`, it only supplies the
  // candidates for the key.
  std::vector<Attribute> unassigned_;
  std::optional<FeatureSelection> selection_;
};

}  // namespace pgc::pg
