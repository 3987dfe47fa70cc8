// The option `distributions` of cluster.em: the distribution family of each feature within a cluster.
#pragma once

#include "preprocessing/table_statistics.h"

namespace pgc::em {

class Distributions {
 public:
  explicit Distributions(OptionReader& options);

  // Converts the families to transforms and categorical features. Throws if a value is outside its family's
  // support.
  void adjust_feature_options(const FeatureTable& table, const TableStatistics& table_statistics,
                              std::span<FeatureOptions> feature_options) const;
  std::vector<std::string> list_categorical_names() const;

 private:
  enum class Family { normal, lognormal, logit, poisson, categorical };
  struct FeatureDistribution {
    Family family;
    std::optional<ValueRange> bounds;
  };

  static FeatureDistribution read_distribution(JsonView option);
  static void apply_distribution(const FeatureDistribution& distribution, const std::string& feature_name,
                                 FeatureOptions& options);

  FeatureMap<FeatureDistribution> distributions_;
};

}  // namespace pgc::em
