#include "refresh/run_baseline.h"

#include "runtime/error.h"
#include "runtime/json.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

RunBaseline load_baseline(JsonView saved) {
  RunBaseline baseline;
  baseline.may_have_former_defaults = saved["migrated"].get_boolean();
  baseline.selection_row_count = saved["rows"].get_integer(0, limits::kMaxRows);
  baseline.requires_rescaling = saved["rescale"].get_boolean();
  if (const auto run = saved.find("pre_fault_run")) baseline.pre_fault_run = run->get_integer(1, INT32_MAX);
  for (const JsonView feature : saved["features"].get_items(0, limits::kMaxFeatures)) {
    const std::vector<JsonView> values = feature.get_items(5, 5);
    baseline.features.push_back({static_cast<int>(values[0].get_integer(0, 100)),
                                 values[1].get_number_or_nan(), values[2].get_number_or_nan(),
                                 values[3].get_number_or_nan(),
                                 static_cast<size_t>(values[4].get_integer(0, limits::kMaxCategories))});
  }
  baseline.cluster_sizes = saved["sizes"].get_numbers(0, limits::kMaxClusterNumber);
  baseline.mean_loss = saved["loss"].get_number_or_nan();
  baseline.noise_fraction = saved["noise"].get_number_or_nan();
  baseline.cut_fraction = saved["cut"].get_number_or_nan();
  if (const auto segments = saved.find("segments")) {
    baseline.known_segments.emplace();
    for (const JsonView segment : segments->get_items(0, limits::kMaxFeatures)) {
      baseline.known_segments->push_back({segment["mean"].get_numbers(0, 2 * limits::kMaxFeatures),
                                          segment["radius"].get_number(), segment["share"].get_number()});
    }
  }
  return baseline;
}

}  // namespace

RunBaseline RunBaseline::parse(std::string_view text) {
  if (text.empty()) return {};
  try {
    return load_baseline(Json::parse(text).get_view());
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::invalid_text && error.get_code() != ErrorCode::invalid_parameter)
      throw;
    return {};
  }
}

std::string RunBaseline::serialize() const {
  Json saved_features = Json::make_array();
  for (const FeatureBaseline& feature : features) {
    Json values = Json::make_array();
    values.push_back(feature.fault_rank).push_back(feature.psi).push_back(feature.mean_shift);
    values.push_back(feature.unseen_share).push_back(feature.absent_level_count);
    saved_features.push_back(std::move(values));
  }
  Json saved = Json::make_object();
  saved.set("migrated", may_have_former_defaults);
  saved.set("rows", selection_row_count)
      .set("rescale", requires_rescaling)
      .set("features", std::move(saved_features));
  saved.set("sizes", cluster_sizes)
      .set("loss", mean_loss)
      .set("noise", noise_fraction)
      .set("cut", cut_fraction);
  if (pre_fault_run > 0) saved.set("pre_fault_run", pre_fault_run);
  if (known_segments) {
    Json segments = Json::make_array();
    for (const SegmentSummary& segment : *known_segments) {
      Json summary = Json::make_object();
      summary.set("mean", segment.mean).set("radius", segment.radius).set("share", segment.row_fraction);
      segments.push_back(std::move(summary));
    }
    saved.set("segments", std::move(segments));
  }
  const Buffer<char> text = saved.serialize();
  return {text.data(), text.size()};
}

}  // namespace pgc
