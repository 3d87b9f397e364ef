#include "server/rows/json_diff.h"

#include <utility>

#include "base/byte_reader.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/json_path.h"

namespace millrace::rows {
namespace {

enum class Operation : uint8_t { kReplace = 0, kInsert = 1, kRemove = 2 };

struct Diff {
  Operation operation;
  std::string_view path;
  JsonValue value;  // Unless it removes.
};

Diff ReadDiff(ByteReader& in) {
  Diff diff{.operation = Operation{in.U8()}, .path = in.PackedBytes()};
  if (diff.operation > Operation::kRemove) {
    Fail(ErrorKind::kCorrupt, "JSON diff operation {} is not known",
         static_cast<int>(diff.operation));
  }
  if (diff.operation != Operation::kRemove) diff.value = JsonValue::OfDocument(in.PackedBytes());
  return diff;
}

[[noreturn]] void FailToFit() {
  Fail(ErrorKind::kCorrupt, "a JSON diff does not fit the document in the before image");
}

// MySQL stores an object's keys by length, then by bytes.
bool IsStoredBefore(std::string_view a, std::string_view b) {
  return std::pair(a.size(), a) < std::pair(b.size(), b);
}

std::string_view FunctionOf(const Diff& diff) {
  if (diff.operation == Operation::kReplace) return "JSON_REPLACE(";
  if (diff.operation == Operation::kRemove) return "JSON_REMOVE(";
  return diff.path.ends_with(']') ? "JSON_ARRAY_INSERT(" : "JSON_INSERT(";
}

void AppendQuoted(std::string_view text, char quote, TextArena& out) {
  out.Append({&quote, 1});
  for (const char& byte : text) {
    if (byte == quote || (byte == '\\' && quote == '\'')) out.Append({&byte, 1});
    out.Append({&byte, 1});
  }
  out.Append({&quote, 1});
}

bool IsPlainName(std::string_view name) {
  return std::ranges::all_of(name, [](uint8_t byte) {
    return byte >= 0x80 || byte == '_' || byte == '$' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
  });
}

}  // namespace

// One document while it is patched. Node 0 is its root; children form a list.
class JsonPatcher::Tree {
 public:
  Tree(JsonPatcher& patcher, std::string_view document, size_t diff_bytes, TextArena& out,
       JsonStyle style)
      : nodes_(patcher.nodes_),
        keys_(patcher.keys_),
        printer_(document.size() + diff_bytes, out, style),
        out_(out) {
    // MySQL reads a value of no bytes as null.
    constexpr std::string_view kNull("\4\0", 2);
    nodes_.assign(1, {.value = JsonValue::OfDocument(document.empty() ? kNull : document)});
  }

  void Apply(const Diff& diff) {
    JsonPathReader path(diff.path, keys_);
    uint32_t node = 0;
    for (int depth = 0; !path.done(); ++depth) {
      const JsonPathLeg leg = path.Next();
      if (path.done() && diff.operation == Operation::kInsert) {
        return Insert(node, Find(node, leg, depth), leg, diff.value);
      }
      if (path.done() && diff.operation == Operation::kRemove) {
        return Remove(node, Find(node, leg, depth));
      }
      // MySQL treats a value that is not an array as an array of one, so [0] is the value itself.
      if (!leg.is_member && !nodes_[node].value.is_array() && leg.index == 0) {
        --depth;
        continue;
      }
      const Place place = Find(node, leg, depth);
      if (!place.found) FailToFit();
      node = Link(node, place);
    }
    if (diff.operation != Operation::kReplace) FailToFit();
    nodes_[node] = {.key = nodes_[node].key, .value = diff.value, .next = nodes_[node].next};
  }

  void Print(uint32_t index, int depth) {
    const Node& node = nodes_[index];
    if (!node.expanded) return printer_.Print(node.value, depth);
    out_.Append(node.value.is_object() ? "{" : "[");
    for (uint32_t child = node.first_child; child != kNone; child = nodes_[child].next) {
      if (child != node.first_child) out_.Append(", ");
      if (node.value.is_object()) {
        printer_.PrintString(nodes_[child].key);
        out_.Append(": ");
      }
      Print(child, depth + 1);
    }
    out_.Append(node.value.is_object() ? "}" : "]");
  }

 private:
  // Where a leg's child is, or would be inserted.
  struct Place {
    uint32_t previous = kNone;
    bool found = false;
  };

  uint32_t& Link(uint32_t parent, Place place) {
    return place.previous == kNone ? nodes_[parent].first_child : nodes_[place.previous].next;
  }

