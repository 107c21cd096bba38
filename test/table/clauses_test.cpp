// Reading the compiler's arrays.
#include "runtime/clauses/clauses.h"

#include <gtest/gtest.h>

#include "test/table/stage.h"

namespace baton::test {
namespace {

namespace map = abi::map;
using Role = MapItem::Role;

std::uintptr_t at(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

Result<Clauses> read(ConstructKind kind, const std::vector<Clause>& written,
                     const abi::Mapper* mappers = nullptr, bool always_attaches = false) {
  std::vector<void*> bases, begins;
  std::vector<std::int64_t> sizes;
  std::vector<std::uint64_t> types;
  for (const Clause& clause : written) {
    bases.push_back(clause.base);
    begins.push_back(clause.begin);
    sizes.push_back(static_cast<std::int64_t>(clause.size));
    types.push_back(clause.type);
  }
  Clauses clauses;
  BATON_TRY(read_clauses(
      kind,
      {written.size(), bases.data(), begins.data(), sizes.data(), types.data(), nullptr, mappers},
      always_attaches, clauses));
  return clauses;
}

struct List {
  int length;
  int* items;
};

int numbers[8];
List list = {8, numbers};

TEST(Clauses, ARegionsArgumentsKeepTheirOrder) {
  void* const value = reinterpret_cast<void*>(42);
  Clauses clauses =
      read(ConstructKind::region,
           {{numbers, &numbers[2], 8, map::to | map::kernel_argument},
            {value, value, 4, map::literal | map::kernel_argument},
            {numbers, &numbers[6], 4, map::from},
            {&list, &list, sizeof list, map::is_private | map::to | map::kernel_argument},
            {numbers, numbers, 0, map::kernel_argument}})
          .value();
  ASSERT_EQ(clauses.arguments().size(), 4);
  EXPECT_EQ(clauses.arguments()[1], 42);
  ASSERT_EQ(clauses.items.size(), 3);
  EXPECT_EQ(clauses.items[0].result, 0);
  EXPECT_EQ(clauses.items[0].begin - clauses.items[0].base, 8);
  EXPECT_EQ(clauses.items[1].result, no_index);
  EXPECT_EQ(clauses.items[2].result, 3);
  EXPECT_EQ(clauses.items[2].role, Role::lookup);
  ASSERT_EQ(clauses.privates.size(), 1);
  EXPECT_TRUE(clauses.privates[0].argument == 2 && clauses.privates[0].value);
}

TEST(Clauses, AMembersPointeeIsLinkedOnlyWhenMapping) {
  const std::vector<Clause> written = {
      {&list, &list, sizeof list, 0},
      {&list.items, &numbers[1], 4,
       map::to | map::pointer_and_object | std::uint64_t{1} << map::member_of_shift}};
  const Clauses entering = read(ConstructKind::enter_data, written).value();
  ASSERT_EQ(entering.links.size(), 1);
  EXPECT_EQ(entering.links[0].slot, at(&list.items));
  EXPECT_EQ(entering.links[0].host_value, at(numbers));
  ASSERT_EQ(entering.items.size(), 2);
  EXPECT_EQ(entering.items[1].base, at(numbers));
  EXPECT_TRUE(read(ConstructKind::exit_data, written).value().links.empty());
}

TEST(Clauses, ADataConstructMapsTheBasePointerThatNoClauseNames) {
  const Clauses clauses = read(ConstructKind::enter_data,
                               {{&list.items, numbers, 4, map::to | map::pointer_and_object}})
                              .value();
  ASSERT_EQ(clauses.items.size(), 2);
  EXPECT_EQ(clauses.items[0].role, Role::implied_pointer);
  EXPECT_EQ(clauses.items[0].begin, at(&list.items));
}

TEST(Clauses, ASettingMakesEveryAttachmentAlways) {
  const std::vector<Clause> written = {{&list.items, numbers, 8, map::attach}};
  for (const bool is_set : {false, true}) {
    const Clauses clauses = read(ConstructKind::enter_data, written, nullptr, is_set).value();
    ASSERT_EQ(clauses.links.size(), 1);
    EXPECT_EQ(clauses.links[0].kind,
              is_set ? PointerLink::Kind::attach_always : PointerLink::Kind::attach);
  }
}

TEST(Clauses, AMappersComponentsInheritItsModifiers) {
  const abi::Mapper mapper = [](void* handle, void* base, void* begin, std::int64_t size,
                                std::uint64_t /*type*/, const char* name) {
    push_mapper_component(handle, base, begin, size, map::to, name);
    push_mapper_component(handle, numbers, numbers, sizeof numbers, map::to, name);
  };
  const Clauses clauses =
      read(ConstructKind::enter_data, {{&list, &list, sizeof list, map::to | map::always}}, &mapper)
          .value();
  ASSERT_EQ(clauses.items.size(), 3);
  EXPECT_TRUE(clauses.items[1].begin == at(numbers) && clauses.items[1].has(map::always));
  EXPECT_EQ(clauses.items[2].role, Role::lookup);
}

TEST(Clauses, AStridedSectionBecomesItsRuns) {
  abi::Dimension dimensions[] = {{1, 3, 2 * sizeof(int)}, {0, 1, sizeof(int)}};
  const std::vector<Clause> written = {{numbers, dimensions, 2, map::to | map::non_contiguous}};
  const Clauses clauses = read(ConstructKind::update, written).value();
  ASSERT_EQ(clauses.items.size(), 3);
  for (std::size_t i = 0; i < 3; ++i)
    EXPECT_TRUE(clauses.items[i].begin == at(&numbers[1 + 2 * i]) && clauses.items[i].size == 4);
  EXPECT_FALSE(read(ConstructKind::region, written));
}

TEST(Clauses, AStridedSectionsRunsGoThroughItsMapper) {
  const abi::Mapper mapper = [](void* handle, void* /*base*/, void* begin, std::int64_t size,
                                std::uint64_t type, const char* name) {
    int* next = static_cast<int*>(begin) + 1;
    push_mapper_component(handle, next, next, size, type, name);
  };
  abi::Dimension dimensions[] = {{1, 3, 2 * sizeof(int)}, {0, 1, sizeof(int)}};
  const Clauses clauses = read(ConstructKind::update,
                               {{numbers, dimensions, 2, map::to | map::non_contiguous}}, &mapper)
                              .value();
  std::vector<std::uintptr_t> copied;
  for (const MapItem& item : clauses.items)
    if (item.role == Role::map && item.has(map::to)) copied.push_back(item.begin);
  EXPECT_EQ(copied, (std::vector{at(&numbers[2]), at(&numbers[4]), at(&numbers[6])}));
}

// No image says which clang made these arrays.
TEST(Clauses, MembersThatAnOldClangMisplacedAreRefused) {
  constexpr std::uint64_t strided = map::to | map::non_contiguous;
  constexpr std::uint64_t member = map::to | std::uint64_t{1} << map::member_of_shift;
  abi::Dimension dimensions[] = {{1, 3, 2 * sizeof(int)}, {0, 1, sizeof(int)}};
  abi::Dimension leftovers[] = {{0, SIZE_MAX, 8}, {0, 0, 8}, {0, 1, 8}};
  const Clause parent = {&list, &list, sizeof list, 0};
  const Clause section = {numbers, dimensions, 2, strided};
  EXPECT_TRUE(read(ConstructKind::update, {parent, {&list, &list.items, 8, member}, section}));
  EXPECT_FALSE(read(ConstructKind::update, {parent, {&list, leftovers, 8, member}, section}));
  EXPECT_FALSE(read(ConstructKind::update, {parent, {&list, leftovers, 0, member | strided}}));
}

TEST(Clauses, ImpossibleItemsAreNamed) {
  const auto error_of = [](std::int64_t size, std::uint64_t type) {
    const auto clauses =
        read(ConstructKind::region, {{numbers, numbers, static_cast<std::size_t>(size), type}});
    return clauses ? "" : clauses.error().message;
  };
  EXPECT_NE(error_of(-4, map::to).find("-4 bytes"), std::string::npos);
  EXPECT_NE(error_of(4, 0x100000).find("0x100000"), std::string::npos);
}

}  // namespace
}  // namespace baton::test
