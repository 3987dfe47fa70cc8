#include "pg/input/outcome_reader.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "preprocessing/column_names.h"
#include "preprocessing/text_formats.h"

namespace pgc::pg {
namespace {

void validate_outcome_type(const Attribute& column, bool is_summed) {
  const Oid type = call_postgres([&] { return getBaseType(column.type); });
  const std::optional<NumericConverter> converter = NumericConverter::create_for_type(type);
  const bool is_quantity =
      converter && (converter->get_unit() == Unit::number || converter->get_unit() == Unit::interval);
  if (is_summed ? is_quantity
                : converter || is_string_type(type) || call_postgres([&] { return type_is_enum(type); }))
    return;
  throw Error(ErrorCode::datatype_mismatch,
              concat("column ", format_quoted(column.name), " specified in ",
                     is_summed ? R"("totals" must have a numeric, boolean or interval type)"
                               : R"("describe" must have a numeric, boolean, date, time, text or enum type)",
                     ", not ", format_type_name(column.type)),
              "Cast the column in a query source.");
}

// A profile of numbers as categories would be uninformative, unless they are few.
void reject_numeric_text(const Column& column) {
  if (column.kind != ColumnKind::text || is_postal_code_name(column.name) ||
      column.dictionary->category_count() <= report::Profile::kMaxLevelCount)
    return;
  const std::string expression = concat("nullif(trim(", format_sql_quoted(column.name, '"'), "), '')");
  const std::optional<TextFormat> format = detect_text_format(column.dictionary->get_spellings(), expression);
  if (!format) return;
  throw Error(ErrorCode::datatype_mismatch,
              concat("text column ", format_quoted(column.name), R"( specified in "describe" contains )",
                     format->description, ", such as '", truncate_text(format->example), "'"),
              concat("Cast the column in a query source, with ", format->cast, "."));
}

}  // namespace

OutcomeReader::OutcomeReader(const Arguments& arguments, const BoundSource& source, const Model* model,
                             SourceReader& reader) {
  for (const std::string_view option : {"describe", "totals"}) {
    for (const std::string& name : arguments.find_texts(option).value_or(std::vector<std::string>())) {
      check_for_interrupts();
      // ColumnRoles has checked that the column exists.
      add_column(*std::ranges::find(source.get_source().get_attributes(), name, &Attribute::name),
                 option == "totals");
    }
  }
  if (columns_.empty()) return;
  std::ranges::sort(options_.feature_types, {},
                    [](const auto& entry) { return std::string_view(entry.first); });
  if (model != nullptr) {
    std::ranges::copy_if(
        model->get_encoding().get_missing_values(), std::back_inserter(options_.missing_values),
        [&](const auto& entry) { return std::ranges::contains(columns_, entry.first, &Attribute::name); });
  }
  field_reader_.emplace(columns_, true, &options_).use_projected_indices();
  const std::optional<Attribute>& weight = source.get_roles().weight;
  table_ = field_reader_->make_table(weight.has_value());
  std::vector<Attribute> selected = columns_;
  if (weight) {
    selected.push_back(*weight);
    weight_type_ = source.get_roles().get_weight_type();
    weight_name_ = weight->name;
  }
  reader.add_consumer(selected, std::bind_front(&OutcomeReader::read_row, this));
}

void OutcomeReader::add_column(const Attribute& column, bool is_summed) {
  validate_outcome_type(column, is_summed);
  const size_t index = std::ranges::find(columns_, column.name, &Attribute::name) - columns_.begin();
  if (index == columns_.size()) {
    columns_.push_back(column);
    roles_.emplace_back();
  }
  // A summed column is numeric even if its name suggests a code.
  if (is_summed && !roles_[index].is_summed) options_.feature_types.emplace_back(column.name, FeatureType());
  (is_summed ? roles_[index].is_summed : roles_[index].is_described) = true;
}

// The SourceReader has validated the weight.
void OutcomeReader::read_row(const Datum* values, const bool* nulls) {
  FeatureTable& table = table_.value();
  table.add_row(weight_type_ ? weight_type_->read_double(values[columns_.size()], weight_name_) : 1);
  field_reader_.value().read_row(values, nulls, table);
}

std::unique_ptr<report::Outcomes> OutcomeReader::make_outcomes(const report::RowLabeling& labeling) {
  FeatureTable& table = table_.value();
  table.merge_equal_texts();
  for (const Column& column : table.get_columns()) reject_numeric_text(column);
  return std::make_unique<report::Outcomes>(table, report::fit_descriptive_encoding(table, options_), roles_,
                                            labeling);
}

}  // namespace pgc::pg
