#include <type_traits>

#include "tests/support/mapping.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

static_assert(std::is_trivially_copyable_v<tensor_view<float, 3>>);
static_assert(std::is_trivially_copyable_v<table_view>);
static_assert(std::is_trivially_copyable_v<fault_record>);
static_assert(!std::is_convertible_v<table_view, mutable_table_view>);

TEST_CASE("an owning table is aligned and zeroed, and a move keeps its views") {
  table first = table::zeros(3, 5, {row_format::int4, scale_placement::separate}).value();
  const table_view rows = first.view();
  const table second = std::move(first);
  CHECK(detail::is_aligned(rows.data, 128));
  CHECK(second.view().data == rows.data);
  CHECK(decoded(rows) == floats(15, 0));
}

TEST_CASE("a large table asks for huge pages") {
  const table huge = table::zeros(1 << 16, 32, {row_format::fp32}).value();
  const table small = table::zeros(1 << 16, 32, {row_format::fp32}, {.huge_pages = false}).value();
  CHECK(detail::is_aligned(huge.view().data, 2 << 20));
  if (takes_huge_page_advice()) {
    CHECK(mapping(huge.view().data).says(" hg"));
    CHECK(mapping(small.view().data).says(" nh"));
  }
}

TEST_CASE("a table lies in the caller's memory as it does in its own") {
  for (const row_layout& layout : any_width_layouts()) {
    const table_options options{.row_alignment = 8};
    std::vector<std::byte> memory(
        static_cast<std::size_t>(table_bytes(5, 4, layout, options).value()));
    const mutable_table_view placed = place_table(memory, 5, 4, layout, options).value();
    require_ok(quantize_into(cpu::executor(), tens(), placed, {.saturate = true}));
    const table owned = quantize(tens(), layout, options, {.saturate = true}).value();
    CHECK(std::equal(memory.begin(), memory.end(), owned.view().data));
    memory.pop_back();
    check_invalid(place_table(memory, 5, 4, layout, options).status(), {"the table needs"});
  }
}

TEST_CASE("an impossible table is an error") {
  check_invalid(table::zeros(1LL << 60, 64, {}).status(), {"address space"});
  check_invalid(table::zeros(1, 1, {}, {.row_alignment = 3}).status(), {"row_alignment is 3"});
  check_error(table::zeros(1LL << 50, 64, {}).status(), errc::out_of_memory,
              {"cannot allocate", "fp32"});
}

TEST_CASE("formats have names") {
  for (const row_layout& layout : all_layouts()) {
    CHECK(parse_row_format(to_string(layout.format)).value() == layout.format);
  }
  check_invalid(parse_row_format("int3").status(), {"'int3'", "fp32, fp16"});
}

}  // namespace
}  // namespace rowpool::test
