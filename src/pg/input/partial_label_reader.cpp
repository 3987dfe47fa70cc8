#include "pg/input/partial_label_reader.h"

#include "model/linked_rows.h"
#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"
#include "pipeline/partial_labels/seeded_fit.h"
#include "table/sparse_rows.h"
#include "table/text_folding.h"

namespace pgc::pg {

void validate_partial_labels(const Arguments& arguments, const MethodSpec& method_spec) {
  for (const std::string_view name : {"must_link", "seed_labels"}) {
    if (!arguments.find(name)) continue;
    if (method_spec.get_preprocessing_options().metric == Metric::precomputed) {
      throw Error(ErrorCode::feature_not_supported,
                  concat("cannot use ", format_quoted(name), " with metric 'precomputed'"));
    }
    name == "must_link" ? require_must_link_support(method_spec) : require_seed_label_support(method_spec);
  }
}

PartialLabelReader::PartialLabelReader(const ColumnRoles& roles, SourceReader& reader) {
  if (roles.must_link) {
    dictionary_.has_link_column = true;
    link_context_ = create_temporary_context(CurrentMemoryContext);
    links_.emplace(std::vector{*roles.must_link}, link_context_);
    reader.add_consumer({&*roles.must_link, 1}, [this](const Datum* values, const bool* nulls) {
      labels_.link_ids.push_back(*nulls ? PartialLabels::kNone : links_->get_or_add_group(values, nulls));
    });
  }
  if (roles.seed_labels) {
    dictionary_.has_seed_column = true;
    call_postgres([&] {
      seed_type_ = getBaseType(roles.seed_labels->type);
      Oid function = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(seed_type_, &function, &is_varlena);
      fmgr_info(function, &seed_output_);
    });
    reader.add_consumer({&*roles.seed_labels, 1}, [this](const Datum* values, const bool* nulls) {
      labels_.seed_ids.push_back(*nulls ? PartialLabels::kNone : read_seed_id(*values));
    });
  }
}

void PartialLabelReader::select_columns(const ColumnRoles& roles, SourceReader& reader) {
  for (const std::optional<Attribute>& column : {roles.must_link, roles.seed_labels}) {
    if (column) reader.add_consumer({&*column, 1}, [](const Datum*, const bool*) {});
  }
}

// A label is its value cast to text, without outer white space. A blank one is no label.
uint32_t PartialLabelReader::read_seed_id(Datum value) {
  const std::string_view text = seed_type_ == BOOLOID
                                    ? (DatumGetBool(value) ? "true" : "false")
                                    : trim_text(get_utf8_view(OutputFunctionCall(&seed_output_, value)));
  return text.empty() ? PartialLabels::kNone : dictionary_.seed_names.add(text);
}

void PartialLabelReader::attach_to(FeatureTable& table) && {
  if (!dictionary_.has_link_column && !dictionary_.has_seed_column) return;
  if (const Column* column = find_sparse_column(table)) {
    throw Error(ErrorCode::feature_not_supported,
                concat("cannot use ", dictionary_.has_link_column ? "\"must_link\"" : "\"seed_labels\"",
                       " with sparse feature ", format_quoted(column->name)),
                "Omit the argument, or convert the feature to an array or a vector.");
  }
  if (links_) {
    for_each_index({0, links_->group_count()}, 4,
                   [&](size_t id) { dictionary_.link_hashes.push_back(links_->get_hash(id)); });
    links_.reset();
    call_postgres([&] { MemoryContextDelete(link_context_); });
  }
  labels_.dictionary = std::make_shared<const PartialLabels::Dictionary>(std::move(dictionary_));
  table.set_partial_labels(std::make_shared<const PartialLabels>(std::move(labels_)));
}

}  // namespace pgc::pg
