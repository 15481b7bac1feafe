// This is apart from the rest of known_faults.h because the TOML library is slow to compile.
#define TOML_ENABLE_FORMATTERS 0
#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "analyze/known_faults.h"

namespace memwhy {
namespace {

// It takes each field out of the row, so that a misspelt one is left over.
class Row {
 public:
  explicit Row(toml::table fields)
      : fields_(std::move(fields)), name_(take("name", std::string())) {}

  KnownFault read() && {
    KnownFault fault{.name = name_,
                     .package = text("package"),
                     .since = text("since"),
                     .fixed = text("fixed"),
                     .frames = texts("frames"),
                     .callers = texts("callers"),
                     .without = texts("without"),
                     .holders = texts("holders"),
                     .buffers = texts("buffers"),
                     .share = take("share", 0.5),
                     .kind = kind(),
                     .warm_up = take("warm_up_mib", Bytes{0}) * kMiB,
                     .cause = cause(),
                     .title = text("title"),
                     .mechanism = text("mechanism"),
                     .cures = texts("cures"),
                     .source = text("source")};
    if (!fields_.empty())
      fail(fmt::format("has the unknown field {}", fields_.begin()->first.str()));
    if (name_.empty() || fault.package.empty() || fault.mechanism.empty() || fault.source.empty())
      fail("needs a name, a package, a mechanism and a source");
    if (fault.cures.empty() && fault.fixed.empty()) fail("needs cures, or the fixed version");
    if (fault.frames.empty() && fault.holders.empty()) fail("needs frames or holders to match");
    return fault;
  }

 private:
  [[noreturn]] void fail(std::string_view reason) const {
    throw std::invalid_argument(fmt::format("the known fault '{}' {}", name_, reason));
  }

  template <typename Value>
  Value take(std::string_view key, const Value& otherwise) {
    const std::optional<Value> value = fields_[key].value<Value>();
    if (value) fields_.erase(key);
    return value.value_or(otherwise);
  }

  std::string text(std::string_view key) { return take(key, std::string()); }

  std::vector<std::string> texts(std::string_view key) {
    std::vector<std::string> all;
    const toml::array* array = fields_[key].as_array();
    if (array == nullptr || !array->is_homogeneous<std::string>()) return all;
    for (const toml::node& item : *array) all.push_back(item.value_or(std::string()));
    fields_.erase(key);
    return all;
  }

  KnownFault::Kind kind() {
    const std::string name = text("kind");
    if (name == "pool") return KnownFault::Kind::kPool;
    if (name == "bounded") return KnownFault::Kind::kBounded;
    if (name == "references") return KnownFault::Kind::kReferences;
    if (!name.empty()) fail("has a kind other than pool, bounded and references");
    return KnownFault::Kind::kOther;
  }

  Cause cause() {
    constexpr std::array kCauses{cause::kAutogradGraph, cause::kAwaitingGc,  cause::kCache,
                                 cause::kHeld,          cause::kNativeLeak,  cause::kUnknown,
                                 cause::kRetention,     cause::kViewPinsBase};
    const auto* found = std::ranges::find(kCauses, text("cause"), &Cause::name);
    if (found == kCauses.end()) fail("has no cause that a row can have");
    return *found;
  }

  toml::table fields_;
  std::string name_;
};

}  // namespace

std::vector<KnownFault> parse_known_faults(std::string_view toml) {
  std::vector<KnownFault> faults;
  try {
    const toml::table table = toml::parse(toml);
    const toml::array* rows = table["fault"].as_array();
    if (rows == nullptr || !rows->is_array_of_tables() || table.size() != 1)
      throw std::invalid_argument("each known fault must be a [[fault]]");
    for (const toml::node& row : *rows) faults.push_back(Row(*row.as_table()).read());
  } catch (const toml::parse_error& error) {
    throw std::invalid_argument(fmt::format("line {} of the known faults: {}",
                                            error.source().begin.line, error.description()));
  }
  return faults;
}

}  // namespace memwhy
