#include "pg/topics/topic_scan.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/source_reader.h"
#include "pg/topics/word_parser.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <utils/acl.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

constexpr size_t kMaxExcerptBytes = 160;
// A batch holds the distinct words of each of its rows.
constexpr size_t kMaxTextBatchRows = 256;
constexpr size_t kMaxTermPartitionCount = 64;

// ColumnRoles has checked that the column exists.
const Attribute& get_text_column(const Arguments& arguments, const Source& source) {
  const Attribute& column =
      *std::ranges::find(source.get_attributes(), get_text(arguments.get_required("text")), &Attribute::name);
  const bool is_text = call_postgres([&] {
    char category = 0;
    bool is_preferred = false;
    get_type_category_preferred(column.type, &category, &is_preferred);
    return category == TYPCATEGORY_STRING && get_typlen(column.type) == -1;
  });
  if (is_text) return column;
  throw Error(ErrorCode::datatype_mismatch,
              concat("column ", format_quoted(column.name),
                     " specified in \"text\" must have a text type, not ", format_type_name(column.type)),
              "Cast the column to text in a query source.");
}

// A report does not require privileges on the key.
bool can_read_column(const Source& source, const Attribute& column) {
  return source.get_relation_id() == InvalidOid || call_postgres([&] {
           return pg_class_aclcheck(source.get_relation_id(), GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
                  pg_attribute_aclcheck(source.get_relation_id(), column.origin_column, GetUserId(),
                                        ACL_SELECT) == ACLCHECK_OK;
         });
}

// One scan of the source.
class TopicScan {
 public:
  TopicScan(const BoundSource& source, const Model& model, NoticeCollector& notices)
      : source_(source),
        model_(model),
        notices_(notices),
        reader_(source.get_source(), source.get_roles(), &model.get_encoding(), nullptr) {}

  // `key_type` is InvalidOid for exemplars without keys.
  void add_exemplar_output(report::Exemplars& exemplars, Oid key_type, bool is_for_report) {
    exemplars_ = &exemplars;
    key_type_ = key_type;
    is_for_report_ = is_for_report;
    center_distances_.emplace(model_);
    if (key_type != InvalidOid) {
      const Attribute& key = source_.get_roles().get_key();
      keys_.emplace(key, key_type);
      reader_.add_consumer(
          {&key, 1}, [this](const Datum* value, const bool* is_null) { keys_->add_key(*value, *is_null); });
    }
  }

  void add_keyword_output(report::Keywords& keywords, const Attribute& text_column,
                          const WordParser& parser) {
    keywords_ = &keywords;
    counter_.emplace(model_.get_clusters().size());
    reader_.add_consumer({&text_column, 1}, [this, &parser](const Datum* value, const bool* is_null) {
      add_text(*is_null ? nullptr : PG_DETOAST_DATUM_PACKED(*value), parser);
    });
  }

  void scan_source() && {
    SourceReader::BatchLimits limits{.max_bytes =
                                         std::min(budget::get_statement_limit() / 16, size_t{4} << 20)};
    if (counter_) limits.max_row_count = kMaxTextBatchRows;
    std::move(reader_).read_in_batches(limits, std::bind_front(&TopicScan::consume_batch, this));
    if (counter_) counter_->add_keywords(*keywords_);
  }

 private:
  struct RowText {
    bool is_null;
    // One byte more than an excerpt shows, so that its truncation is detected.
    std::array<char, kMaxExcerptBytes + MAX_MULTIBYTE_CHAR_LEN + 1> beginning;
  };

  void add_text(const varlena* value, const WordParser& parser) {
    const std::string_view text = value == nullptr
                                      ? std::string_view("")
                                      : std::string_view(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
    parser.add_words(text, *counter_);
    counter_->end_row();
    RowText row{value == nullptr, {}};
    if (is_for_report_)
      text.copy(row.beginning.data(),
                pg_mbcliplen(text.data(), static_cast<int>(text.size()), std::ssize(row.beginning) - 1));
    row_texts_.push_back(row);
  }

  void consume_batch(const FeatureTable& batch) {
    const Assignments assignments = score_table(
        model_, batch, center_distances_ ? center_distances_->get_output_level() : OutputLevel::cluster,
        notices_);
    const Buffer<double> distances =
        center_distances_ ? center_distances_->compute_distances(batch, assignments) : Buffer<double>();
    for_each_index({0, batch.row_count()}, counter_ ? 1 << 16 : 512, [&](size_t row) {
      const int32_t cluster = assignments[row].cluster;
      if (cluster == kSkippedRow || batch.get_weight(row) == 0) return;
      const size_t cluster_index =
          cluster == 0 ? model_.get_clusters().size() : report::get_cluster_index(model_, cluster);
      if (counter_ && !row_texts_[row].is_null)
        counter_->count_row(row, cluster_index, batch.get_weight(row));
      if (exemplars_ != nullptr && cluster > 0) add_exemplar(row, cluster_index, distances[row]);
    });
    if (keys_) keys_->clear();
    if (counter_) counter_->clear_rows();
    row_texts_.clear();
  }

  void add_exemplar(size_t row, size_t cluster_index, double distance) {
    const report::Exemplar* threshold = exemplars_->get_threshold(cluster_index);
    if (threshold != nullptr && distance > threshold->distance) return;
    report::Exemplar exemplar{.distance = distance, .is_key_null = !keys_ || keys_->is_null(row)};
    if (!exemplar.is_key_null && key_type_ == INT8OID) {
      exemplar.integer_key = DatumGetInt64(keys_->get_datum(row));
      if (is_for_report_) exemplar.text_key = concat(exemplar.integer_key);
    } else if (!exemplar.is_key_null) {
      exemplar.text_key = keys_->get_text(row);
      if (is_for_report_) exemplar.text_key = convert_to_utf8(exemplar.text_key.c_str());
    }
    if (counter_)
      exemplar.excerpt = truncate_text(convert_to_utf8(row_texts_[row].beginning.data()), kMaxExcerptBytes);
    exemplars_->add_item(cluster_index, std::move(exemplar));
  }

  const BoundSource& source_;
  const Model& model_;
  NoticeCollector& notices_;
  SourceReader reader_;

  report::Exemplars* exemplars_ = nullptr;
  std::optional<report::CenterDistances> center_distances_;
  Oid key_type_ = InvalidOid;
  std::optional<KeyStore> keys_;
  bool is_for_report_ = false;

  report::Keywords* keywords_ = nullptr;
  std::optional<report::TermCounter> counter_;
  Buffer<RowText> row_texts_;
};

// An integer key is ordered as in cluster.exemplars.
Oid get_report_key_type(const BoundSource& source) {
  const std::vector<Attribute>& keys = source.get_roles().get_key_columns();
  if (keys.empty() || !can_read_column(source.get_source(), keys[0])) return InvalidOid;
  return keys[0].type == INT2OID || keys[0].type == INT4OID || keys[0].type == INT8OID ? INT8OID : TEXTOID;
}

// A term's score depends on no other term, so each scan can count one hash partition of the vocabulary.
report::Topics scan_partitions(const Arguments& arguments, const BoundSource& source, const Model& model,
                               const TopicOptions& options, size_t partition_count,
                               NoticeCollector& notices) {
  const size_t cluster_count = model.get_clusters().size();
  report::Topics topics;
  std::optional<WordParser> parser;
  if (options.exemplar_count > 0) topics.exemplars.emplace(cluster_count, options.exemplar_count);
  if (options.keyword_count > 0) {
    topics.keywords.emplace(cluster_count, options.keyword_count);
    parser.emplace(
        arguments.find("configuration").transform([](Datum oid) { return DatumGetObjectId(oid); }));
  }
  for (size_t partition_index = 0; partition_index < partition_count; ++partition_index) {
    // Every scan has the same notices.
    notices = {};
    TopicScan scan(source, model, notices);
    if (topics.exemplars && partition_index == 0)
      scan.add_exemplar_output(*topics.exemplars,
                               options.is_for_report ? get_report_key_type(source) : get_key_type(arguments),
                               options.is_for_report);
    if (parser) {
      parser->set_partition(partition_index, partition_count);
      scan.add_keyword_output(*topics.keywords, get_text_column(arguments, source.get_source()), *parser);
    }
    std::move(scan).scan_source();
  }
  if (topics.exemplars) topics.exemplars->sort_items();
  if (topics.keywords) topics.keywords->sort_items();
  return topics;
}

}  // namespace

report::Topics find_topics(const Arguments& arguments, const Model& model, const TopicOptions& options,
                           NoticeCollector& notices) {
  const BoundSource source(arguments);
  for (size_t partition_count = 1;; partition_count *= 4) {
    try {
      return scan_partitions(arguments, source, model, options, partition_count, notices);
    } catch (const Error& error) {
      if (error.get_code() != ErrorCode::out_of_memory || options.keyword_count == 0 ||
          partition_count == kMaxTermPartitionCount)
        throw;
    }
  }
}

report::Topics find_report_topics(const Arguments& arguments, const Model& model) {
  constexpr size_t kExemplarCount = 3;
  constexpr size_t kKeywordCount = 8;
  const bool has_text = arguments.find("text").has_value();
  if (!has_text && arguments.find("configuration"))
    throw Error(ErrorCode::invalid_parameter, "\"configuration\" requires \"text\"",
                "Specify the column that holds the text, as in text => 'body'.");
  if (!has_text && !report::is_vector_model(model.get_encoding())) return {};
  NoticeCollector suppressed_notices;
  return find_topics(arguments, model, {kExemplarCount, has_text ? kKeywordCount : 0, true},
                     suppressed_notices);
}

}  // namespace pgc::pg
