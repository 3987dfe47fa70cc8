// Finds the exemplars and keywords of a model's clusters in the argument "source", without holding its rows.
#pragma once

#include "pg/bridge/arguments.h"
#include "report/topics/topics.h"

namespace pgc::pg {

struct TopicOptions {
  // The maximum for each cluster; 0 for none.
  size_t exemplar_count = 0;
  size_t keyword_count = 0;
  // Whether the exemplars have excerpts of the column "text", and a key only if one is readable.
  bool is_for_report = false;
};

// Keywords and excerpts are UTF-8, and so are the keys for a report. Other keys are as in KeyStore.
report::Topics find_topics(const Arguments& arguments, const Model& model, const TopicOptions& options,
                           NoticeCollector& notices);

// Exemplars for a model of vectors, and also keywords if the argument "text" is specified. Sends no notices.
report::Topics find_report_topics(const Arguments& arguments, const Model& model);

}  // namespace pgc::pg
