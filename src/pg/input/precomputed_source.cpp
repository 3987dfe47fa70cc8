#include "pg/input/precomputed_source.h"

#include "neighbors/pair_components.h"
#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"
#include "pg/input/source_argument.h"
#include "pg/input/source_reader.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc::pg {
namespace {

// Calls body(index) for each index below `count`. It may raise a PostgreSQL error, and its allocations are
// freed.
template <class Body>
void for_each_item(size_t count, const Body& body) {
  MemoryContext scratch = create_temporary_context(CurrentMemoryContext);
  for_each_block({0, count}, 1024, [&](IndexRange block) {
    call_postgres([&] {
      with_temporary_context(scratch, [&] {
        for (size_t index = block.begin; index < block.end; ++index) body(index);
      });
    });
  });
}

std::string format_key_name(const KeyDictionary& dictionary, uint32_t key_id) {
  return format_quoted(convert_to_utf8(dictionary.format_key(key_id).c_str()));
}

std::function<std::string(size_t)> make_name_lookup(const std::shared_ptr<const ItemKeys>& keys) {
  const Oid type = keys->dictionary.get_attribute().type;
  if (GetDatabaseEncoding() == PG_UTF8 || type == INT8OID || type == UUIDOID)
    return [keys](size_t item) { return format_quoted(keys->dictionary.format_key(keys->key_ids[item])); };
  // Only the main thread may convert from the database encoding, so all names are converted in advance.
  auto names =
      std::make_shared<std::pair<Buffer<char>, Buffer<size_t>>>(Buffer<char>(), Buffer<size_t>(1, 0));
  for_each_index({0, keys->key_ids.size()}, 1024, [&](size_t item) {
    names->first.append(format_key_name(keys->dictionary, keys->key_ids[item]));
    names->second.push_back(names->first.size());
  });
  return [names](size_t item) {
    return std::string(names->first.data() + names->second[item],
                       names->first.data() + names->second[item + 1]);
  };
}

struct MixingHash {
  uint64_t operator()(uint64_t key) const { return mix64(key); }
};

// The distinct combinations of group and key. Item IDs are in order of first appearance.
class ItemTable {
 public:
  ItemTable(const std::vector<Attribute>& groups, const Attribute& key)
      : keys_(std::make_shared<ItemKeys>(KeyDictionary(key))),
        groups_(groups),
        group_column_count_(groups.size()) {}

  KeyDictionary& get_dictionary() { return keys_->dictionary; }
  // May raise a PostgreSQL error. `values` starts with the group columns.
  uint32_t get_or_add_group(const Datum* values, const bool* nulls) {
    return group_column_count_ == 0 ? 0 : groups_.get_or_add_group(values, nulls);
  }
  uint32_t get_or_add_item(uint32_t group_id, uint32_t key_id) {
    if (size() > limits::kMaxRows)
      throw Error(ErrorCode::limit_exceeded,
                  concat("number of distinct keys in the source exceeds the maximum of ", limits::kMaxRows));
    return group_column_count_ == 0 ? key_id : grouped_keys_.add(pack_sort_key(group_id, key_id));
  }

  size_t size() const { return group_column_count_ == 0 ? keys_->dictionary.size() : grouped_keys_.size(); }
  std::string format_name(uint32_t item) const {
    return format_key_name(keys_->dictionary, get_key_id(item));
  }

  // Sets the keys and the groups of `result`. Returns the final index of each item ID.
  Buffer<uint32_t> finish(const ItemConsumer& consume_item, PrecomputedSource& result) && {
    keys_->dictionary.finish();
    const Buffer<uint32_t> order = compute_order();
    Buffer<uint32_t> new_indices(order.size());
    keys_->key_ids.resize(order.size());
    for_each_index({0, order.size()}, 32, [&](size_t index) {
      new_indices[order[index]] = index;
      keys_->key_ids[index] = get_key_id(order[index]);
      if (index == 0 || get_group_id(order[index]) != get_group_id(order[index - 1]))
        result.group_starts.push_back(index);
    });
    result.group_starts.push_back(order.size());
    Buffer<NullableDatum> row(group_column_count_ + 1);
    for_each_item(consume_item ? order.size() : 0, [&](size_t index) {
      std::ranges::copy(groups_.get_key_values(get_group_id(order[index])), row.begin());
      row.back() = {keys_->dictionary.get_datum(keys_->key_ids[index]), false};
      consume_item(row);
    });
    result.keys = std::move(keys_);
    grouped_keys_ = {};
    return new_indices;
  }

