#include "pg/input/source_srid.h"

#include "model/default_metric.h"
#include "pg/bridge/error_boundary.h"
#include "pg/input/source_argument.h"
#include "pg/multipass/pass_query.h"

namespace pgc::pg {
namespace {

bool is_spatial_attribute(const Attribute& attribute) {
  return PostgisType::find(call_postgres([&] { return getBaseType(attribute.type); })).has_value();
}

// Reads values of one spatial attribute.
class SridReader final : private Source::RowConsumer {
 public:
  SridReader(const Source& source, const Attribute& attribute)
      : source_(source),
        attribute_(attribute),
        reader_({attribute}, true),
        row_(reader_.make_single_row_table()) {
    reader_.use_projected_indices();
    // As in geometry(Point, 4326). A declared SRID of 0 permits any.
    const int32_t declared_srid = attribute.typmod >= 0 ? attribute.typmod >> 8 & 0xFFFFF : 0;
    if (declared_srid != 0) row_.set_srid(0, declared_srid);
  }

  const FeatureTable& get_row() const { return row_; }
  int32_t get_srid() const { return row_.get_columns()[0].srid; }

  // An empty shape has no coordinates, and its SRID does not count.
  void read_first_value() {
    const std::string column = source_.format_column_reference(attribute_);
    const PassQuery query{concat("SELECT ", column, " FROM ", source_.format_from_item(),
                                 " WHERE (cluster.numbers(", column,
                                 "))[1] OPERATOR(pg_catalog.<>) 'NaN' LIMIT 1")};
    query.execute_query(nullptr, [&](Datum value) {
      constexpr bool kIsNull = false;
      call_postgres([&] { consume_row(&value, &kIsNull); });
    });
  }
  void read_all_values() { source_.scan({attribute_}, *this); }

 private:
  void set_row_estimate(double /*estimate*/) override {}
  void consume_row(const Datum* values, const bool* nulls) override { reader_.read_row(values, nulls, row_); }

  const Source& source_;
  const Attribute& attribute_;
  FieldReader reader_;
  FeatureTable row_;
};

}  // namespace

std::shared_ptr<const MethodSpec> resolve_source_metric(const std::shared_ptr<const MethodSpec>& method_spec,
                                                        const Source& source, const ColumnRoles& roles) {
  if (!method_spec->has_default_metric()) return method_spec;
  for (const Attribute& attribute : roles.features) {
    if (!is_spatial_attribute(attribute)) continue;
    SridReader reader(source, attribute);
    if (reader.get_srid() == kUnreadSrid && !has_geographic_column(reader.get_row()))
      reader.read_first_value();
    if (has_geographic_column(reader.get_row())) return resolve_default_metric(method_spec, reader.get_row());
  }
  return method_spec;
}

std::shared_ptr<const MethodSpec> resolve_source_metric(const std::shared_ptr<const MethodSpec>& method_spec,
                                                        const Arguments& arguments) {
  if (!method_spec->has_default_metric()) return method_spec;
  const Source source = analyze_source(arguments);
  if (std::ranges::none_of(source.get_attributes(), is_spatial_attribute)) return method_spec;
  const ColumnRoles roles(source, arguments, ColumnRoles::KeyMode::none,
                          &method_spec->get_preprocessing_options());
  return resolve_source_metric(method_spec, source, roles);
}

void scan_srid(const Source& source, const Attribute& attribute, size_t column, FeatureTable& table) {
  SridReader reader(source, attribute);
  if (reader.get_srid() == kUnreadSrid) reader.read_all_values();
  table.set_srid(column, reader.get_srid());
}

}  // namespace pgc::pg
