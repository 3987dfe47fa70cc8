#include "pg/input/field_reader.h"

#include <cstring>
#include <limits>
#include <ranges>
#include <unordered_set>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/bit_string.h"
#include "pg/input/enum_levels.h"
#include "preprocessing/column_matching.h"
#include "preprocessing/feature_options.h"
#include "table/text_folding.h"

namespace pgc::pg {
namespace {

Oid get_base_type(Oid type) {
  return call_postgres([&] { return getBaseType(type); });
}

double convert_half_to_double(uint16_t bits) {
  if ((bits & 0x7C00) == 0x7C00) return std::numeric_limits<double>::quiet_NaN();
  // Moved to the high bits of a double, these bits represent the value scaled by 2^-1008.
  return std::bit_cast<double>((uint64_t{bits} & 0x8000) << 48 | (uint64_t{bits} & 0x7FFF) << 42) * 0x1p1008;
}

template <class Stored, class T, class Convert>
void read_packed(const char* bytes, size_t count, T* out, const Convert& convert) {
  for (size_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, bytes + i * sizeof stored, sizeof stored);
    out[i] = static_cast<T>(convert(stored));
  }
}

}  // namespace

std::vector<Attribute> get_tuple_attributes(TupleDesc descriptor) {
  std::vector<Attribute> attributes;
  for (int i = 0; i < descriptor->natts; ++i) {
    const auto* attribute = TupleDescAttr(descriptor, i);
    if (attribute->attisdropped) continue;
    attributes.push_back({convert_to_utf8(NameStr(attribute->attname)), attribute->atttypid,
                          attribute->attcollation, static_cast<size_t>(i), attribute->atttypmod});
  }
  return attributes;
}

std::string_view read_text_value(Datum value, Oid type, bool is_enum) {
  if (is_enum) return get_utf8_view(DatumGetCString(DirectFunctionCall1(enum_out, value)));
  if (type == UNKNOWNOID) return get_utf8_view(DatumGetCString(value));
  const std::string_view text = get_utf8_view(value);
  return type == BPCHAROID ? text.substr(0, text.find_last_not_of(' ') + 1) : text;
}

void throw_null_weight() {
  throw Error(ErrorCode::null_value, "\"weight\" must not be NULL",
              "Use coalesce(weight, 0) to label such rows without fitting them.");
}

FieldReader::FieldReader(const std::vector<Attribute>& attributes, bool has_column_names,
                         const PreprocessingOptions* options)
    : has_column_names_(has_column_names) {
  if (attributes.empty()) throw Error(ErrorCode::invalid_parameter, "at least one feature is required");
  if (options != nullptr) {
    is_all_categorical_ = options->metric == Metric::hamming;
    categorical_names_ = options->categorical;
    categorical_names_.append_range(options->method_categorical);
    std::ranges::sort(categorical_names_);
    // Without column names, the name of a feature depends on the lengths of the arrays before it.
    can_any_be_exact_ = is_all_categorical_ || (!has_column_names && !categorical_names_.empty());
  }
  std::unordered_set<std::string_view> names;
  for (const Attribute& attribute : attributes) {
    if (has_column_names && !names.insert(attribute.name).second) {
      throw Error(ErrorCode::ambiguous_column,
                  concat("feature name ", format_quoted(attribute.name), " is used more than once"),
                  "Rename one of the features with AS, or omit it.");
    }
    add_field(attribute);
  }
  if (options != nullptr) apply_options(*options);
}

FieldReader::FieldReader(const std::vector<Attribute>& available_attributes, bool has_column_names,
                         const Encoding& encoding, bool is_order_explicit)
    : has_column_names_(has_column_names), encoding_(&encoding) {
  encoding.require_features();
  std::vector<std::string> names;
  for (const Attribute& attribute : available_attributes) names.push_back(attribute.name);
  can_any_be_exact_ = std::ranges::any_of(encoding.get_features(), [](const Feature& feature) {
    return feature.is_categorical() && feature.levels->uses_sql_equality() && !feature.levels->is_text();
  });
  for (const size_t i : match_columns(encoding, names, has_column_names, is_order_explicit))
    add_field(available_attributes[i]);
  validate_sparse_columns(encoding, columns_);
  apply_model_rules();
  set_missing_values(MissingValueFilter(encoding));
}

