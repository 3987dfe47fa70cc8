#include "pg/scoring/value_format.h"

#include <cfloat>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "report/formatting.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <utils/datetime.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

constexpr int64_t kUnixToPostgresDays = POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE;
// The largest double that is a bigint.
constexpr double kMaxBigint = 0x1p63 - 1024;
constexpr int kMicrosecondDigits = 6;

report::ValueGrid make_numeric_grid(int32 typmod) {
  if (typmod < VARHDRSZ) return {};
  const int precision = (typmod - VARHDRSZ) >> 16 & 0xFFFF;
  const int scale = (((typmod - VARHDRSZ) & 0x7FF) ^ 1024) - 1024;
  // A double has 15 reliable digits.
  const double max = std::pow(10.0, std::clamp(precision - scale, -290, 308)) *
                     (1 - std::pow(10.0, -std::min(precision, 15)));
  report::ValueGrid grid{.decimal_count = std::max(scale, -300)};
  grid.max = grid.round_value(max);
  grid.min = -grid.max;
  return grid;
}

report::ValueGrid make_interval_grid(int32 typmod) {
  // Far from the limits of both the days and the microseconds.
  constexpr double kMaxSeconds = 1e8 * SECS_PER_DAY;
  const int fields = typmod < 0 ? INTERVAL_FULL_RANGE : INTERVAL_RANGE(typmod);
  if ((fields & INTERVAL_MASK(SECOND)) != 0)
    return {-kMaxSeconds, kMaxSeconds,
            std::min(kMicrosecondDigits, typmod < 0 ? INT_MAX : INTERVAL_PRECISION(typmod))};
  if ((fields & INTERVAL_MASK(MINUTE)) != 0) return {-kMaxSeconds, kMaxSeconds, 0, SECS_PER_MINUTE};
  if ((fields & INTERVAL_MASK(HOUR)) != 0) return {-kMaxSeconds, kMaxSeconds, 0, SECS_PER_HOUR};
  // A type of years or months drops the days in which an interval is written here.
  return (fields & INTERVAL_MASK(DAY)) != 0 ? report::ValueGrid{-kMaxSeconds, kMaxSeconds, 0, SECS_PER_DAY}
                                            : report::ValueGrid{0, 0, 0};
}

int get_money_decimal_count() {
  const Cash unit =
      call_postgres([] { return DatumGetCash(DirectFunctionCall1(int4_cash, Int32GetDatum(1))); });
  return static_cast<int>(std::lround(std::log10(static_cast<double>(unit))));
}

report::ValueGrid make_grid(Oid type, int32 typmod) {
  constexpr double kMinDays = 1 - UNIX_EPOCH_JDATE;
  const int second_digits = typmod < 0 ? kMicrosecondDigits : typmod;
  switch (type) {
    case BOOLOID:
      return {0, 1, 0};
    case INT2OID:
      return {INT16_MIN, INT16_MAX, 0};
    case INT4OID:
      return {INT32_MIN, INT32_MAX, 0};
    case INT8OID:
      return {-kMaxBigint, kMaxBigint, 0};
    case FLOAT4OID:
      return {.min = -FLT_MAX, .max = FLT_MAX, .significand_bits = kFloat4SignificandBits};
    case NUMERICOID:
      return make_numeric_grid(typmod);
    case MONEYOID: {
      const int decimal_count = get_money_decimal_count();
      const double max = 9e18 / std::pow(10.0, decimal_count);
      return {-max, max, decimal_count};
    }
    case DATEOID:
      return {kMinDays, DATE_END_JULIAN - 1 - UNIX_EPOCH_JDATE, 0};
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return {kMinDays * SECS_PER_DAY, double{TIMESTAMP_END_JULIAN - 1 - UNIX_EPOCH_JDATE} * SECS_PER_DAY,
              second_digits};
    case TIMEOID:
    case TIMETZOID:
      return {0, SECS_PER_DAY - std::pow(10.0, -second_digits), second_digits};
    case INTERVALOID:
      return make_interval_grid(typmod);
    default:
      return {};
  }
}

// The decimal number `digits` times 10 ^ decimal_count. Further digits are dropped.
__int128 parse_fixed_point(std::string_view digits, int decimal_count) {
  const size_t point_index = std::min(digits.find('.'), digits.size());
  __int128 magnitude = 0;
  for (size_t i = 0; i <= point_index + decimal_count; ++i) {
    if (i == point_index || (i < digits.size() && digits[i] == '-')) continue;
    magnitude = 10 * magnitude + (i < digits.size() ? digits[i] - '0' : 0);
  }
  return digits.starts_with('-') ? -magnitude : magnitude;
}

// These two may raise a PostgreSQL error.
const char* format_time_of_day(int64_t microseconds) {
  return DatumGetCString(DirectFunctionCall1(time_out, TimeADTGetDatum(microseconds)));
}