 private:
  uint32_t get_group_id(uint32_t item) const {
    return group_column_count_ == 0 ? 0 : get_sort_value(grouped_keys_.get_keys()[item]);
  }
  uint32_t get_key_id(uint32_t item) const {
    return group_column_count_ == 0 ? item : get_sort_index(grouped_keys_.get_keys()[item]);
  }
  // Pseudorandom, and independent of the key's type.
  std::pair<uint64_t, std::string> compute_sort_key(uint32_t item) const {
    std::string text = keys_->dictionary.format_key(get_key_id(item));
    return {hash_bytes(text), std::move(text)};
  }

  // By group, then by compute_sort_key().
  Buffer<uint32_t> compute_order() const {
    Buffer<uint64_t> entries(size());
    parallel_for(size(), 128, [&](size_t item) {
      entries[item] = pack_sort_key(compute_sort_key(item).first >> 32, item);
    });
    sort_keys(entries);
    size_t run_begin = 0;
    for_each_index({1, entries.size() + 1}, 4, [&](size_t end) {
      if (end < entries.size() && get_sort_value(entries[end]) == get_sort_value(entries[run_begin])) return;
      if (end - run_begin > 1) {
        sort_by(std::span(&entries[run_begin], end - run_begin), 256, [&](uint64_t a, uint64_t b) {
          return compute_sort_key(get_sort_index(a)) < compute_sort_key(get_sort_index(b));
        });
      }
      run_begin = end;
    });
    Buffer<uint32_t> order(size());
    parallel_for(size(), 2, [&](size_t rank) { order[rank] = get_sort_index(entries[rank]); });
    if (group_column_count_ == 0) return order;

    parallel_for(size(), 32,
                 [&](size_t rank) { entries[rank] = pack_sort_key(get_group_id(order[rank]), rank); });
    sort_keys(entries);
    Buffer<uint32_t> grouped_order(size());
    parallel_for(size(), 32, [&](size_t i) { grouped_order[i] = order[get_sort_index(entries[i])]; });
    return grouped_order;
  }

  std::shared_ptr<ItemKeys> keys_;
  GroupTable groups_;
  size_t group_column_count_;
  // The keys are pack_sort_key(group ID, key ID). Empty without groups.
  DenseIdMap<uint64_t, MixingHash> grouped_keys_;
};

// Selects the group columns, and then one key, or two keys and optionally their distance.
class ItemReader final : public Source::RowConsumer {
 public:
  ItemReader(std::vector<Attribute> selected, size_t group_column_count, ItemTable& items)
      : selected_(std::move(selected)), first_key_index_(group_column_count), items_(items) {
    for (size_t i = first_key_index_; i < std::min(selected_.size(), first_key_index_ + 2); ++i)
      key_types_.push_back(get_base_type(selected_[i]));
    if (selected_.size() == first_key_index_ + 3)
      distance_converter_ = get_distance_converter(selected_.back());
  }

  Buffer<DistanceEntry> read_pairs(const Source& source) {
    source.scan(selected_, *this);
    resolve_rows();
    return std::move(pairs_);
  }
  const std::optional<NumericConverter>& get_converter() const { return distance_converter_; }

  void set_row_estimate(double /*estimate*/) override {}

  void consume_row(const Datum* values, const bool* nulls) override {
    PendingRow row{.group_id = items_.get_or_add_group(values, nulls)};
    for (size_t side = 0; side < key_types_.size(); ++side) enqueue_key(side, values, nulls);
    if (distance_converter_) {
      const size_t index = selected_.size() - 1;
      row.distance =
          nulls[index]
              ? std::nullopt
              : std::optional(distance_converter_->read_double(values[index], selected_[index].name) + 0.0);
    }
    pending_rows_.push_back(row);
    if (items_.get_dictionary().is_batch_full()) resolve_rows();
  }

 private:
  struct PendingRow {
    uint32_t group_id;
    std::optional<double> distance = 1;
  };

  void resolve_rows() {
    const std::span<const uint32_t> key_ids = items_.get_dictionary().resolve_batch();
    for (size_t i = 0; i < pending_rows_.size(); ++i) {
      const auto& [group_id, distance] = pending_rows_[i];
      const uint32_t a = items_.get_or_add_item(group_id, key_ids[i * key_types_.size()]);
      const uint32_t b = key_types_.size() == 1 ? a : items_.get_or_add_item(group_id, key_ids[2 * i + 1]);
      // A pair of an item with itself only declares the item.
      if (a == b) continue;
      if (!distance || !(*distance >= 0) || (*distance > limits::kMaxMagnitude && std::isfinite(*distance)))
        throw_invalid_distance(a, b, distance);
      pairs_.push_back({a, b, *distance});
    }
    pending_rows_.clear();
  }