void FieldReader::apply_options(const PreprocessingOptions& options) {
  size_t feature_index = 0;
  bool is_index_known = true;
  for (size_t c = 0; c < columns_.size(); ++c) {
    const std::string name = has_column_names_ ? columns_[c].name
                             : is_index_known  ? concat("f", feature_index + 1)
                                               : "";
    set_column_rules(c, resolve_column_rules(columns_[c], name, options, [&] {
                       return load_enum_levels(get_base_type(attributes_[c].type));
                     }));
    feature_index += columns_[c].feature_count;
    is_index_known = is_index_known && columns_[c].has_feature_count;
  }
  if (!options.missing_values.empty()) set_missing_values({options.missing_values, make_single_row_table()});
}

void FieldReader::set_missing_values(MissingValueFilter filter) {
  missing_values_ = std::move(filter);
  if (is_all_scalar_ && !missing_values_.empty())
    scalar_missing_ranges_ = missing_values_.list_ranges(make_single_row_table());
}

// A mismatch between the columns and the model is reported later, by validate_columns.
void FieldReader::apply_model_rules() {
  const FeatureTable table = make_single_row_table();
  const std::vector<Feature>& features = encoding_->get_features();
  const bool has_lengths = std::ranges::all_of(table.get_columns(), &Column::has_feature_count);
  if (has_lengths && table.feature_count() != features.size()) return;
  const auto is_text = [](const Feature& feature) {
    return feature.is_categorical() && feature.levels->is_text();
  };
  size_t next_text_index = 0;
  bool is_index_known = true;
  for (size_t c = 0; c < columns_.size(); ++c) {
    const Column& column = table.get_columns()[c];
    is_index_known = is_index_known && column.has_feature_count;
    // After an array of unknown length, text columns are matched in order.
    if (!is_index_known && !column.is_text()) continue;
    const size_t index =
        is_index_known
            ? column.first_feature_index
            : std::find_if(features.begin() + next_text_index, features.end(), is_text) - features.begin();
    if (index >= features.size()) return;
    next_text_index = index + 1;
    if (column.kind == ColumnKind::scalar || column.is_text())
      set_column_rules(c, encoding_->get_column_rules(index));
  }
}

void FieldReader::set_column_rules(size_t column, ColumnRules rules) {
  Column& definition = columns_[column];
  if (rules.ordinal_levels) {
    if (rules.ordinal_levels->is_text() != definition.is_text() && !definition.is_literal) {
      throw Error(ErrorCode::datatype_mismatch,
                  concat("feature ", format_quoted(definition.name), " has type ",
                         format_type_name(attributes_[column].type), ", but its ordinal levels are ",
                         definition.is_text() ? "numbers" : "text"),
                  "Cast the feature to the type that the model was fitted on.");
    }
    definition.kind = ColumnKind::scalar;
    fields_[column].can_be_exact = false;
    fields_[column].equality.reset();
  }
  is_all_scalar_ = is_all_scalar_ && !rules.has_missing_level && !rules.ordinal_levels;
  definition.rules = std::move(rules);
}

void FieldReader::add_field(const Attribute& attribute) {
  Field& field = fields_.emplace_back(make_field(attribute));
  field.can_be_exact = field.converter.can_type_round() && can_be_exact_category(attribute);
  attributes_.push_back(attribute);
  constexpr std::array kColumnKinds{ColumnKind::scalar, ColumnKind::array,       ColumnKind::point,
                                    ColumnKind::vector, ColumnKind::vector,      ColumnKind::text,
                                    ColumnKind::text,   ColumnKind::enumeration, ColumnKind::sparse,
                                    ColumnKind::array,  ColumnKind::point};
  const ColumnKind column_kind = kColumnKinds[static_cast<size_t>(field.kind)];
  columns_.push_back(
      {.name = attribute.name,
       .kind = column_kind,
       .unit = field.converter.get_unit(),
       .is_integer = std::ranges::contains(std::array<Oid, 3>{INT2OID, INT4OID, INT8OID},
                                           get_base_type(attribute.type)),
       .is_literal = field.kind == DatumKind::literal,
       .has_feature_count = column_kind != ColumnKind::array && column_kind != ColumnKind::vector,
       .feature_count = column_kind == ColumnKind::point ? size_t{2} : 1});
  columns_.back().significand_bits = field.kind == DatumKind::vector ? kFloat4SignificandBits
                                     : field.kind == DatumKind::half_vector
                                         ? kFloat2SignificandBits
                                         : field.converter.get_significand_bits();
  columns_.back().type_class = column_kind == ColumnKind::point    ? TypeClass::point
                               : column_kind == ColumnKind::vector ? TypeClass::vector
                               : field.equality                    ? TypeClass::collated_text
                                                                   : field.converter.get_type_class();
  columns_.back().sparse_type = field.sparse_type;
  // The model determines the feature count.
  if (column_kind == ColumnKind::sparse) columns_.back().has_feature_count = encoding_ == nullptr;
  if (field.kind == DatumKind::bits) set_bit_format(columns_.back());
  if (field.postgis_type) columns_.back().format = field.postgis_type->get_format();
  is_all_scalar_ = is_all_scalar_ && column_kind == ColumnKind::scalar && !field.can_be_exact;
}

