// Chernoff faces (Chernoff, 1973): a face for each cluster, whose parts encode the cluster's profile.
#pragma once

#include "report/profile.h"

namespace pgc::report {

std::string plot_faces(const Profile& profile);

}  // namespace pgc::report
