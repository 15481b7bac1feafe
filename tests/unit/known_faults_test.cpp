// The table of known faults, and the packages that its rows are about.

#include "analyze/known_faults.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>

#include "analyze/packages.h"
#include "collect/integrations/packages.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

using testing::HasSubstr;

constexpr char kRow[] = R"([[fault]]
name = "tiles"
package = "imaging"
cause = "cache"
mechanism = "It keeps each tile."
source = "https://example.org/1"
)";

KnownFault row_with(const std::string& fields) { return parse_known_faults(kRow + fields).at(0); }

std::string refusal_of(const std::string& fields) {
  try {
    row_with(fields);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

TEST(KnownFaults, EachHasANameOfItsOwn) {
  std::set<std::string> names;
  for (const KnownFault& fault : known_faults())
    EXPECT_TRUE(names.insert(fault.name).second) << fault.name;
}

TEST(KnownFaults, ABadRowIsRefusedWithItsNameAndField) {
  EXPECT_THAT(refusal_of("fixed = '2'\nframe = ['a']"),
              HasSubstr("'tiles' has the unknown field frame"));
  EXPECT_THAT(refusal_of("fixed = '2'\nframes = 'a'"), HasSubstr("frames"));
  EXPECT_THAT(refusal_of("fixed = '2'"), HasSubstr("needs frames or holders"));
  EXPECT_THAT(refusal_of("frames = ['a']"), HasSubstr("needs cures"));
  EXPECT_THAT(refusal_of("frames = ['a'"), HasSubstr("line 7"));
}

TEST(KnownFaults, AFrameIsMatchedByItsFunctionItsPathOrBoth) {
  const KnownFault fault = row_with("fixed = '2'\nframes = ['load_tile', '/imaging/io.py step']");
  EXPECT_TRUE(fault.has(native_frame("imaging::load_tile")));
  EXPECT_TRUE(fault.has(python_frame("/env/site-packages/imaging/io.py", 3)));
  EXPECT_FALSE(fault.has(python_frame("/env/site-packages/imaging/draw.py", 3)));
  EXPECT_FALSE(fault.has({Language::kPython, "save", "/env/site-packages/imaging/io.py"}));
}

TEST(KnownFaults, AHolderAfterAnEqualsSignIsTheWholeName) {
  const KnownFault fault = row_with("fixed = '2'\nholders = ['=Out', '._tiles']");
  EXPECT_TRUE(fault.is_held_by("Out", {}));
  EXPECT_FALSE(fault.is_held_by("Outputs", {}));
  EXPECT_TRUE(fault.is_held_by("reader._tiles", {}));
}

TEST(KnownFaults, OnlyAnAffectedVersionHasTheFault) {
  const KnownFault fault = row_with("frames = ['a']\nsince = '1.9'\nfixed = '1.10.2'");
  const auto has_it = [&](const std::string& version) {
    return fault.is_installed({.packages = {{"", "imaging-cpu", version}}}, {});
  };
  EXPECT_FALSE(has_it("1.8.12"));
  EXPECT_TRUE(has_it("1.9"));
  EXPECT_TRUE(has_it("1.10.1+cpu"));
  EXPECT_FALSE(has_it("1.10.2"));
  EXPECT_FALSE(fault.is_installed({}, {}));
}

TEST(KnownFaults, ASettingThatTheJobHasIsNotAdvised) {
  const KnownFault fault = row_with("frames = ['a']\ncures = ['Set TILES=4.']");
  EXPECT_EQ(fault.advice_for({.settings = "TILES=400"}), "Set TILES=4.");
  EXPECT_EQ(fault.advice_for({.settings = "A=1 TILES=4"}), "The job already has TILES=4.");
}

TEST(Packages, AreNamedAsPipNamesThem) {
  const std::filesystem::path folder = testing::TempDir() + "packages_test/site-packages/";
  std::filesystem::remove_all(folder);
  const auto install = [&](const std::string& metadata, const std::string& record) {
    std::filesystem::create_directories(folder / metadata);
    std::ofstream(folder / metadata / "RECORD") << record;
  };
  install("scikit_learn-1.7.2.dist-info", "sklearn/__init__.py,,\nscikit_learn.libs/omp.so,,\n");
  install("protobuf-6.1.dist-info", "google/protobuf/message.py,,\n");
  install("google_auth-2.0.dist-info", "google/auth/jwt.py,,\n");
  install("ujson-5.3.0.dist-info", "ujson.cpython-311.so,,\n");
  std::filesystem::create_directories(folder / "stuck-1.dist-info");
  ASSERT_EQ(mkfifo((folder / "stuck-1.dist-info/RECORD").c_str(), 0600), 0);

  const Evidence evidence{.packages = list_packages(folder)};
  const auto owner_of = [&](const std::string& file) {
    return text_of(package_of(evidence, native_frame("f", folder / file)).value_or(Package{}));
  };
  EXPECT_EQ(owner_of("sklearn/svm/_liblinear.so"), "scikit-learn 1.7.2");
  EXPECT_EQ(owner_of("scikit_learn.libs/omp.so"), "scikit-learn 1.7.2");
  EXPECT_EQ(owner_of("google/auth/jwt.py"), "google-auth 2.0");
  EXPECT_EQ(owner_of("ujson.cpython-311.so"), "ujson 5.3.0");
  EXPECT_EQ(owner_of("ujson_extras/fast.so"), "ujson_extras");
  EXPECT_EQ(package_of_name(evidence, "google.protobuf.message.Message").value_or(Package{}).name,
            "protobuf");
  std::filesystem::remove_all(folder.parent_path().parent_path());
}

}  // namespace
}  // namespace memwhy