const char* format_iso_timestamp(Timestamp timestamp, bool has_zone) {
  pg_tm fields{};
  fsec_t fraction = 0;
  std::array<char, MAXDATELEN + 1> text{};
  timestamp2tm(timestamp, nullptr, &fields, &fraction, nullptr, nullptr);
  fields.tm_isdst = 0;
  EncodeDateTime(&fields, fraction, has_zone, 0, nullptr, USE_ISO_DATES, text.data());
  return pstrdup(text.data());
}

std::string format_iso_date(int unix_days) {
  pg_tm fields{};
  std::array<char, MAXDATELEN + 1> text{};
  j2date(unix_days + UNIX_EPOCH_JDATE, &fields.tm_year, &fields.tm_mon, &fields.tm_mday);
  EncodeDateOnly(&fields, USE_ISO_DATES, text.data());
  return text.data();
}

// Both parts have a sign, since IntervalStyle decides whether a single one applies to both.
std::string format_interval(__int128 microseconds) {
  const auto day_count = static_cast<int64_t>(microseconds / USECS_PER_DAY);
  const int64_t time = std::abs(static_cast<int64_t>(microseconds % USECS_PER_DAY));
  const std::string time_text =
      concat(microseconds < 0 ? "-" : "", call_postgres([&] { return format_time_of_day(time); }));
  return day_count == 0 ? time_text : concat(day_count, " days", time != 0 ? " " + time_text : "");
}

}  // namespace

ValueFormat::ValueFormat(const Attribute& attribute, const Column& column) {
  if (column.format == ColumnFormat::bits) {
    type_ = INT2OID;
    grid_ = make_grid(BOOLOID, -1);
    return;
  }
  int32 typmod = attribute.typmod;
  type_ = call_postgres([&] {
    const Oid type = getBaseTypeAndTypmod(attribute.type, &typmod);
    return column.kind == ColumnKind::array ? getBaseTypeAndTypmod(get_element_type(type), &typmod) : type;
  });
  if (column.kind == ColumnKind::vector) type_ = FLOAT4OID;
  grid_ = make_grid(type_, typmod);
  if (column.significand_bits == kFloat2SignificandBits)
    grid_ = {.min = -65504, .max = 65504, .significand_bits = kFloat2SignificandBits};
}

std::string ValueFormat::format_number(double value) const {
  if (type_ == BOOLOID) return value != 0 ? "true" : "false";
  if (grid_.decimal_count) return format_digits(report::format_decimal(value));
  const double magnitude = std::abs(value);
  const auto format = magnitude == 0 || (magnitude >= 1e-5 && magnitude < 1e15)
                          ? std::chars_format::fixed
                          : std::chars_format::scientific;
  std::array<char, 64> text;
  return {text.data(), type_ == FLOAT4OID
                           ? std::to_chars(text.begin(), text.end(), static_cast<float>(value), format).ptr
                           : std::to_chars(text.begin(), text.end(), value, format).ptr};
}

std::string ValueFormat::format_level(const CategoryLevels& levels, size_t level) const {
  if (levels.is_text()) return levels.get_text(level);
  const std::string* digits = levels.find_text(levels.get_code(level));
  return digits != nullptr ? format_digits(*digits) : format_number(levels.get_value(level));
}

std::string ValueFormat::format_digits(std::string_view digits) const {
  // A level can come from a column of another type, or from a corrupt model.
  double value = 0;
  std::from_chars(digits.begin(), digits.end(), value);
  const double margin = type_ == DATEOID ? 0 : type_ == TIMEOID || type_ == TIMETZOID ? 1e-6 : 1;
  if (!(value >= grid_.min && value <= grid_.max + margin) || digits.rfind('-') + 1 > 1)
    return std::string(digits);
  const auto format_in_postgres = [](const auto& format) { return convert_to_utf8(call_postgres(format)); };
  switch (type_) {
    case MONEYOID: {
      const auto amount = static_cast<Cash>(parse_fixed_point(digits, grid_.decimal_count.value_or(0)));
      return format_in_postgres(
          [&] { return DatumGetCString(DirectFunctionCall1(cash_out, CashGetDatum(amount))); });
    }
    case DATEOID:
      return format_iso_date(static_cast<int>(value));
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: {
      const auto timestamp = static_cast<Timestamp>(parse_fixed_point(digits, kMicrosecondDigits) -
                                                    kUnixToPostgresDays * USECS_PER_DAY);
      return format_in_postgres([&] { return format_iso_timestamp(timestamp, type_ == TIMESTAMPTZOID); });
    }
    case TIMEOID:
    case TIMETZOID: {
      const auto time = static_cast<int64_t>(parse_fixed_point(digits, kMicrosecondDigits));
      return format_in_postgres([&] { return format_time_of_day(time); }) + (type_ == TIMETZOID ? "+00" : "");
    }
    case INTERVALOID:
      return format_interval(parse_fixed_point(digits, kMicrosecondDigits));
    default:
      return std::string(digits);
  }
}

}  // namespace pgc::pg