bool FieldReader::can_be_exact_category(const Attribute& attribute) const {
  return can_any_be_exact_ || std::ranges::any_of(categorical_names_, [&](const std::string& name) {
           return name == attribute.name || name.starts_with(attribute.name + "[");
         });
}

// Null unless the model's feature is a category under SQL's equality.
const CategoryLevels* FieldReader::find_sql_levels(const FeatureTable& table, size_t column,
                                                   size_t element) const {
  const size_t feature = table.get_columns()[column].first_feature_index + element;
  if (encoding_ == nullptr || feature >= encoding_->get_features().size()) return nullptr;
  const CategoryLevels* levels = encoding_->get_features()[feature].levels.get();
  return levels != nullptr && levels->uses_sql_equality() ? levels : nullptr;
}

bool FieldReader::is_exact_category(const FeatureTable& table, size_t column, size_t element) const {
  if (!fields_[column].can_be_exact) return false;
  if (encoding_ != nullptr) return find_sql_levels(table, column, element) != nullptr;
  const auto is_categorical_name = [&](const std::string& name) {
    return std::ranges::binary_search(categorical_names_, name);
  };
  if (is_all_categorical_ || is_categorical_name(table.get_feature_name(column, element))) return true;
  // Without column names, "f2" is the second feature even if there is a second column.
  return has_column_names_ && is_categorical_name(columns_[column].name);
}

void FieldReader::unify_equality(FieldReader& other) {
  for (auto [field, other_field] : std::views::zip(fields_, other.fields_)) {
    if (!field.equality) field.equality = other_field.equality;
    other_field.equality = field.equality;
  }
}

FieldReader::Field FieldReader::make_field(const Attribute& attribute) const {
  const Oid type = get_base_type(attribute.type);
  if (const auto number = NumericConverter::create_for_type(type))
    return {attribute.index, DatumKind::scalar, *number};

  const NumericConverter float8_converter = NumericConverter::create_for_type(FLOAT8OID).value();
  if (type == POINTOID) return {attribute.index, DatumKind::point, float8_converter};
  if (type == BITOID || type == VARBITOID) return {attribute.index, DatumKind::bits, float8_converter};
  // As in (1, 'red').
  if (type == UNKNOWNOID) return {attribute.index, DatumKind::literal, float8_converter, type};
  const auto make_text_field = [&] {
    Field field{attribute.index, DatumKind::text, float8_converter, type};
    field.equality = TextEquality::find(type, attribute.collation);
    return field;
  };
  if (is_string_type(type)) return make_text_field();
  if (call_postgres([&] { return type_is_enum(type); }))
    return {attribute.index, DatumKind::enumeration, float8_converter};
  const Oid element = call_postgres([&] { return get_element_type(type); });
  if (const auto number =
          element != InvalidOid ? NumericConverter::create_for_type(get_base_type(element)) : std::nullopt) {
    Field field{attribute.index, DatumKind::array, *number, get_base_type(element)};
    call_postgres([&] { get_typlenbyvalalign(element, &field.length, &field.by_value, &field.alignment); });
    return field;
  }
  if (const std::optional<SparseType> sparse_type = find_sparse_type(type))
    return {.index = attribute.index,
            .kind = DatumKind::sparse,
            .converter = float8_converter,
            .sparse_type = *sparse_type};
  const std::string name = get_varlena_type_name(type);
  if (name == "vector") return {attribute.index, DatumKind::vector, float8_converter};
  if (name == "halfvec") return {attribute.index, DatumKind::half_vector, float8_converter};
  if (const std::optional<PostgisType> postgis_type = PostgisType::find(type)) {
    Field field{attribute.index, DatumKind::geometry, float8_converter};
    field.postgis_type = postgis_type;
    return field;
  }

  throw Error(
      ErrorCode::datatype_mismatch,
      concat(has_column_names_ ? concat("column ", format_quoted(attribute.name))
                               : concat("feature ", attribute.index + 1),
             " has type ", format_type_name(attribute.type), ", which cannot be clustered"),
      "Cast it to a numeric type or to text, or omit it. To omit a source column, list it in \"exclude\".");
}

