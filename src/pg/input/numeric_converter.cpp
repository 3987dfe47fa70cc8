#include "pg/input/numeric_converter.h"

#include <array>
#include <cstring>
#include <limits>

#include "pg/bridge/error_boundary.h"
#include "report/formatting.h"
#include "runtime/error.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <utils/numeric.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

constexpr double kMissingValue = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kEpochDays = POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE;
constexpr double kEpochSeconds = double{kEpochDays} * SECS_PER_DAY;

// The on-disk format of `numeric`, which pg_upgrade keeps fixed: a header, then digits in base 10,000.
// PostgreSQL's own conversion goes through text, and would take longer than the rest of a fit.
class StoredNumeric {
 public:
  explicit StoredNumeric(const varlena* detoasted)
      : bytes_(VARDATA_ANY(detoasted)), word_count_(VARSIZE_ANY_EXHDR(detoasted) / 2) {}

  // Correctly rounded. Returns nullopt if the value overflows a double.
  std::optional<double> to_double() const {
    const uint16_t header = get_word(0);
    if ((header & 0xC000) == 0xC000) return kMissingValue;  // NaN or an infinity.
    const bool is_short = (header & 0x8000) != 0;
    const bool is_negative = (header & (is_short ? 0x2000 : 0x4000)) != 0;
    const int weight = is_short ? get_short_weight(header) : static_cast<int16_t>(get_word(1));
    const std::optional<double> absolute_value = compute_magnitude(is_short ? 1 : 2, weight);
    return absolute_value && is_negative ? -*absolute_value : absolute_value;
  }

  // At most 12 digits, and from 1e-12 to below 1e12.
  bool is_short_decimal() const {
    const uint16_t header = get_word(0);
    return (header & 0xC000) == 0x8000 && word_count_ <= 4 && get_short_weight(header) >= -3 &&
           get_short_weight(header) <= 2;
  }

 private:
  static int get_short_weight(uint16_t header) { return (header & 0x3F) - (header & 0x40); }

  uint16_t get_word(size_t i) const {
    uint16_t bits = 0;
    std::memcpy(&bits, bytes_ + 2 * i, 2);
    return bits;
  }

