// cluster.exemplars and cluster.keywords.
#include "pg/bridge/result_set.h"
#include "pg/input/common_arguments.h"
#include "pg/topics/topic_scan.h"

namespace pgc::pg {
namespace {

constexpr int64_t kMaxItemsPerCluster = 100'000;

// Each result row starts with the cluster and the rank; fill_row(item, row) adds the other columns.
template <class Item, class FillRow>
void write_ranked_items(ResultSet& result, const Model& model, const report::TopItems<Item>& top_items,
                        const FillRow& fill_row) {
  for (size_t c = 0; c < model.get_clusters().size(); ++c) {
    const std::span<const Item> items = top_items.get_items(c);
    result.add_rows(items.size(), 0, [&](size_t i, TupleBuilder& row) {
      fill_row(items[i],
               row.add_integer(model.get_clusters()[c].number).add_integer(static_cast<int32_t>(i + 1)));
    });
    check_for_interrupts();
  }
}

}  // namespace

PGC_SQL_FUNCTION(exemplars) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const TopicOptions options{.exemplar_count = get_count_argument(arguments, "n", 1, kMaxItemsPerCluster)};
  const Oid key_type = get_key_type(arguments);
  const ExecutionContext context = create_execution_context();
  const Model model = get_model_argument(arguments);
  NoticeCollector notices;
  const report::Topics topics = find_topics(arguments, model, options, notices);
  send_notices(notices);
  write_ranked_items(result, model, topics.exemplars.value(),
                     [&](const report::Exemplar& exemplar, TupleBuilder& row) {
                       const std::string& key = exemplar.text_key;
                       row.add_datum(key_type == INT8OID   ? Int64GetDatum(exemplar.integer_key)
                                     : key_type == UUIDOID ? PointerGetDatum(key.data())
                                                           : PointerGetDatum(cstring_to_text(key.c_str())),
                                     exemplar.is_key_null);
                       std::isinf(exemplar.distance) ? row.add_null() : row.add_float8(exemplar.distance);
                     });
  return 0;
}

PGC_SQL_FUNCTION(keywords) {
  ResultSet result(fcinfo);
  const Arguments arguments(fcinfo);
  const TopicOptions options{.keyword_count = get_count_argument(arguments, "n", 1, kMaxItemsPerCluster)};
  const ExecutionContext context = create_execution_context();
  const Model model = get_model_argument(arguments);
  NoticeCollector notices;
  const report::Topics topics = find_topics(arguments, model, options, notices);
  send_notices(notices);
  write_ranked_items(result, model, topics.keywords.value(),
                     [](const report::Keyword& keyword, TupleBuilder& row) {
                       row.add_text(keyword.word).add_float8(keyword.score);
                     });
  return 0;
}

}  // namespace pgc::pg
