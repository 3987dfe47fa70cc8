// Base classes that read the options common to the fuzzy methods.
#pragma once

#include "methods/soft/soft_method.h"

namespace pgc::fuzzy {

class FuzzyMethod : public soft::SoftMethod {
 protected:
  FuzzyMethod(OptionReader& options, MethodCapabilities capabilities);

  double get_fuzziness() const { return fuzziness_; }
  // Reads option `name` as positive numbers: one for all clusters or one per cluster. Empty if it is omitted.
  Buffer<double> read_per_cluster_option(OptionReader& options, std::string_view name) const;

 private:
  double fuzziness_;
};

// A fuzzy method with spherical clusters, which supports any metric that has a mean.
class SphericalFuzzyMethod : public FuzzyMethod {
 protected:
  SphericalFuzzyMethod(OptionReader& options, std::string_view name);

  soft::CovarianceForm get_covariance_form() const final { return soft::CovarianceForm::spherical; }
  soft::StateFactory create_state_factory(const Encoding& encoding, const Points& sample,
                                          const Points& all_points) const final;
};

}  // namespace pgc::fuzzy