void FieldReader::use_projected_indices() {
  for (size_t i = 0; i < fields_.size(); ++i) fields_[i].index = i;
}

FeatureTable FieldReader::make_table(bool is_weighted, bool allows_float32) const {
  std::vector<Column> columns = columns_;
  for (size_t c = 0; c < columns.size() && encoding_ == nullptr; ++c) {
    const Field& field = fields_[c];
    StringDictionary::Hasher hasher;
    if (field.equality) {
      hasher = [equality = *field.equality](std::string_view text) {
        return call_postgres([&] { return equality.compute_hash(text); });
      };
    }
    if (columns[c].is_text())
      columns[c].dictionary =
          std::make_shared<StringDictionary>(std::move(hasher), columns[c].rules.folds_text);
    if (field.kind == DatumKind::sparse) columns[c].sparse_rows = std::make_shared<SparseRows>();
    if (field.can_be_exact)
      columns[c].dictionary = std::make_shared<StringDictionary>(StringDictionary::make_for_decimals());
  }
  FeatureTable table(std::move(columns), has_column_names_, is_weighted);
  table.set_selection(selection_);
  if (allows_float32 && encoding_ == nullptr && missing_values_.empty()) table.allow_float32();
  if (encoding_ != nullptr) set_array_lengths(*encoding_, table);
  return table;
}

FeatureTable FieldReader::make_single_row_table() const {
  FeatureTable table(columns_, has_column_names_, false);
  if (encoding_ != nullptr) set_array_lengths(*encoding_, table);
  table.add_row();
  return table;
}

void FieldReader::read_row(const Datum* values, const bool* nulls, FeatureTable& table) const {
  if (is_all_scalar_) {
    double* row = table.get_last_row();
    for (size_t c = 0; c < fields_.size(); ++c) {
      const Field& field = fields_[c];
      row[c] = nulls[field.index] ? std::numeric_limits<double>::quiet_NaN()
                                  : field.converter.read_double(values[field.index], columns_[c].name);
    }
    for (const auto& [feature_index, range, replacement] : scalar_missing_ranges_) {
      if (range.contains(row[feature_index])) row[feature_index] = replacement;
    }
    return;
  }
  for (size_t c = 0; c < fields_.size(); ++c) {
    const Field& field = fields_[c];
    const Datum value = values[field.index];
    if (nulls[field.index]) {
      table.set_missing(c);
    } else if (field.kind == DatumKind::scalar) {
      const double number = read_number(field, value, c, 0, table);
      if (!missing_values_.empty() && missing_values_.is_missing(table, c, 0, number)) {
        table.set_missing(c);
      } else {
        table.set_number(c, number);
      }
    } else if (field.kind == DatumKind::point) {
      std::memcpy(table.get_cells(c, 2), DatumGetPointP(value), 2 * sizeof(double));
    } else if (field.kind == DatumKind::bits) {
      read_bit_string(value, c, table);
    } else if (field.kind == DatumKind::geometry) {
      field.postgis_type->read_position(value, c, encoding_, table);
    } else if (field.kind == DatumKind::array) {
      read_array(field, value, c, table);
    } else if (field.kind == DatumKind::sparse) {
      sparse_reader_.read_value(value, encoding_, c, table);
    } else if (columns_[c].kind == ColumnKind::vector) {
      read_vector(field, value, c, table);
    } else {
      read_text(field, value, c, table);
    }
    if (!missing_values_.empty() && field.kind != DatumKind::scalar) mask_elements(c, table);
  }
}

void FieldReader::mask_elements(size_t column, FeatureTable& table) const {
  const Column& definition = table.get_columns()[column];
  if (definition.kind == ColumnKind::scalar || definition.is_text()) return;
  double* cells = table.get_last_row() + definition.first_feature_index;
  for (size_t element = 0; element < definition.feature_count; ++element) {
    if (missing_values_.is_missing(table, column, element, cells[element])) cells[element] = std::nan("");
  }
}

double FieldReader::read_number(const Field& field, Datum value, size_t column, size_t element,
                                const FeatureTable& table) const {
  if (!field.can_be_exact || !field.converter.can_value_round(value) ||
      !is_exact_category(table, column, element)) [[likely]] {
    return field.converter.read_double(value, columns_[column].name);
  }
  const ExactNumber exact = field.converter.read_exact(value, columns_[column].name);
  StringDictionary* dictionary = table.get_columns()[column].dictionary.get();
  return dictionary != nullptr && !exact.digits.empty() ? dictionary->add(exact.digits) : exact.code;
}

