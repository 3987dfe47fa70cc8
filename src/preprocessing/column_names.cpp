#include "preprocessing/column_names.h"

#include <algorithm>
#include <ranges>

namespace pgc {
namespace {

using Words = std::vector<std::string>;

// A set of words, separated by spaces.
class WordList {
 public:
  constexpr explicit WordList(std::string_view words) : words_(words) {}

  bool contains(std::string_view word) const {
    return has_match([&](std::string_view entry) { return entry == word; });
  }
  bool contains_any(std::span<const std::string> words) const {
    return std::ranges::any_of(words, [&](const std::string& word) { return contains(word); });
  }
  // A short entry must be the entire word, because many unrelated words end in it.
  bool has_suffix_of(std::string_view word, size_t min_suffix_length) const {
    return has_match([&](std::string_view entry) {
      return entry.size() < min_suffix_length ? word == entry : word.ends_with(entry);
    });
  }
  // Whether `word` is a stem for which `is_stem` holds, followed by an entry.
  bool has_stem(std::string_view word, const auto& is_stem) const {
    return has_match([&](std::string_view entry) {
      return word.size() > entry.size() && word.ends_with(entry) &&
             is_stem(word.substr(0, word.size() - entry.size()));
    });
  }

 private:
  bool has_match(const auto& is_match) const {
    return std::ranges::any_of(words_ | std::views::split(' '),
                               [&](const auto& entry) { return is_match(std::string_view(entry)); });
  }

