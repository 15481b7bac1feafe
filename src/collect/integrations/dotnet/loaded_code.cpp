#include "collect/integrations/dotnet/loaded_code.h"

#include <algorithm>
#include <utility>

#include "collect/proc.h"

namespace memwhy::dotnet {
namespace {

using protocol::CodeRange;
using protocol::Loaded;

template <typename Items>
Items items_in(std::string_view bytes) {
  Items items;
  for (Cursor cursor{bytes}; !cursor.rest.empty();)
    items.push_back(cursor.take<typename Items::value_type>());
  return items;
}

std::filesystem::path path_in(std::string_view bytes) {
  try {
    return items_in<std::u16string>(bytes);
  } catch (const std::filesystem::filesystem_error&) {
    return {};
  }
}

}  // namespace

void LoadedCode::read_new_entries() {
  while (words_read_ < protocol::kLoadedWords) {
    const uint64_t size = list_.words[words_read_];
    if (size < sizeof(Loaded) || size / 8 + 2 > protocol::kLoadedWords - words_read_) return;
    Cursor entry{{reinterpret_cast<const char*>(&list_.words[words_read_ + 1]), size}};
    const auto head = entry.take<Loaded>();
    add(head, entry.rest);
    words_read_ += 1 + (size + 7) / 8;
  }
}

// An id is used again once its module has been unloaded, so the latest entry counts.
void LoadedCode::add(const Loaded& entry, std::string_view details) {
  switch (entry.kind) {
    case Loaded::Kind::kModule: modules_[entry.id] = {path_in(details)}; break;
    case Loaded::Kind::kClass:
      classes_[entry.id] = {entry.module, entry.token, items_in<std::vector<uint64_t>>(details)};
      break;
    case Loaded::Kind::kCode:
      code_[entry.id] = {entry.module, entry.token, items_in<std::vector<CodeRange>>(details)};
  }
}

const std::unordered_map<uint64_t, LoadedCode::Class>& LoadedCode::classes() {
  read_new_entries();
  return classes_;
}

Assembly& LoadedCode::assembly_of(uint64_t module) {
  auto& [path, assembly] = modules_[module];
  if (!assembly) assembly = std::make_unique<Assembly>(proc::path(pid_, "root" + path.string()));
  return *assembly;
}

bool LoadedCode::is_of_framework(uint64_t module) const {
  const auto found = modules_.find(module);
  return found != modules_.end() && found->second.path.filename().string().starts_with("System.");
}

// The runtime's ranges begin only where IL has nothing on its stack. A release build leaves a
// variable there if the next statement uses it first, so one range can hold several statements:
//
//     var scores = model.call(batch);
//     var best = scores.argmax();
std::optional<Statement> LoadedCode::statement_at(uint64_t begin, uint64_t address,
                                                  std::string_view callee) {
  read_new_entries();
  const auto code = code_.find(begin);
  if (code == code_.end()) return std::nullopt;
  const auto& [module, token, ranges] = code->second;
  // Optimised code has stretches with no IL of their own, which belong to what precedes them.
  const CodeRange* own = nullptr;
  for (const CodeRange& range : ranges) {
    if (range.intermediate >= 0 && range.begin <= address - begin &&
        (own == nullptr || range.begin >= own->begin))
      own = &range;
  }
  uint32_t offset = own != nullptr ? own->intermediate : 0;
  uint32_t end = UINT32_MAX;
  for (const CodeRange& range : ranges) {
    if (std::cmp_greater(range.intermediate, offset))
      end = std::min<uint32_t>(end, range.intermediate);
  }
  Assembly& assembly = assembly_of(module);
  const std::vector<Statement> statements = assembly.statements_of(token);
  if (statements.empty()) return std::nullopt;
  offset = assembly.find_call(token, callee, offset, end).value_or(offset);
  const auto after = std::ranges::upper_bound(statements, offset, {}, &Statement::begin);
  return after == statements.begin() ? statements.front() : after[-1];
}

}  // namespace memwhy::dotnet
