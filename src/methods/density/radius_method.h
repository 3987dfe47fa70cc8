// The base class of the methods that link the points within a radius, such as the option `eps` of DBSCAN.
#pragma once

#include "methods/density/density_method.h"
#include "methods/density/eps_selection.h"

namespace pgc::density {

class RadiusMethod : public DensityMethod {
 public:
  std::optional<double> get_eps() const final { return eps_; }
  size_t estimate_bytes(InputView points, size_t /*k*/) const final { return estimate_dbscan_bytes(points); }
  bool accepts_compact_points(InputView points) const override;
  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override;

 protected:
  // If `has_noise` is false, every point is a core point, `eps` may be 0, and pairs need no distances.
  RadiusMethod(OptionReader& options, bool has_noise, std::string_view radius_name = "eps");

  // Throws if the radius was omitted.
  void require_radius() const;
  void validate_dataset(const Dataset& dataset) const override;
  FitResult make_fit_result(const Dataset& dataset, DbscanRun run) const;

 private:
  bool has_noise_;
  std::optional<double> eps_;
};

}  // namespace pgc::density
