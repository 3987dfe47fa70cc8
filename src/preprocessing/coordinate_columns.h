// Finds the features that hold a position, and checks that the other features have an exchange rate with it.
#pragma once

#include <string_view>

#include "preprocessing/metric_transform.h"
#include "preprocessing/preprocessing_options.h"
#include "table/feature_table.h"

namespace pgc {

// "lat", "Latitude", "pickup_lat"; "lon", "lng", "long" and so on.
bool is_latitude_name(std::string_view name);
bool is_longitude_name(std::string_view name);

// For the haversine metric: the indices of the latitude and the longitude among the features. They are those
// of a point column, or else two features without a weight, whose names, such as "lng" or "st_x", may
// indicate their order. Throws unless exactly the other features are in `feature_weights`.
PositionIndices find_position_features(const FeatureTable& table, const PreprocessingOptions& options);

// Whether distances are in the unit of a geometry column, so that no feature is scaled. Throws if another
// column then has no weight. Only for the Minkowski metrics.
bool validate_geometry_units(const FeatureTable& table, const PreprocessingOptions& options);

}  // namespace pgc
