// cluster.auto: delegates to the method that the data supports best. Parameter: k (default: selected with the
// method).
#include "methods/registry.h"
#include "pipeline/choose_method/choose_method.h"

namespace pgc {
namespace {

class AutoMethod final : public Method {
 public:
  explicit AutoMethod(OptionReader& options) : Method(options, {.selects_k = true, .is_iterative = false}) {}

  // Each candidate checks its own requirement.
  size_t estimate_bytes(InputView /*points*/, size_t /*k*/) const override { return 0; }

  // A method that selects its k is fitted only on whole datasets.
  FitResult fit(InputView /*points*/, const FitContext& context) const override {
    return fit_selected_method(*this, context.dataset);
  }

  std::unique_ptr<FittedState> load(JsonView /*saved*/, const Encoding& /*encoding*/) const override {
    throw Error(ErrorCode::invalid_parameter, "\"method\" of a model must not be 'auto'");
  }
};

const MethodRegistration kAutoRegistration(kAutoMethodName, create_method<AutoMethod>);

}  // namespace
}  // namespace pgc
