#include "methods/soft/covariance_report.h"

#include <cmath>

namespace pgc::soft {
namespace {

// Keeps the mostly zero matrices of a diagonal model from making the stored model very large.
constexpr size_t kMaxReportedValues = 1'000'000;

// Only the lower triangle of the result is valid.
Matrix decode_covariance(const SoftState& model, const Encoding& encoding, size_t c) {
  const FeatureLayout& layout = model.get_layout();
  const std::vector<Feature>& features = encoding.get_features();
  const auto is_undefined = [&](size_t f) {
    return features[f].is_categorical() || features[f].is_cyclic() || std::isnan(features[f].mean);
  };
  Matrix decoded(features.size(), features.size());
  for (size_t f = 0; f < features.size(); ++f) {
    for (size_t g = 0; g <= f; ++g) decoded[f][g] = is_undefined(f) || is_undefined(g) ? std::nan("") : 0;
  }
  const double* covariance = model.get_parameters().covariances[c];
  const auto set_entry = [&](size_t i, size_t j, double value) {
    value = value / encoding.get_active_feature(i).factor / encoding.get_active_feature(j).factor;
    const size_t f = encoding.get_active_features()[i];
    const size_t g = encoding.get_active_features()[j];
    decoded[std::max(f, g)][std::min(f, g)] =
        std::isfinite(value) && !is_undefined(f) && !is_undefined(g) ? value : std::nan("");
  };
  for (size_t i = 0; i < encoding.active_numeric_count(); ++i) {
    if (i >= layout.continuous_dims) {
      decoded[encoding.get_active_features()[i]][encoding.get_active_features()[i]] =
          encoding.get_active_feature(i).decode(model.get_parameters().centers[c][i]);
      continue;
    }
    set_entry(i, i, covariance[layout.get_variance_index(i)]);
    for (size_t j = 0; layout.form == CovarianceForm::full && j < i; ++j)
      set_entry(i, j, covariance[i * layout.continuous_dims + j]);
  }
  return decoded;
}

Json save_lower_triangle(const Matrix& symmetric) {
  Json rows = Json::make_array();
  for (size_t i = 0; i < symmetric.row_count(); ++i) rows.push_back(symmetric.get_row(i).first(i + 1));
  return rows;
}

}  // namespace

void add_covariance_statistics(const SoftState& model, const Encoding& encoding, bool include_priors,
                               FitResult& fit) {
  const size_t matrix_size = encoding.get_features().size() * encoding.get_features().size();
  const bool include_covariances = matrix_size * model.get_component_count() <= kMaxReportedValues;
  for_each_index({0, model.get_component_count()}, 512 + (include_covariances ? 32 * matrix_size : 0),
                 [&](size_t c) {
                   Json& statistics = fit.component_statistics.emplace_back(Json::make_object());
                   if (include_priors) statistics.set("prior", model.get_parameters().sizes[c][0]);
                   if (include_covariances)
                     statistics.set("covariance", save_lower_triangle(decode_covariance(model, encoding, c)));
                 });
}

}  // namespace pgc::soft
