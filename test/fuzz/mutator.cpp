// Random bytes are rarely JSON, so most mutations change one part of a document and leave it well-formed.
// An input in the binary form has its bytes mutated, and some documents are converted to that form.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "model/model_io.h"
#include "runtime/error.h"
#include "runtime/random.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using nlohmann::json;

void collect_nodes(json& node, std::vector<json*>& nodes) {
  nodes.push_back(&node);
  if (!node.is_structured()) return;
  for (json& child : node) collect_nodes(child, nodes);
}

json choose_edge_value(pgc::SplitMix64& random) {
  static const json kValues = json::parse(R"([null, true, false, "", [], {}, [[]], 0, -0.0, 1, -1, 2, 3, 0.5,
      1.0000001, 1e-9, 1e-100, 1e-300, 5e-324, 1e9, 1e50, 1e100, -1e100, 1e308, -1e308, 100000, 100000000,
      2147483647, 4294967296, 9223372036854775807])");
  return kValues[random.next_below(kValues.size())];
}

void mutate_node(json& node, const json& other, pgc::SplitMix64& random) {
  const size_t mutation_kind = random.next_below(4);
  if (mutation_kind == 0) {
    node = choose_edge_value(random);
  } else if (mutation_kind == 1 || node.empty()) {
    node = other;
  } else if (node.is_number_integer()) {
    node = node.get<uint64_t>() % 1'000'000 + (mutation_kind == 2 ? 1 : random.next_below(40));
  } else if (node.is_number()) {
    node = node.get<double>() * (mutation_kind == 2 ? -1 : 1e6 * random.next_uniform());
  } else if (node.is_structured()) {
    const auto child = std::next(node.begin(), static_cast<ptrdiff_t>(random.next_below(node.size())));
    if (mutation_kind == 2 && node.is_array()) {
      node.push_back(json(*child));
    } else {
      node.erase(child);
    }
  }
}

size_t write_bytes(std::span<const char> bytes, uint8_t* data, size_t max_size) {
  if (bytes.size() > max_size) return 0;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

size_t write_document(const json& document, uint8_t* data, size_t max_size) {
  return write_bytes(document.dump(), data, max_size);
}

size_t write_binary_form(const json& document, uint8_t* data, size_t max_size) {
  try {
    return write_bytes(pgc::encode_binary(pgc::Json::parse(document.dump())), data, max_size);
  } catch (const pgc::Error&) {
    return 0;
  }
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  pgc::SplitMix64 random(seed);
  json document = json::parse(data, data + size, nullptr, false);
  if (document.is_discarded() || random.next_below(4) == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::vector<json*> nodes;
  collect_nodes(document, nodes);
  const json other = *nodes[random.next_below(nodes.size())];
  mutate_node(*nodes[random.next_below(nodes.size())], other, random);
  return (random.next_below(32) == 0 ? write_binary_form : write_document)(document, data, max_size);
}

// Gives one document a member of the other, or of the other's member of the same name.
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  pgc::SplitMix64 random(seed);
  json document = json::parse(first, first + first_size, nullptr, false);
  const json donor = json::parse(second, second + second_size, nullptr, false);
  json* to = &document;
  const json* from = &donor;
  while (to->is_object() && from->is_object() && !from->empty()) {
    const auto member = std::next(from->begin(), static_cast<ptrdiff_t>(random.next_below(from->size())));
    to = &(*to)[member.key()];
    from = &*member;
    if (!to->is_object() || !from->is_object() || random.next_below(2) == 0) {
      *to = *from;
      return write_document(document, out, max_size);
    }
  }
  return 0;
}
