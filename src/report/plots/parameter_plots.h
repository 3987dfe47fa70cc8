// Plots for parameter selection: quality metrics against k, and the sorted k-distance curve.
#pragma once

#include <string>

#include "methods/capabilities/density_parameters.h"
#include "pipeline/choose_k/choose_k.h"

namespace pgc::report {

// Draws one subplot for each metric that the candidates have.
std::string plot_k_selection(const KSelection& selection);

// `eps` is the user-specified value, if any.
std::string plot_k_distances(const KDistances& curve, const Encoding& encoding, std::optional<double> eps);

// "distance in metres", "manhattan distance, on scaled features".
std::string format_distance_title(const Encoding& encoding);

}  // namespace pgc::report