  std::optional<double> compute_magnitude(size_t first_index, int weight) const {
    static constexpr std::array kPowersOfTen{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                             1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                             1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    constexpr uint64_t kMaxExactInteger = uint64_t{1} << 53;
    uint64_t digits = 0;
    size_t next_index = first_index;
    for (; next_index < word_count_ && digits < 1'000'000'000'000'000; ++next_index)
      digits = digits * 10'000 + get_word(next_index);
    int exponent = 4 * (weight + 1 - static_cast<int>(next_index - first_index));
    for (; digits > kMaxExactInteger && digits % 10 == 0; digits /= 10) ++exponent;
    // Both operands are exact, so the one operation rounds correctly.
    if (next_index == word_count_ && digits <= kMaxExactInteger &&
        std::abs(exponent) < std::ssize(kPowersOfTen)) {
      return exponent < 0 ? static_cast<double>(digits) / kPowersOfTen[-exponent]
                          : static_cast<double>(digits) * kPowersOfTen[exponent];
    }

    constexpr size_t kMaxSignificantWords = 200;  // No double depends on more than 768 decimal digits.
    std::array<char, 4 * kMaxSignificantWords + 16> text;
    char* end = text.data();
    const size_t count = std::min(word_count_ - first_index, kMaxSignificantWords);
    for (size_t i = 0; i < count; ++i) {
      for (const int power : {1000, 100, 10, 1})
        *end++ = static_cast<char>('0' + get_word(first_index + i) / power % 10);
    }
    *end++ = 'e';
    end = std::to_chars(end, text.end(), 4 * (weight + 1 - static_cast<int>(count))).ptr;
    double absolute_value = 0;
    const bool is_in_range = std::from_chars(text.data(), end, absolute_value).ec == std::errc();
    return is_in_range || weight < 0 ? std::optional(absolute_value) : std::nullopt;
  }

  const char* bytes_;
  size_t word_count_;
};

// Equivalent to extract(epoch FROM interval).
double convert_interval_to_seconds(const Interval* interval) {
  if (interval->month == INT32_MAX || interval->month == INT32_MIN) return kMissingValue;  // An infinity.
  const int years = interval->month / MONTHS_PER_YEAR;
  const double days =
      DAYS_PER_YEAR * years + DAYS_PER_MONTH * (interval->month % MONTHS_PER_YEAR) + interval->day;
  return days * SECS_PER_DAY + static_cast<double>(interval->time) / USECS_PER_SEC;
}

double convert_to_unix_seconds(Timestamp time) {
  if (TIMESTAMP_NOT_FINITE(time)) return kMissingValue;
  const int64_t integer_seconds = time / USECS_PER_SEC;
  return (static_cast<double>(integer_seconds) + kEpochSeconds) +
         static_cast<double>(time % USECS_PER_SEC) / USECS_PER_SEC;
}

// From 0 to below 86400, like (time AT TIME ZONE 'UTC')::time.
double convert_to_utc_seconds(const TimeTzADT* time) {
  const int64_t microseconds = (time->time + time->zone * USECS_PER_SEC + USECS_PER_DAY) % USECS_PER_DAY;
  return static_cast<double>(microseconds) / USECS_PER_SEC;
}

// It follows lc_monetary, which can change while a call site exists.
double get_cents_per_unit() {
  return static_cast<double>(DatumGetCash(DirectFunctionCall1(int4_cash, Int32GetDatum(1))));
}

Datum convert_to_seconds(int64_t days, int64_t microseconds) {
  return DirectFunctionCall2(numeric_add, NumericGetDatum(int64_to_numeric(days * SECS_PER_DAY)),
                             NumericGetDatum(int64_div_fast_to_numeric(microseconds, 6)));
}

}  // namespace

std::optional<NumericConverter> NumericConverter::create_for_type(Oid type) {
  constexpr std::array<Oid, 14> kTypes{FLOAT8OID,      FLOAT4OID,   INT2OID, INT4OID,  INT8OID,
                                       NUMERICOID,     MONEYOID,    BOOLOID, DATEOID,  TIMESTAMPOID,
                                       TIMESTAMPTZOID, INTERVALOID, TIMEOID, TIMETZOID};
  if (std::ranges::find(kTypes, type) == kTypes.end()) return std::nullopt;
  return NumericConverter(type);
}

bool NumericConverter::can_type_round() const {
  return type_ == INT8OID || type_ == NUMERICOID || type_ == MONEYOID || type_ == TIMESTAMPOID ||
         type_ == TIMESTAMPTZOID || type_ == INTERVALOID;
}

bool NumericConverter::can_value_round(Datum value) const {
  // A double identifies every decimal number of up to 15 digits.
  const auto is_long = [](int64_t digits) { return std::abs(static_cast<double>(digits)) >= 1e15; };
  switch (type_) {
    case INT8OID:
    case MONEYOID:
      return is_long(DatumGetInt64(value));
    case NUMERICOID:
      return !StoredNumeric(PG_DETOAST_DATUM_PACKED(value)).is_short_decimal();
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: {
      // In this range the spacing of doubles is below a microsecond, and adding the fraction rounds
      // correctly.
      const double seconds = std::abs(convert_to_unix_seconds(DatumGetTimestamp(value)));
      return DatumGetTimestamp(value) % USECS_PER_SEC != 0 && !(seconds > 1e6 && seconds < 0x1p32);
    }
    case INTERVALOID: {
      const Interval* interval = DatumGetIntervalP(value);
      return interval->month / MONTHS_PER_YEAR != 0 ||
             (interval->time % USECS_PER_SEC != 0 &&
              (interval->month != 0 || interval->day != 0 || is_long(interval->time))) ||
             is_long(interval->time);
    }
    default:
      return false;
  }
}

const char* NumericConverter::format_digits(Datum value) const {
  if (type_ == INT8OID) return DatumGetCString(DirectFunctionCall1(int8out, value));
  if (type_ == MONEYOID) {
    value = DirectFunctionCall1(cash_numeric, value);
  } else if (type_ == INTERVALOID) {
    const Interval* interval = DatumGetIntervalP(value);
    value = convert_to_seconds(int64_t{interval->month} * DAYS_PER_MONTH + interval->day, interval->time);
  } else if (type_ != NUMERICOID) {
    value = convert_to_seconds(kEpochDays, DatumGetTimestamp(value));
  }
  return numeric_normalize(DatumGetNumeric(value));
}

ExactNumber NumericConverter::read_exact(Datum value, const std::string& column_name) const {
  double number = read_double(value, column_name);
  if (!std::isfinite(number) || !can_value_round(value)) return {number};
  const std::string_view digits = format_digits(value);
  std::from_chars(digits.begin(), digits.end(), number);
  if (std::abs(number) <= 0x1p53 && report::format_decimal(number) == digits) return {number};
  return {hash_category(digits), digits};
}

Unit NumericConverter::get_unit() const {
  switch (type_) {
    case DATEOID:
      return Unit::date;
    case TIMESTAMPOID:
      return Unit::timestamp;
    case TIMESTAMPTZOID:
      return Unit::timestamptz;
    case INTERVALOID:
      return Unit::interval;
    case TIMEOID:
    case TIMETZOID:
      return Unit::time;
    default:
      return Unit::number;
  }
}

TypeClass NumericConverter::get_type_class() const {
  return type_ == BOOLOID     ? TypeClass::boolean
         : type_ == MONEYOID  ? TypeClass::money
         : type_ == TIMETZOID ? TypeClass::timetz
                              : TypeClass::plain;
}

double NumericConverter::convert_to_double(Datum value, const std::string& column_name) const {
  switch (type_) {
    case FLOAT4OID:
      return DatumGetFloat4(value);
    case INT2OID:
      return DatumGetInt16(value);
    case INT4OID:
      return DatumGetInt32(value);
    case INT8OID:
      return static_cast<double>(DatumGetInt64(value));
    case MONEYOID:
      return static_cast<double>(DatumGetCash(value)) / get_cents_per_unit();
    case BOOLOID:
      return DatumGetBool(value) ? 1 : 0;
    case DATEOID:
      return DATE_NOT_FINITE(DatumGetDateADT(value))
                 ? kMissingValue
                 : static_cast<double>(DatumGetDateADT(value) + kEpochDays);
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return convert_to_unix_seconds(DatumGetTimestamp(value));
    case INTERVALOID:
      return convert_interval_to_seconds(DatumGetIntervalP(value));
    case TIMEOID:
      return static_cast<double>(DatumGetTimeADT(value)) / USECS_PER_SEC;
    case TIMETZOID:
      return convert_to_utc_seconds(DatumGetTimeTzADTP(value));
    default:
      break;
  }
  const std::optional<double> number = StoredNumeric(PG_DETOAST_DATUM_PACKED(value)).to_double();
  if (!number) {
    throw Error(
        ErrorCode::out_of_range,
        concat("value of column ", format_quoted(column_name), " is out of range for type double precision"),
        "Divide the column by a constant.");
  }
  return *number;
}

const char* format_display_value(double value, Unit unit) {
  if (std::isnan(value)) return nullptr;
  // The `start` option, or a corrupt model, can put a center outside the range of dates.
  const double seconds = unit == Unit::date ? value * SECS_PER_DAY : value;
  if (unit == Unit::number || std::abs(seconds) > 1e11) {
    return psprintf(std::abs(value) >= 1e5 && std::abs(value) < 1e15 ? "%.0f" : "%.6g", value);
  }
  const int64_t rounded = std::llround(value);
  if (unit == Unit::time) {
    const TimeADT time = (rounded % SECS_PER_DAY + SECS_PER_DAY) % SECS_PER_DAY * USECS_PER_SEC;
    return DatumGetCString(DirectFunctionCall1(time_out, TimeADTGetDatum(time)));
  }
  if (unit == Unit::date) {
    return DatumGetCString(
        DirectFunctionCall1(date_out, DateADTGetDatum(static_cast<DateADT>(rounded - kEpochDays))));
  }
  if (unit == Unit::interval) {
    Interval interval{.time = rounded % SECS_PER_DAY * USECS_PER_SEC,
                      .day = static_cast<int32>(rounded / SECS_PER_DAY),
                      .month = 0};
    return DatumGetCString(DirectFunctionCall1(interval_out, IntervalPGetDatum(&interval)));
  }
  const Datum time = TimestampGetDatum((rounded - kEpochDays * SECS_PER_DAY) * USECS_PER_SEC);
  return DatumGetCString(
      DirectFunctionCall1(unit == Unit::timestamp ? timestamp_out : timestamptz_out, time));
}

}  // namespace pgc::pg
