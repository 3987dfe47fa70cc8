// The value of a cluster.method: an algorithm with its options, its preprocessing options, and the `previous`
// model whose cluster numbers to preserve.
#pragma once

#include <memory>
#include <string>

#include "methods/method.h"
#include "preprocessing/preprocessing_options.h"

namespace pgc {

class Model;

// For the arguments of a SQL constructor: records those that specify a planar default, which the canonical
// options cannot distinguish from an omitted one.
void mark_explicit_options(Json& options);

class MethodSpec {
 public:
  // Validates every option.
  explicit MethodSpec(JsonView options);
  // The method of a stored model, whose metric no longer depends on the input.
  static MethodSpec load_fitted(JsonView options);
  // The same options with another `previous`, or none.
  MethodSpec(const MethodSpec& options, std::shared_ptr<const Model> previous);

  std::string_view get_name() const { return method_->get_name(); }
  const Method& get_method() const { return *method_; }
  const PreprocessingOptions& get_preprocessing_options() const {
    return method_->get_preprocessing_options();
  }
  const std::shared_ptr<const Model>& get_previous_model() const { return previous_; }
  // The options in canonical form, without `previous`, as stored in a model.
  const Json& get_canonical_options() const { return *canonical_; }
  // The same method with the members of `overrides` replacing its options; a null member removes the option.
  // Validates the result, which has no `previous`.
  MethodSpec override_options(JsonView overrides) const;
  // The method with `selected_options`, to which this one has delegated a fit. It has the same `previous`.
  MethodSpec delegate_to(JsonView selected_options) const;
  // The canonical options of the method that has delegated to this one, or else its own.
  JsonView get_requested_options() const;
  // Whether the method has a metric that the user omitted.
  bool has_default_metric() const;
  // The same method with metric 'haversine', and the defaults that follow from it.
  MethodSpec make_geographic() const;
  // Includes `previous`.
  Json save() const;

 private:
  std::shared_ptr<const Method> method_;
  std::shared_ptr<const Json> canonical_;
  std::shared_ptr<const Model> previous_;
  bool is_metric_explicit_ = false;
  bool is_linkage_explicit_ = false;
};

}  // namespace pgc
