#include "methods/registry.h"

#include <map>

#include "preprocessing/reduction/reduction.h"

namespace pgc {
namespace {

constinit const MethodRegistration* last_registered = nullptr;

}  // namespace

MethodRegistration::MethodRegistration(std::string_view method_name, MethodFactory method_factory) noexcept
    : name(method_name), factory(method_factory), next(std::exchange(last_registered, this)) {}

std::unique_ptr<Method> create_registered_method(OptionReader& options) {
  if (!options.find_option("method")) throw Error(ErrorCode::invalid_parameter, "\"method\" is missing");
  std::map<std::string_view, MethodFactory> factories;
  for (const MethodRegistration* entry = last_registered; entry != nullptr; entry = entry->next)
    factories[entry->name] = entry->factory;
  std::vector<std::string_view> names;
  for (const auto& [name, factory] : factories) names.push_back(name);
  const std::string_view name = names[options.read_enum<size_t>("method", names)];
  std::unique_ptr<Method> method = factories[name](options);
  method->name_ = name;
  if (method->get_preprocessing_options().metric == Metric::precomputed &&
      !method->get_capabilities().accepts_precomputed_distances)
    throw Error(ErrorCode::invalid_parameter,
                concat("cannot use cluster.", name, " with metric 'precomputed'"));
  validate_reduction_options(method->get_preprocessing_options());
  if (method->get_preprocessing_options().reduction == ReductionMode::umap)
    method->capabilities_.stores_training_rows = true;
  return method;
}

}  // namespace pgc