  void enqueue_key(size_t side, const Datum* values, const bool* nulls) {
    const size_t index = first_key_index_ + side;
    if (nulls[index]) {
      throw Error(ErrorCode::null_value,
                  concat("key column ", format_quoted(selected_[index].name),
                         key_types_.size() == 1 ? R"( of "nodes")" : "", " must not be NULL"),
                  key_types_.size() == 1
                      ? "Omit those rows."
                      : R"(To list an item that has no neighbor, pair it with itself or use "nodes".)");
    }
    const Datum key = values[index];
    items_.get_dictionary().enqueue_key(key_types_[side] == INT2OID   ? Int64GetDatum(DatumGetInt16(key))
                                        : key_types_[side] == INT4OID ? Int64GetDatum(DatumGetInt32(key))
                                                                      : key);
  }

  [[noreturn]] void throw_invalid_distance(uint32_t a, uint32_t b, std::optional<double> distance) const {
    throw Error(distance ? ErrorCode::out_of_range : ErrorCode::null_value,
                concat("distance between ", items_.format_name(a), " and ", items_.format_name(b),
                       " must be between 0 and ", limits::kMaxMagnitude, ", not ",
                       distance ? concat(*distance) : "NULL"),
                "Omit pairs whose distance is infinite.");
  }

  std::vector<Attribute> selected_;
  size_t first_key_index_;
  ItemTable& items_;
  std::vector<Oid> key_types_;
  std::optional<NumericConverter> distance_converter_;
  Buffer<PendingRow> pending_rows_;
  Buffer<DistanceEntry> pairs_;
};

KeyStore make_empty_key_store(const Attribute& key, Oid result_type) {
  return {key, result_type != InvalidOid ? result_type : TEXTOID};
}

}  // namespace

KeyStore ItemKeys::make_key_store(Oid result_type) const {
  KeyStore store = make_empty_key_store(dictionary.get_attribute(), result_type);
  for_each_item(key_ids.size(), [&](size_t item) {
    dictionary.prefetch_value(key_ids[std::min(item + 16, key_ids.size() - 1)]);
    dictionary.prefetch_bytes(key_ids[std::min(item + 8, key_ids.size() - 1)]);
    store.add_key(dictionary.get_datum(key_ids[item]), false);
  });
  return store;
}

PrecomputedSource read_precomputed_items(const Source& source, const ColumnRoles& roles,
                                         const std::vector<Attribute>& pair_columns,
                                         const std::optional<NodeSource>& nodes,
                                         const ItemConsumer& consume_item, PairOutput output) {
  ItemTable items(roles.groups, get_item_attribute(pair_columns));
  std::vector<Attribute> selected = roles.groups;
  selected.append_range(pair_columns);
  ItemReader reader(std::move(selected), roles.groups.size(), items);
  Buffer<DistanceEntry> pairs = reader.read_pairs(source);
  if (nodes) ItemReader(nodes->columns, roles.groups.size(), items).read_pairs(nodes->source);

  const ProgressPhase phase("sorting pairs");
  PrecomputedSource result;
  {
    const Buffer<uint32_t> new_indices = std::move(items).finish(consume_item, result);
    parallel_for(pairs.size(), 32, [&](size_t i) {
      pairs[i] = {new_indices[pairs[i].a], new_indices[pairs[i].b], pairs[i].distance};
    });
  }
  if (output == PairOutput::components && !reader.get_converter()) {
    result.components = label_components(result.keys->key_ids.size(), pairs);
    return result;
  }
  auto distances = std::make_shared<SparseDistanceMatrix>();
  distances->get_item_name = make_name_lookup(result.keys);
  distances->has_distance_column = reader.get_converter().has_value();
  if (reader.get_converter()) distances->significand_bits = reader.get_converter()->get_significand_bits();
  distances->assign(result.keys->key_ids.size(), std::move(pairs));
  result.distances = std::move(distances);
  return result;
}

PrecomputedSource read_precomputed_source(const Arguments& arguments, InputRequirements requirements,
                                          PairOutput output) {
  const Oid key_type = get_key_type(arguments);
  const Source source = analyze_source(arguments);
  const ColumnRoles roles(source, arguments, ColumnRoles::KeyMode::none);
  const std::vector<Attribute> pair_columns = select_pair_columns(source, arguments, roles, requirements);
  make_empty_key_store(get_item_attribute(pair_columns), key_type);
  return read_precomputed_items(source, roles, pair_columns, analyze_nodes(arguments, roles, pair_columns),
                                {}, output);
}

}  // namespace pgc::pg
