// The names and fields of .NET classes. The profiler tells which class of which assembly a type is.
// Where its fields lie is read from the runtime's own structs, each of which checks itself.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collect/graph/dotnet/managed_heap.h"
#include "collect/integrations/dotnet/loaded_code.h"

namespace memwhy::graph {

struct ManagedClass {
  std::string name;  // "System.Collections.Generic.List<Tensor>". Empty if it is not known.
  std::map<uint64_t, std::string>
      fields;                          // By their offsets in an object, with those of its bases.
  bool is_collection = false;          // One of the framework's.
  bool is_part_of_collection = false;  // A node or a table of one.
  // If it keeps the variables of an async method or an iterator: "Job.Train()".
  std::string method;
  // The pointers in most of the framework's objects lead into the runtime, and from there anywhere.
  bool may_own_blocks = true;
};

struct StaticField {
  Address owner;  // The class's type.
  std::string name;
  bool is_of_framework;
};

class ManagedClasses {
 public:
  ManagedClasses(Memory& memory, ManagedHeap& heap, dotnet::LoadedCode& code)
      : memory_(memory), heap_(heap), code_(code) {}

  const ManagedClass& of_type(Address type);
  const ManagedClass& of(Address object) { return of_type(heap_.type_of(object)); }

  // The address of an object's field.
  std::optional<Address> field_of(Address object, std::string_view name);

  // Those that hold an object, by their addresses. `marker_type` is that of the hook's markers.
  std::map<Address, StaticField> static_fields(Address marker_type);

 private:
  struct Field {
    uint32_t token;
    uint32_t offset;
    bool is_static;
  };
  // In .NET 8 a module has the static fields of all its classes, behind two pointers at these
  // offsets.
  struct StaticsOfModules {
    uint64_t in_module;
    uint64_t in_statics;
  };

  std::vector<Field> fields_declared_by(Address type);
  std::string name_of(Address type, int depth);
  void add_variables_of_method(Address type, ManagedClass& known);
  Address statics_of_class(Address type);
  std::optional<StaticsOfModules> locate_statics_of_modules(Address marker_type);

  Memory& memory_;
  ManagedHeap& heap_;
  dotnet::LoadedCode& code_;
  std::unordered_map<Address, ManagedClass> known_;
};

}  // namespace memwhy::graph
