// cluster.fcm: fuzzy c-means (Dunn, 1973; Bezdek, 1981). Parameters: k and fuzziness.
#include "methods/registry.h"
#include "methods/soft/fuzzy/fuzzy_method.h"

namespace pgc::fuzzy {
namespace {

class Fcm : public SphericalFuzzyMethod {
 public:
  explicit Fcm(OptionReader& options) : SphericalFuzzyMethod(options, "fuzzy c-means") {}

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    const auto layout = std::make_shared<const soft::FeatureLayout>(make_layout(encoding.get_space()));
    return std::make_unique<soft::CMeansState>(layout, soft::load_parameters(saved, *layout, {}),
                                               get_fuzziness());
  }
};

const MethodRegistration kFcmRegistration("fcm", create_method<Fcm>);

}  // namespace
}  // namespace pgc::fuzzy