  void Add(uint32_t parent, Place place, std::string_view key, JsonValue value) {
    const auto added = static_cast<uint32_t>(nodes_.size());
    nodes_.push_back({.key = key, .value = value, .next = Link(parent, place)});
    Link(parent, place) = added;
    ++nodes_[parent].child_count;
  }

  void Expand(uint32_t node, int depth) {
    const JsonValue value = nodes_[node].value;
    const JsonContainer container = printer_.Open(value, depth);
    Place end;
    for (uint32_t index = 0; index < container.size(); ++index) {
      const std::string_view key = value.is_object() ? printer_.ReadKey(container, index) : "";
      Add(node, end, key, container.Value(index));
      end.previous = Link(node, end);
    }
    nodes_[node].expanded = true;
  }

  Place Find(uint32_t parent, const JsonPathLeg& leg, int depth) {
    const JsonValue value = nodes_[parent].value;
    if (leg.is_member ? !value.is_object() : !value.is_array()) FailToFit();
    if (!nodes_[parent].expanded) Expand(parent, depth);
    Place place;
    int64_t steps = leg.PlaceIn(nodes_[parent].child_count);
    for (uint32_t child = Link(parent, place); child != kNone; child = nodes_[child].next) {
      if (leg.is_member ? !IsStoredBefore(nodes_[child].key, leg.key) : steps <= 0) {
        place.found = leg.is_member ? nodes_[child].key == leg.key : steps == 0;
        break;
      }
      place.previous = child;
      --steps;
    }
    return place;
  }

  void Insert(uint32_t parent, Place place, const JsonPathLeg& leg, JsonValue value) {
    if (leg.is_member && place.found) FailToFit();
    Add(parent, place, leg.key, value);
  }

  void Remove(uint32_t parent, Place place) {
    if (!place.found) FailToFit();
    uint32_t& link = Link(parent, place);
    link = nodes_[link].next;
    --nodes_[parent].child_count;
  }

  std::vector<Node>& nodes_;
  TextArena& keys_;
  JsonPrinter printer_;
  TextArena& out_;
};

void JsonPatcher::Append(std::string_view document, std::string_view diffs, TextArena& out,
                         JsonStyle style) {
  keys_.Clear();
  Tree tree(*this, document, diffs.size(), out, style);
  size_t count = 0;
  for (ByteReader in(diffs); !in.empty(); ++count) {
    if (count == kMaxJsonDiffs) {
      Fail(ErrorKind::kCorrupt,
           "a JSON value has more than {} diffs; unset binlog_row_value_options for such updates",
           kMaxJsonDiffs);
    }
    tree.Apply(ReadDiff(in));
  }
  tree.Print(0, 0);
  if (nodes_.capacity() * sizeof(Node) > TextArena::kMaxKeptBytes) nodes_ = std::vector<Node>();
}

void AppendJsonExpression(std::string_view column, std::string_view diffs, TextArena& out) {
  // Consecutive diffs that use the same function share a call. Later calls enclose earlier ones, so
  // the functions' names are written from right to left.
  const auto for_each_call = [&](auto visit) {
    std::string_view open;
    for (ByteReader in(diffs); !in.empty();) {
      const std::string_view function = FunctionOf(ReadDiff(in));
      if (function != std::exchange(open, function)) visit(function);
    }
  };
  size_t names_size = 0;
  for_each_call([&](std::string_view function) { names_size += function.size(); });
  char* name = out.Reserve(names_size) + names_size;
  out.Commit(name);
  for_each_call([&](std::string_view function) {
    name -= function.size();
    std::ranges::copy(function, name);
  });

  if (IsPlainName(column)) {
    out.Append(column);
  } else {
    AppendQuoted(column, '`', out);
  }
  JsonPrinter printer(diffs.size(), out);
  std::string_view open;
  for (ByteReader in(diffs); !in.empty();) {
    const Diff diff = ReadDiff(in);
    if (!IsUtf8(diff.path)) Fail(ErrorKind::kCorrupt, "the path of a JSON diff is not UTF-8");
    out.Append(open.empty() || open == FunctionOf(diff) ? ", " : "), ");
    open = FunctionOf(diff);
    AppendQuoted(diff.path, '\'', out);
    if (diff.operation != Operation::kRemove) {
      out.Append(", ");
      printer.Print(diff.value, 0);
    }
  }
  if (!open.empty()) out.Append(")");
}

}  // namespace millrace::rows
