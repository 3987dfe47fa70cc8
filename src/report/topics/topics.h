// The descriptions of a model's clusters by rows and words, and their markup in the HTML report.
#pragma once

#include "report/topics/exemplars.h"
#include "report/topics/keywords.h"

namespace pgc::report {

// Indexed like Model::get_clusters().
struct Topics {
  std::optional<Exemplars> exemplars;
  std::optional<Keywords> keywords;
};

// Whether the features include a vector or a long array, whose elements mean nothing to a reader.
bool is_vector_model(const Encoding& encoding);

// These require UTF-8 text, and return an empty string if there is nothing to show.
std::string render_keywords(const Topics& topics, size_t cluster_index);
std::string render_exemplars(const Topics& topics, size_t cluster_index);

}  // namespace pgc::report