  std::string_view words_;
};

// These make a name an identifier at any position.
constexpr WordList kIdentifierWords(
    "id uuid guid ulid uid gid fid oid ctid pk fk pkey fkey identifier identifiant rownum rowname rownames "
    "sku ssn isbn iban imei imsi msisdn asin gtin");
// These do so after an entity, as in "invoice_number".
constexpr WordList kNumberWords("no nr nbr num number numero nummer # key sk idx seq");
// These do so after any word but those of kOrdinalWords.
constexpr WordList kStrongNumberWords("no nr nbr nummer # key");
constexpr WordList kOrdinalWords(
    "yes or year quarter month week day hour floor level grade atomic mass mach reynolds prandtl froude "
    "wave copy octane cetane music musical song major minor");
// These make a name a quantity or a flag that is derived from an identifier, as in "id_count".
constexpr WordList kQuantityWords(
    "is has have with without per of n count cnt total sum avg mean median std stddev rate ratio share pct "
    "percent score length len age days type verified match matches missing flag distinct frequency freq "
    "price cost amount weight income spend sales revenue population density distance size");
constexpr WordList kRowWords("row rec record line obs observation orig original df pandas dataframe");
constexpr WordList kEntityWords(
    "account acct acc actor ad address agent album app applicant application area article artist asset "
    "author "
    "badge bank batch bill book booking branch brand building business buyer campaign car card cart case "
    "category cell channel city claim class client cliente comment company contact contract country county "
    "coupon course cust customer deal department dept device doc document driver emp employee encounter "
    "entity entry event facility feature file flight game geo geoname global group guest host hotel house "
    "household image incident inv invoice issue item job kunde kunden lead licence license listing loan "
    "location lot machine match material member membership merchant message meter model movie msg node "
    "object obj offer order org owner parcel parent part participant partner passenger passport patient "
    "payment pedido permit person phone photo place player po policy post prod product producto profile "
    "project property provider purchase question receipt ref reference region registration request "
    "reservation respondent review ride roll route run sale sample school security seller sensor seq "
    "sequence "
    "serial session shipment shop site sl source sr staff station stock store student subject subscriber "
    "subscription supplier tag task tax team telephone tenant terminal ticket track tracking trans "
    "transaction trip tweet txn unique user usuario vehicle vendor video visit visitor voucher warehouse "
    "worker zone hh imdb nation osm subj supp tmdb tx");
// Names that end in one of these are not a word followed by "id".
constexpr WordList kWordsEndingInId(
    "paid said laid raid maid braid medicaid bid acid rancid lucid placid valid solid humid timid amid lipid "
    "rapid vapid tepid fluid liquid squid grid hybrid arid acrid florid horrid madrid chlorid rigid frigid "
    "vivid covid avid gravid orchid aphid heid oxid sulfid oid kid eyelid candid splendid");
constexpr WordList kPossibleIdentifierWords(
    "phone telephone mobile code ref serial vin ean upc mrn pid sid cid");
constexpr WordList kPersonWords("customer client user member patient employee");

bool is_ascii_digit(char character) { return character >= '0' && character <= '9'; }
bool is_ascii_upper(char character) { return character >= 'A' && character <= 'Z'; }
// Every byte of a multibyte character counts as a lower-case letter.
bool is_lower_letter(char character) {
  return (character >= 'a' && character <= 'z') || static_cast<unsigned char>(character) >= 0x80;
}
bool is_number_word(const std::string& word) { return is_ascii_digit(word[0]); }

bool is_entity(std::string_view word) {
  return kEntityWords.has_suffix_of(word, 4) || kRowWords.contains(word);
}
bool is_entity_or_plural(std::string_view word) {
  return is_entity(word) || (word.ends_with('s') && is_entity(word.substr(0, word.size() - 1)));
}

// Unquoted names lose their case, so "CustomerID" arrives as "customerid".
bool is_concatenated_identifier(std::string_view word) {
  return WordList("id").has_stem(word, is_entity_or_plural) ||
         WordList("no nr nbr num number nummer key idx pk fk").has_stem(word, is_entity) ||
         (WordList("id pk fk").contains(word.substr(0, 2)) && is_entity(word.substr(2))) ||
         word.ends_with("uuid") || (word.ends_with("guid") && word != "languid") ||
         WordList("index").has_stem(word, [](std::string_view stem) { return kRowWords.contains(stem); });
}

// The index that pandas, R or Spark writes with a data frame.
bool is_row_index_name(const Words& words) {
  if (words[0] == "unnamed") return words.size() == 1 || is_number_word(words[1]);
  if (words.size() >= 2 && words[0] == "index" && words[1] == "level") return true;
  if (words.size() == 2 && words[1] == "index") return kRowWords.contains(words[0]);
  if (words.size() == 2 && words[0] == "row") return words[1] == "names" || words[1] == "name";
  if (words.size() == 2 && words[0] == "index") return WordList("0 x y col left right").contains(words[1]);
  return words.size() == 1 && WordList("index idx rn").contains(words[0]);
}

IdentifierName classify_number_name(const Words& words, bool is_fractional_type) {
  using enum IdentifierName;
  const std::string& last = words.back();
  if (words.size() == 1) {
    if (last == "key" || (!is_fractional_type && WordList("no nr nbr number nummer sno #").contains(last)))
      return yes;
    return kPossibleIdentifierWords.contains(last) || kPersonWords.contains(last) ? possibly : no;
  }
  const std::string& previous = words[words.size() - 2];
  if (kNumberWords.contains(last)) {
    if (is_entity(previous) || previous == "s") return yes;
    // "orders_number" is a count, and "week_no" an ordinal.
    if (previous.ends_with('s') || previous == "children" || kOrdinalWords.contains(previous)) return no;
    if (kStrongNumberWords.contains(last) && (last == "key" || !is_fractional_type)) return yes;
    return last == "idx" ? no : possibly;
  }
  if (words.size() == 2 && is_entity(last) && WordList("key nr").contains(previous)) return yes;
  if (last == "index") return kPersonWords.contains(previous) ? possibly : no;
  return kPossibleIdentifierWords.contains(last) ? possibly : no;
}

}  // namespace

std::vector<std::string> split_column_name(std::string_view name) {
  // The byte order mark of a CSV file becomes part of its first header.
  if (name.starts_with("\uFEFF")) name.remove_prefix(3);
  Words words;
  char previous = ' ';
  for (size_t i = 0; i < name.size(); previous = name[i++]) {
    const char character = name[i];
    const bool follows_letter = is_lower_letter(previous) || is_ascii_upper(previous);
    bool is_continuation = false;
    if (is_ascii_digit(character)) {
      is_continuation = is_ascii_digit(previous);
    } else if (is_ascii_upper(character)) {
      // "IDNumber" is split before the N.
      is_continuation = is_ascii_upper(previous) && !(i + 1 < name.size() && is_lower_letter(name[i + 1]));
    } else if (is_lower_letter(character)) {
      is_continuation = follows_letter;
    } else if (character != '#') {
      continue;
    }
    if (!is_continuation) words.emplace_back();
    words.back() += is_ascii_upper(character) ? static_cast<char>(character - 'A' + 'a') : character;
  }
  return words;
}

IdentifierName classify_identifier_name(std::string_view name, bool is_fractional_type) {
  using enum IdentifierName;
  const Words words = split_column_name(name);
  if (words.empty()) return name.find_first_of("%$+") == std::string_view::npos ? yes : no;
  // Net radiation or radon, not a row number.
  if (is_fractional_type && words.size() == 1 && words[0] == "rn") return no;
  if (is_row_index_name(words)) return yes;
  const auto is_identifier_word = [](const std::string& word) {
    return kIdentifierWords.contains(word) || is_concatenated_identifier(word);
  };
  // The last word is the subject: "price_id" is an identifier, and "id_price" is not.
  if (is_identifier_word(words.back())) {
    const bool is_derived = WordList("is has with without n num count sum avg mean").contains(words[0]) ||
                            (words.size() > 1 && std::ranges::contains(words, "per")) ||
                            (words.size() > 2 && words[1] == "of");
    return is_derived ? no : yes;
  }
  if (kQuantityWords.contains_any(words)) return no;
  // A fractional "id_mm" or "sku_margin" is a measurement, but a loader can give "id_customer" such a type.
  if (std::ranges::any_of(words, is_identifier_word)) {
    const auto is_name_word = [&](const std::string& word) {
      return is_identifier_word(word) || is_entity_or_plural(word) || is_number_word(word) ||
             kNumberWords.contains(word) || word.size() == 1;
    };
    return !is_fractional_type || std::ranges::all_of(words, is_name_word) ? yes : no;
  }
  if (words.back().size() > 4 && words.back().ends_with("id") &&
      !kWordsEndingInId.has_suffix_of(words.back(), 3))
    return possibly;
  return classify_number_name(words, is_fractional_type);
}

bool starts_with_default_header(std::span<const std::string> names) {
  if (names.size() < 2) return false;
  const auto get_prefix = [](std::string_view name) {
    return name.substr(0, name.find_last_not_of("0123456789") + 1);
  };
  const std::string& first = names[0];
  // Without a header row, every column has such a name.
  return WordList("level_0 column0 column00 _c0 ...1 field_1 field1").contains(first) &&
         std::ranges::none_of(names.subspan(1),
                              [&](const std::string& name) { return get_prefix(name) == get_prefix(first); });
}

bool is_category_code_name(std::string_view name) {
  Words words = split_column_name(name);
  if (words.empty()) return false;
  const bool is_code = words.size() > 1 && words.back() == "code";
  if (!is_code &&
      !WordList("region channel category type status country state department brand").contains(words.back()))
    return false;
  words.pop_back();
  // "orders_by_region" and "visits_channel" are counts.
  return std::ranges::none_of(words, [](const std::string& word) {
    const bool is_plural = word.ends_with('s') && !word.ends_with("ss") && !word.ends_with("us");
    return is_plural || kQuantityWords.contains(word) ||
           WordList("by in num number min max rank").contains(word);
  });
}

std::string format_sql_quoted(std::string_view name, char quote) {
  std::string quoted(1, quote);
  for (const char character : name) quoted.append(character == quote ? 2 : 1, character);
  return quoted + quote;
}

bool is_postal_code_name(std::string_view name) {
  Words words = split_column_name(name);
  if (kQuantityWords.contains_any(words) || WordList("by in").contains_any(words)) return false;
  while (!words.empty() && (is_number_word(words.back()) || WordList("x y prefix").contains(words.back())))
    words.pop_back();
  if (words.empty()) return false;
  constexpr WordList kPostalWords("zip zcta postal plz cep zipcode postcode postalcode pincode postleitzahl");
  if (words.size() >= 2 && WordList("code cd no number").contains(words.back())) {
    const std::string& previous = words[words.size() - 2];
    return kPostalWords.contains(previous) ||
           (words.back() == "code" && WordList("post pin").contains(previous));
  }
  return kPostalWords.has_suffix_of(words.back(), 6) ||
         (words.size() == 2 && kPostalWords.contains(words[0]) &&
          WordList("from to origin destination home work billing shipping").contains(words[1]));
}

}  // namespace pgc
