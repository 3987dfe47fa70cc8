#include "pg/refresh/target_settings.h"

#include "pg/bridge/result_set.h"
#include "pg/bridge/text.h"
#include "pg/refresh/spi_statements.h"
#include "pg/refresh/target_schema.h"
#include "pg/types/model_datum.h"

namespace pgc::pg {
namespace {

using Names = TargetSettings::Names;
using ObjectKind = Target::ObjectKind;

// The arguments that name one column, which is then not a feature.
struct RoleArgument {
  std::string_view name;
  std::optional<std::string> TargetSettings::* column;
};
constexpr std::array<RoleArgument, 3> kRoleArguments{{{"weight", &TargetSettings::weight},
                                                      {"must_link", &TargetSettings::must_link},
                                                      {"seed_labels", &TargetSettings::seed_labels}}};

bool is_role_column(const TargetSettings& settings, const std::string& name) {
  return std::ranges::any_of(kRoleArguments,
                             [&](const RoleArgument& role) { return settings.*role.column == name; });
}

Json save_names(const Names& names) {
  Json list = Json::make_array();
  for (const std::string& name : names) list.push_back(name);
  return list;
}

Names load_names(JsonView list) {
  Names names;
  for (const JsonView item : list.get_items(0, MaxTupleAttributeNumber)) names.push_back(item.get_string());
  return names;
}

Names get_names(const std::vector<Attribute>& columns) {
  Names names;
  for (const Attribute& column : columns) names.push_back(column.name);
  return names;
}

std::string format_quoted_names(Names names) {
  for (std::string& name : names) name = format_quoted(name);
  return join_items(names);
}

TargetSettings load_settings(JsonView saved) {
  TargetSettings settings;
  settings.features = load_names(saved["features"]);
  settings.exclude = load_names(saved["exclude"]);
  settings.other_columns = saved.find("other_columns").transform(load_names);
  for (const auto& [name, column] : kRoleArguments)
    settings.*column = saved.find(name).transform(&JsonView::get_string);
  settings.is_precomputed = saved["precomputed"].get_boolean();
  settings.keep_runs =
      saved.find("keep_runs").transform([](JsonView count) { return count.get_integer(1, INT32_MAX); });
  settings.max_loss = saved["max_loss"].get_number(0, 1);
  settings.max_moved = saved["max_moved"].get_number(0, 1);
  settings.has_history = saved["history"].get_boolean();
  return settings;
}

// The features are those of the largest group: one that has left the source may have an older model.
TargetSettings infer_settings(const std::string& last_run_rows) {
  TargetSettings settings;
  settings.keep_runs.reset();
  settings.is_recorded = false;
  for_each_row(
      concat("SELECT model::cluster.model", last_run_rows,
             " AND model IS NOT NULL ORDER BY rows OPERATOR(pg_catalog.-) rows_skipped DESC LIMIT 1"),
      [&](const Datum* values, const bool* /*nulls*/) {
        const Model model = load_model(values[0]);
        for (const Feature& feature : model.get_encoding().get_features()) {
          if (settings.features.empty() || settings.features.back() != feature.column)
            settings.features.push_back(feature.column);
        }
      });
  return settings;
}

void read_fraction(const Arguments& arguments, std::string_view name, double& fraction) {
  if (const auto value = arguments.find(name)) fraction = DatumGetFloat8(*value);
  if (fraction >= 0 && fraction <= 1) return;
  throw Error(ErrorCode::invalid_parameter,
              concat(format_quoted(name), " must be between 0 and 1, not ", fraction));
}

// The text form of a text[].
std::string format_name_array(const Names& names) {
  return convert_to_utf8(call_postgres([&] {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(TEXTARRAYOID, &output, &is_varlena);
    return OidOutputFunctionCall(output, make_text_array(names));
  }));
}

std::string format_features_argument(const Names& names) {
  return concat("features => ", quote_sql_literal(format_name_array(names)));
}

class ArgumentCompleter {
 public:
  ArgumentCompleter(FunctionCallInfo call, const Target& target, const TargetSettings& settings,
                    const Source& source)
      : signature_(call), arguments_(call), target_(target), settings_(settings), source_(source) {
    const size_t size = SizeForFunctionCallInfo(call->nargs);
    result_ =
        static_cast<FunctionCallInfo>(call_postgres([&] { return std::memcpy(palloc(size), call, size); }));
  }

  FunctionCallInfo complete() {
    for (const RoleArgument& role : kRoleArguments) complete_role(role);
    if (!target_.exists()) return result_;
    complete_groups();
    complete_key();
    complete_features();
    return result_;
  }