void FieldReader::read_array(const Field& field, Datum value, size_t column, FeatureTable& table) const {
  ArrayType* array = DatumGetArrayTypeP(value);
  const size_t count =
      ARR_NDIM(array) == 1 ? ARR_DIMS(array)[0] : ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
  const char* item = ARR_DATA_PTR(array);
  const uint8* null_bitmap = ARR_NULLBITMAP(array);
  table.write_cells(column, count, [&]<class T>(T* out) {
    if (null_bitmap == nullptr && field.element_type == FLOAT8OID) {
      read_packed<double>(item, count, out, std::identity());
    } else if (null_bitmap == nullptr && field.element_type == FLOAT4OID) {
      read_packed<float>(item, count, out, std::identity());
    } else {
      for (size_t i = 0; i < count; ++i) {
        if (null_bitmap != nullptr && (null_bitmap[i / 8] >> i % 8 & 1) == 0) {
          out[i] = std::numeric_limits<T>::quiet_NaN();
          continue;
        }
        out[i] = static_cast<T>(
            read_number(field, fetch_att(item, field.by_value, field.length), column, i, table));
        item += att_align_nominal(att_addlength_pointer(0, field.length, item), field.alignment);
      }
    }
  });
}

// Returns the code of the first level that equals `text`. If there is none, returns a code that is the same
// for equal texts.
double FieldReader::match_level(const Field& field, const CategoryLevels& levels, std::string_view text) {
  const auto compute_code = [&](std::string_view utf8) {
    return static_cast<double>(field.equality->compute_hash(levels.folds_text() ? fold_text(utf8) : utf8) >>
                               12);
  };
  for (size_t& level = field.hashed_level_count; level < levels.size(); ++level) {
    CHECK_FOR_INTERRUPTS();
    if (levels.get_code(level) == kMissingCode) continue;
    if (field.level_hashes.add(compute_code(levels.get_text(level))) == field.level_codes.size())
      field.level_codes.push_back(levels.get_code(level));
  }
  const double code = compute_code(text);
  const uint32_t index = field.level_hashes.find(code);
  return index != ValueIdMap::kAbsent ? field.level_codes[index] : code;
}

void FieldReader::read_text(const Field& field, Datum value, size_t column, FeatureTable& table) const {
  const std::string_view text =
      read_text_value(value, field.element_type, field.kind == DatumKind::enumeration);
  if (!missing_values_.empty() && missing_values_.is_missing(table, column, text))
    return table.set_missing(column);
  const CategoryLevels* levels = field.equality ? find_sql_levels(table, column, 0) : nullptr;
  if (levels != nullptr && levels->is_text() &&
      !(columns_[column].rules.is_blank_missing && is_blank(text))) {
    *table.get_cells(column, 1) = match_level(field, *levels, text);
  } else {
    table.set_text(column, text);
  }
  const size_t feature = table.get_columns()[column].first_feature_index;
  if (encoding_ == nullptr || feature >= encoding_->get_features().size()) return;
  const CategoryLevels* model_levels = encoding_->get_features()[feature].levels.get();
  const double code = table.get_last_row()[feature];
  if (model_levels != nullptr && !is_missing_value(code) &&
      model_levels->find_level(code) == CategoryLevels::kUnseen)
    table.record_unseen_text(column, text);
}

// vector and halfvec consist of a 16-bit length, 16 unused bits, then the elements. The types are identified
// only by name, so the size of each value is validated.
void FieldReader::read_vector(const Field& field, Datum value, size_t column, FeatureTable& table) const {
  constexpr size_t kHeaderBytes = 4;
  const varlena* detoasted = PG_DETOAST_DATUM_PACKED(value);
  const size_t bytes = VARSIZE_ANY_EXHDR(detoasted);
  uint16_t count = 0;
  if (bytes >= kHeaderBytes) std::memcpy(&count, VARDATA_ANY(detoasted), sizeof count);
  if (bytes != kHeaderBytes + count * (field.kind == DatumKind::vector ? sizeof(float) : sizeof(uint16_t))) {
    throw Error(
        ErrorCode::datatype_mismatch,
        concat("column ", format_quoted(columns_[column].name), " does not contain valid pgvector values"),
        "Cast it to real[].");
  }
  const char* elements = VARDATA_ANY(detoasted) + kHeaderBytes;
  table.write_cells(column, count, [&](auto* out) {
    if (field.kind == DatumKind::vector) return read_packed<float>(elements, count, out, std::identity());
    read_packed<uint16_t>(elements, count, out, convert_half_to_double);
  });
}

}  // namespace pgc::pg
