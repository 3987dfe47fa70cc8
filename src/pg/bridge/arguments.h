// Access to a SQL function's arguments by name, so that one C function can implement several overloads or
// constructors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pg/server.h"

namespace pgc::pg {

class Signature {
 public:
  explicit Signature(FunctionCallInfo fcinfo);

  const std::string& get_function_name() const { return function_name_; }
  size_t size() const { return names_.size(); }
  const std::string& get_name(size_t i) const { return names_[i]; }
  Oid get_type(size_t i) const { return types_[i]; }

 private:
  std::string function_name_;
  std::vector<std::string> names_;
  std::vector<Oid> types_;
};

class Arguments {
 public:
  explicit Arguments(FunctionCallInfo fcinfo) : fcinfo_(fcinfo), signature_(fcinfo) {}

  // Returns nullopt if the argument `name` is NULL, or if this overload has no such argument.
  std::optional<Datum> find(std::string_view name) const;
  Datum get_required(std::string_view name) const;
  Oid get_type(std::string_view name) const;
  std::optional<std::string> find_text(std::string_view name) const;
  std::optional<std::vector<std::string>> find_texts(std::string_view name) const;

 private:
  size_t get_index(std::string_view name) const;

  FunctionCallInfo fcinfo_;
  Signature signature_;
};

}  // namespace pgc::pg