 private:
  bool is_in_source(const std::string& name) const {
    return std::ranges::contains(source_.get_attributes(), name, &Attribute::name);
  }

  NullableDatum& get_argument(std::string_view name) {
    size_t index = 0;
    while (signature_.get_name(index) != name) ++index;
    return result_->args[index];
  }

  void set_text(std::string_view name, const std::string& text) {
    get_argument(name) = {call_postgres([&] { return make_text_datum(text); }), false};
  }

  void set_names(std::string_view name, const Names& names) {
    get_argument(name) = {call_postgres([&] { return make_text_array(names); }), false};
  }

  void require_column(std::string_view role, const std::string& name, std::string_view remedy) const {
    if (is_in_source(name)) return;
    throw Error(
        ErrorCode::undefined_column,
        concat(role, " ", format_quoted(name), " of ", target_.get_display_name(ObjectKind::assignments),
               " does not exist in the source"),
        concat("Restore the column, or ", remedy, "."),
        concat("The columns of the source are ", format_attribute_names(source_.get_attributes()), "."));
  }

  // No column has an empty name, so that value removes the role.
  void complete_role(const RoleArgument& role) {
    const std::optional<std::string> specified = arguments_.find_text(role.name);
    const std::optional<std::string>& remembered = settings_.*role.column;
    if (specified == "") get_argument(role.name).isnull = true;
    // Until ALTER EXTENSION UPDATE, the function lacks the newer arguments.
    if (specified || !remembered || arguments_.get_type(role.name) == InvalidOid) return;
    require_column(concat(role.name, " column"), *remembered,
                   concat("pass another ", format_quoted(role.name), ", or ", role.name, " => '' for none"));
    set_text(role.name, *remembered);
  }

  void complete_groups() {
    const Names groups = target_.get_source_group_names();
    if (arguments_.find("group_by") || groups.empty()) return;
    for (const std::string& name : groups) require_column("group column", name, "use another \"target\"");
    set_names("group_by", groups);
  }

  // If the source lacks a key column, TargetSchema reports the mismatch with its default key.
  void complete_key() {
    const Names key = get_names(target_.get_primary_key());
    if (arguments_.find("key") || settings_.is_precomputed || key.empty() ||
        !std::ranges::all_of(key, [&](const std::string& name) { return is_in_source(name); }))
      return;
    arguments_.get_type("key") == TEXTARRAYOID ? set_names("key", key)
                                               : set_text("key", format_name_array(key));
  }

  void complete_features() {
    if (arguments_.find("features") || settings_.features.empty()) return;
    Names features = settings_.features;
    TargetSettings current;
    current.apply_role_columns(Arguments(result_));
    if (std::optional<Names> exclude = arguments_.find_texts("exclude")) {
      for (const std::string& name : settings_.exclude) {
        if (is_in_source(name) && !std::ranges::contains(features, name) && !has_other_role(name) &&
            !is_role_column(current, name))
          features.push_back(name);
      }
      std::erase_if(features, [&](const std::string& name) { return std::ranges::contains(*exclude, name); });
      // Excluding a column that has been dropped is not a misspelling.
      std::erase_if(*exclude, [&](const std::string& name) {
        return !is_in_source(name) && (std::ranges::contains(settings_.features, name) ||
                                       std::ranges::contains(settings_.exclude, name));
      });
      set_names("exclude", *exclude);
    }
    std::erase_if(features, [&](const std::string& name) {
      return is_role_column(current, name) && !is_role_column(settings_, name);
    });
    Names remaining = features;
    std::erase_if(remaining, [&](const std::string& name) { return !is_in_source(name); });
    if (remaining.size() < features.size()) {
      const std::string remedy =
          remaining.empty() || settings_.is_precomputed
              ? "list the new columns in \"features\""
              : concat("pass ", format_features_argument(remaining), " to refit without it");
      for (const std::string& name : features) require_column("feature", name, remedy);
    }
    set_names("features", features);
  }

  bool has_other_role(const std::string& name) const {
    return std::ranges::contains(target_.get_primary_key(), name, &Attribute::name) ||
           std::ranges::contains(target_.get_source_group_names(), name);
  }

