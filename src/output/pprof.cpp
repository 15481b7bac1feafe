#include "output/pprof.h"

#include <protozero/pbf_writer.hpp>

#include <map>

#include "analyze/breakdown.h"
#include "output/text.h"

namespace memwhy {
namespace {

using protozero::pbf_writer;

// The numbers of profile.proto's fields.
enum ProfileField : uint8_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTimeNanos = 9,
  kComment = 13,
  kDefaultSampleType = 14,
};
constexpr int kId = 1;  // Of a mapping, a location and a function.
enum ValueTypeField : uint8_t { kType = 1, kUnit = 2 };
enum SampleField : uint8_t { kLocationIds = 1, kValues = 2 };
enum MappingField : uint8_t { kHasFunctions = 7, kHasFilenames = 8, kHasLineNumbers = 9 };
enum LocationField : uint8_t { kMappingId = 2, kLine = 4 };
enum LineField : uint8_t { kFunctionId = 1, kLineNumber = 2 };
enum FunctionField : uint8_t { kName = 2, kFilename = 4 };

constexpr std::string_view kMark = "memwhy";

// Stack 0 gets what is in no sampled block, so that the sum is the report's.
void add_peak(const Peak& peak, StackSizes& sizes) {
  sizes[0] += peak.bytes;
  for (const auto& [stack, bytes] : peak.stacks) {
    sizes[stack] += bytes;
    sizes[0] -= bytes;
  }
}

class Profile {
 public:
  explicit Profile(const Evidence& evidence) : evidence_(evidence) {
    text("");
    const int64_t mark = text(std::string(kMark));
    const int64_t command = text(evidence.run.command);
    for (const int64_t comment : {mark, command}) profile_.add_int64(kComment, comment);
    profile_.add_int64(kTimeNanos,
                       std::min<int64_t>(evidence.run.started_unix, 1L << 33) * 1'000'000'000);
    // Or pprof would look for a program in which to find the names.
    pbf_writer mapping(profile_, kMapping);
    mapping.add_uint64(kId, 1);
    for (const int field : {kHasFunctions, kHasFilenames, kHasLineNumbers})
      mapping.add_bool(field, true);
  }

  std::string write(const std::vector<std::pair<std::string, StackSizes>>& types) && {
    std::map<StackId, std::vector<int64_t>> samples;
    for (size_t at = 0; at < types.size(); ++at) {
      const int64_t name = text(types[at].first);
      const int64_t unit = text("bytes");
      if (at == 0) profile_.add_int64(kDefaultSampleType, name);
      pbf_writer type(profile_, kSampleType);
      type.add_int64(kType, name);
      type.add_int64(kUnit, unit);
      for (const auto& [stack, bytes] : types[at].second) {
        if (bytes != 0) samples.try_emplace(stack, types.size()).first->second[at] = bytes;
      }
    }
    for (const auto& [stack, values] : samples) {
      std::vector<uint64_t> locations;
      for (const Frame* frame : evidence_.frames_of(stack)) locations.push_back(location(*frame));
      if (locations.empty()) locations.push_back(location({.function = "(no stack)"}));
      pbf_writer sample(profile_, kSample);
      sample.add_packed_uint64(kLocationIds, locations.begin(), locations.end());
      sample.add_packed_int64(kValues, values.begin(), values.end());
    }
    return std::move(bytes_);
  }

 private:
  // These three write an entry when it is new, so no inner message may be open.
  int64_t text(const std::string& value) {
    const auto [entry, is_new] = strings_.try_emplace(value, strings_.size());
    if (is_new) profile_.add_string(kString, printable(value));
    return entry->second;
  }

  uint64_t function(const Frame& frame) {
    const std::pair key(text(frame.function),
                        text(frame.file.empty() ? frame.library : frame.file));
    const auto [entry, is_new] = functions_.try_emplace(key, functions_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer function(profile_, kFunction);
    function.add_uint64(kId, entry->second);
    function.add_int64(kName, key.first);
    function.add_int64(kFilename, key.second);
    return entry->second;
  }

  uint64_t location(const Frame& frame) {
    const std::pair key(function(frame), frame.line);
    const auto [entry, is_new] = locations_.try_emplace(key, locations_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer location(profile_, kLocation);
    location.add_uint64(kId, entry->second);
    location.add_uint64(kMappingId, 1);
    pbf_writer line(location, kLine);
    line.add_uint64(kFunctionId, key.first);
    line.add_int64(kLineNumber, key.second);
    return entry->second;
  }

  const Evidence& evidence_;
  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::map<std::string, int64_t> strings_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;
  std::map<std::pair<uint64_t, int>, uint64_t> locations_;
};

}  // namespace

std::string pprof_report(const Evidence& evidence, const Diagnosis& diagnosis) {
  std::vector<std::pair<std::string, StackSizes>> types{
      {"inuse_space", {}}, {"growth_space", growth_by_stack(diagnosis)}};
  add_peak(diagnosis.peak, types.front().second);
  std::map<DeviceId, StackSizes> devices;
  for (const DeviceUse& use : diagnosis.devices) add_peak(use.peak, devices[use.member.device]);
  for (const auto& [device, sizes] : devices) types.emplace_back(device_name(device), sizes);
  return Profile(evidence).write(types);
}

bool is_pprof_report(const std::string& start) {
  constexpr size_t kMarkAt = 4;  // After the empty string, and its own field and length.
  return start.find(kMark) == kMarkAt;
}

}  // namespace memwhy
