// Maps method names to their factories.
#pragma once

#include <memory>

#include "methods/method.h"

namespace pgc {

using MethodFactory = std::unique_ptr<Method> (*)(OptionReader&);

// Each method's source file defines one as a constant. `name` is also the name of its SQL constructor.
struct MethodRegistration {
  MethodRegistration(std::string_view name, MethodFactory factory) noexcept;

  std::string_view name;
  MethodFactory factory;
  const MethodRegistration* next;
};

template <class ConcreteMethod>
std::unique_ptr<Method> create_method(OptionReader& options) {
  return std::make_unique<ConcreteMethod>(options);
}

// Creates the method that the option "method" names, which then reads its own options.
std::unique_ptr<Method> create_registered_method(OptionReader& options);

}  // namespace pgc