  Signature signature_;
  Arguments arguments_;
  const Target& target_;
  const TargetSettings& settings_;
  const Source& source_;
  FunctionCallInfo result_;
};

}  // namespace

TargetSettings TargetSettings::read(const Target& target) {
  if (!target.exists()) return {};
  const std::string runs = target.get_qualified_name(ObjectKind::runs);
  const std::string last_run_rows =
      concat(" FROM ", runs, " WHERE run", kEquals, "(SELECT pg_catalog.max(run) FROM ", runs, ")");
  const std::string column =
      target.needs_migration(ObjectKind::runs) ? "NULL" : AddedColumns(target.get_group_columns()).settings;
  TargetSettings settings;
  for_each_row(concat("SELECT ", column, "::pg_catalog.text", last_run_rows, " LIMIT 1"),
               [&](const Datum* values, const bool* nulls) {
                 if (nulls[0]) {
                   settings.is_recorded = false;
                 } else {
                   settings = load_settings(Json::parse(get_text(values[0])).get_view("settings"));
                 }
               });
  return settings.is_recorded ? settings : infer_settings(last_run_rows);
}

Json TargetSettings::save() const {
  Json saved = Json::make_object();
  saved.set("features", save_names(features)).set("exclude", save_names(exclude));
  saved.set("other_columns", other_columns ? save_names(*other_columns) : Json());
  saved.set("weight", weight ? Json(*weight) : Json()).set("precomputed", is_precomputed);
  if (must_link) saved.set("must_link", *must_link);
  if (seed_labels) saved.set("seed_labels", *seed_labels);
  saved.set("keep_runs", keep_runs ? Json(*keep_runs) : Json());
  saved.set("max_loss", max_loss).set("max_moved", max_moved).set("history", has_history);
  return saved;
}

void TargetSettings::apply_options(const Arguments& arguments) {
  if (const auto count = arguments.find("keep_runs")) keep_runs = DatumGetInt32(*count);
  if (keep_runs.value_or(1) < 1) {
    throw Error(ErrorCode::invalid_parameter, concat("\"keep_runs\" must be at least 1, not ", *keep_runs),
                "", "Each refresh starts from the previous run.");
  }
  read_fraction(arguments, "max_loss", max_loss);
  read_fraction(arguments, "max_moved", max_moved);
  if (const auto history = arguments.find("history")) has_history = DatumGetBool(*history);
}

void TargetSettings::apply_role_columns(const Arguments& arguments) {
  for (const auto& [name, column] : kRoleArguments) this->*column = arguments.find_text(name);
}

bool TargetSettings::has_same_role_columns(const TargetSettings& other) const {
  return std::ranges::all_of(
      kRoleArguments, [&](const RoleArgument& role) { return this->*role.column == other.*role.column; });
}

void TargetSettings::apply_columns(const Arguments& arguments, const Source& source,
                                   const std::vector<Attribute>& feature_columns) {
  features = get_names(feature_columns);
  if (arguments.find("exclude") || arguments.find("features"))
    exclude = arguments.find_texts("exclude").value_or(Names());
  other_columns = get_names(source.get_attributes());
  std::erase_if(*other_columns,
                [&](const std::string& name) { return std::ranges::contains(features, name); });
}

FunctionCallInfo complete_arguments(FunctionCallInfo call, const Target& target,
                                    const TargetSettings& settings, const Source& source) {
  return ArgumentCompleter(call, target, settings, source).complete();
}

void send_settings_notices(const Arguments& arguments, const Target& target, const TargetSettings& previous,
                           const TargetSettings& current, const ColumnRoles& roles) {
  const std::string name = target.get_display_name(ObjectKind::assignments);
  for (const auto& [guard, value, default_value] :
       {std::tuple("max_loss", current.max_loss, kDefaultMaxLoss),
        std::tuple("max_moved", current.max_moved, kDefaultMaxMoved)}) {
    if (value < 1 || arguments.find(guard)) continue;
    send_notice({concat("guard ", format_quoted(guard), " of ", name, " is off"),
                 concat("To restore it, pass ", guard, " => ", default_value, "."),
                 concat("An earlier run passed ", guard, " => 1.")});
  }
  if (!previous.is_recorded && !current.keep_runs) {
    send_notice({concat(name, " retains all runs"), "To limit their number, pass \"keep_runs\" once.",
                 "The release that created the target did not record \"keep_runs\"."});
  }
  if (arguments.find("features") || !previous.other_columns || !current.other_columns) return;
  Names added = *current.other_columns;
  std::erase_if(added, [&](const std::string& column) {
    return std::ranges::contains(*previous.other_columns, column) ||
           std::ranges::contains(previous.features, column) ||
           std::ranges::contains(current.exclude, column) || is_role_column(current, column) ||
           std::ranges::contains(roles.groups, column, &Attribute::name);
  });
  if (added.empty()) return;
  send_notice({concat(added.size() == 1 ? "new column " : "new columns ", format_quoted_names(added),
                      added.size() == 1 ? " is not a feature of " : " are not features of ", name),
               "To change the features of the target, pass \"features\".",
               {}});
}

}  // namespace pgc::pg
