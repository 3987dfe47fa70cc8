#include "preprocessing/sparse/sparse_encoding.h"

#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/typed_array.h"

namespace pgc {
namespace {

// The logarithm of the ratio of any two positive doubles is smaller.
constexpr double kMaxIdf = 1500;

double find_max_idf(std::span<const double> idf) { return idf.empty() ? 1 : std::ranges::max(idf); }

}  // namespace

SparseEncoding::SparseEncoding(const SparseDataset& dataset, SparseProjection projection)
    : type_(dataset.type),
      kind_(projection.get_kind()),
      weighting_(dataset.weighting),
      latent_count_(projection.get_coordinate_count()),
      idf_(dataset.idf),
      unseen_idf_(find_max_idf(idf_)),
      feature_indices_(dataset.points.column_count, kNotReported),
      projection_(std::move(projection)) {
  for_each_index({0, dataset.points.column_count}, 256, [&](size_t term) {
    terms_.add(dataset.get_term(term), TermDictionary::hash_text(dataset.get_term(term)));
  });
}

SparseEncoding::SparseEncoding(JsonView saved, std::span<const Feature> features,
                               const PreprocessingOptions& options, bool has_state)
    : type_(static_cast<SparseType>(saved["type"].parse_enum(kSparseTypeNames))),
      kind_(static_cast<ProjectionKind>(saved["kind"].parse_enum(kProjectionKindNames))),
      weighting_(type_, options),
      reported_count_(saved["reported_count"].get_integer(0, std::ssize(features) - 1)),
      latent_count_(features.size() - reported_count_) {
  for (size_t f = 0; f < features.size(); ++f) {
    const Feature& feature = features[f];
    const bool is_active = feature.factor != 0;
    if (feature.column != features[0].column || feature.is_categorical() || feature.is_cyclic() ||
        feature.is_ordinal() ||
        (f < reported_count_ ? is_active : !is_active && kind_ != ProjectionKind::components))
      saved.throw_invalid("consistent with the features");
  }
  if (!has_state) return;
  InterruptPoller poller;
  for (const JsonView item : saved["terms"].get_items(0, limits::kMaxTerms)) {
    const std::string_view term = item.get_string_view();
    if (const size_t index = terms_.size(); terms_.add(term, TermDictionary::hash_text(term)) != index)
      saved["terms"].throw_invalid("distinct");
    poller.add_cost(256);
  }
  if (weighting_.has_idf()) {
    idf_.resize(terms_.size());
    saved["idf"].read_numbers(idf_, 1, kMaxIdf);
    unseen_idf_ = find_max_idf(idf_);
  }
  feature_indices_.assign(terms_.size(), kNotReported);
  const Buffer<uint32_t> reported =
      decode_typed_array<int32_t>(saved["reported"], reported_count_).reinterpret<uint32_t>(reported_count_);
  if (std::ranges::any_of(reported, [&](uint32_t term) { return term >= terms_.size(); }))
    saved["reported"].throw_invalid("indices of the terms");
  set_reported_terms(reported);
  projection_ = SparseProjection::load(saved["projection"], kind_, terms_.size(), is_normalized());
  if (projection_->get_coordinate_count() != latent_count_)
    saved["projection"].throw_invalid("consistent with the features");
}

Json SparseEncoding::save(bool with_state) const {
  Json saved = Json::make_object();
  saved.set("type", get_enum_name(type_, kSparseTypeNames))
      .set("kind", get_enum_name(kind_, kProjectionKindNames))
      .set("reported_count", reported_count_);
  if (!with_state) return saved;
  Json terms = Json::make_array();
  for_each_index({0, terms_.size()}, 128, [&](size_t term) { terms.push_back(terms_.get_text(term)); });
  saved.set("terms", std::move(terms))
      .set("reported", encode_typed_array(Buffer(reported_terms_).reinterpret<int32_t>(reported_count_)))
      .set("projection", projection_.value().save());
  if (weighting_.has_idf()) saved.set("idf", idf_);
  return saved;
}

void SparseEncoding::set_reported_terms(std::span<const uint32_t> term_indices) {
  reported_terms_ = Buffer<uint32_t>(term_indices);
  reported_count_ = term_indices.size();
  for (uint32_t f = 0; f < reported_count_; ++f) feature_indices_[term_indices[f]] = f;
}

std::string SparseEncoding::describe_decisions() const {
  return concat("sparse", projection_ ? concat(" with ", format_count(terms_.size(), "term")) : "",
                weighting_.has_idf() ? ", TF-IDF" : "", is_normalized() ? ", rows of unit length" : "", " (",
                get_enum_name(type_, kSparseTypeNames), ")");
}

void SparseEncoding::encode_value(std::span<const TermValue> entries, Scratch& scratch,
                                  double* features) const {
  if (!projection_) {
    throw Error(ErrorCode::object_not_in_prerequisite_state,
                "cannot read a sparse feature with a model whose \"state\" is null",
                "Use the model of the latest run.");
  }
  std::fill_n(features, reported_count_, 0.0);
  scratch.indices.clear();
  scratch.weighted.clear();
  double unseen_squared_norm = 0;
  for_each_index({0, entries.size()}, 256, [&](size_t e) {
    const auto [text, number] = entries[e];
    const uint32_t term = terms_.find(text, TermDictionary::hash_text(text));
    const double transformed = weighting_.transform_number(number);
    if (term == TermDictionary::kAbsent) {
      unseen_squared_norm += transformed * transformed * unseen_idf_ * unseen_idf_;
      return;
    }
    scratch.indices.push_back(term);
    scratch.weighted.push_back(transformed * (idf_.empty() ? 1 : idf_[term]));
    if (feature_indices_[term] != kNotReported)
      features[feature_indices_[term]] = weighting_.get_reported_value(number);
  });
  if (scratch.indices.empty() && is_normalized()) {
    std::fill_n(features, get_feature_count(), std::nan(""));
    return;
  }
  scratch.coordinates.resize(scratch.indices.size());
  const double factor =
      weighting_.scale_vector(scratch.weighted, unseen_squared_norm, scratch.coordinates.data());
  projection_->project_point({scratch.indices.data(), scratch.coordinates.data(), scratch.indices.size()},
                             unseen_squared_norm * factor * factor, scratch.products,
                             features + reported_count_);
}

FeatureTable SparseEncoding::encode_table(const FeatureTable& table, IndexRange rows) const {
  Column column = table.get_columns()[0];
  const std::shared_ptr<const SparseRows> values = std::move(column.sparse_rows);
  column.feature_count = get_feature_count();
  FeatureTable encoded({std::move(column)}, table.has_names(), table.has_weights());
  if (table.get_selection() != nullptr)
    encoded.set_selection(std::make_shared<const ColumnSelection>(*table.get_selection()));
  for_each_index(rows, 32 + 4 * get_feature_count(), [&](size_t row) {
    encoded.add_row(table.get_weight(row));
    encoded.set_missing(0);
  });
  if (rows.size() == 0) return encoded;
  double* const features = encoded.get_last_row() - (rows.size() - 1) * get_feature_count();
  parallel_for_blocks(rows.size(), 1 << 14, [&](IndexRange block) {
    Scratch scratch;
    Buffer<TermValue> entries;
    InterruptPoller poller;
    for (size_t i = block.begin; i < block.end; ++i) {
      const double code = table[rows.begin + i][0];
      if (std::isnan(code)) continue;
      const uint32_t index = values->find_value(code);
      const std::span<const double> numbers = values->get_numbers(index);
      entries.clear();
      for (const uint32_t id : values->get_term_ids(index))
        entries.push_back({values->get_terms().get_text(id), numbers[entries.size()]});
      encode_value(entries, scratch, features + i * get_feature_count());
      poller.add_cost(projection_->estimate_point_cost() +
                      entries.size() * projection_->estimate_entry_cost());
    }
  });
  return encoded;
}

size_t count_visible_features(const Encoding& encoding) {
  const SparseEncoding* sparse = encoding.get_sparse();
  return sparse != nullptr ? sparse->get_reported_count() : encoding.get_features().size();
}

void validate_sparse_columns(const Encoding& encoding, std::span<const Column> columns) {
  const SparseEncoding* sparse = encoding.get_sparse();
  const auto column = std::ranges::find(columns, ColumnKind::sparse, &Column::kind);
  if (sparse == nullptr && column == columns.end()) return;
  if (sparse == nullptr) {
    throw Error(ErrorCode::datatype_mismatch,
                concat("feature ", format_quoted(column->name), " has type ",
                       get_enum_name(column->sparse_type, kSparseTypeNames),
                       ", but the model was not fitted on a sparse feature"),
                "Cast the feature to the type that the model was fitted on.");
  }
  if (columns.size() == 1 && column != columns.end() && column->sparse_type == sparse->get_type()) return;
  throw Error(
      ErrorCode::datatype_mismatch,
      concat("model requires one feature of type ", get_enum_name(sparse->get_type(), kSparseTypeNames)),
      "Cast the feature to the type that the model was fitted on.");
}

void reject_sparse_encoding(const Encoding& encoding, std::string_view action, std::string_view hint) {
  if (encoding.get_sparse() == nullptr) return;
  throw Error(ErrorCode::feature_not_supported, concat("cannot ", action, " a model of a sparse feature"),
              hint);
}

}  // namespace pgc
