// Reaching the fields of a plain struct, by structured bindings.
#pragma once

#include <type_traits>

namespace cubist::lang {

template <class>
inline constexpr bool never = false;

// clang-format off
#define CUBIST_LIST_1(item) item(1)
#define CUBIST_LIST_2(item) CUBIST_LIST_1(item), item(2)
#define CUBIST_LIST_3(item) CUBIST_LIST_2(item), item(3)
#define CUBIST_LIST_4(item) CUBIST_LIST_3(item), item(4)
#define CUBIST_LIST_5(item) CUBIST_LIST_4(item), item(5)
#define CUBIST_LIST_6(item) CUBIST_LIST_5(item), item(6)
#define CUBIST_LIST_7(item) CUBIST_LIST_6(item), item(7)
#define CUBIST_LIST_8(item) CUBIST_LIST_7(item), item(8)
#define CUBIST_LIST_9(item) CUBIST_LIST_8(item), item(9)
#define CUBIST_LIST_10(item) CUBIST_LIST_9(item), item(10)
#define CUBIST_LIST_11(item) CUBIST_LIST_10(item), item(11)
#define CUBIST_LIST_12(item) CUBIST_LIST_11(item), item(12)
#define CUBIST_LIST_13(item) CUBIST_LIST_12(item), item(13)
#define CUBIST_LIST_14(item) CUBIST_LIST_13(item), item(14)
#define CUBIST_LIST_15(item) CUBIST_LIST_14(item), item(15)
#define CUBIST_LIST_16(item) CUBIST_LIST_15(item), item(16)
#define CUBIST_LIST_17(item) CUBIST_LIST_16(item), item(17)
#define CUBIST_LIST_18(item) CUBIST_LIST_17(item), item(18)
#define CUBIST_LIST_19(item) CUBIST_LIST_18(item), item(19)
#define CUBIST_LIST_20(item) CUBIST_LIST_19(item), item(20)
#define CUBIST_LIST_21(item) CUBIST_LIST_20(item), item(21)
#define CUBIST_LIST_22(item) CUBIST_LIST_21(item), item(22)
#define CUBIST_LIST_23(item) CUBIST_LIST_22(item), item(23)
#define CUBIST_LIST_24(item) CUBIST_LIST_23(item), item(24)
#define CUBIST_LIST_25(item) CUBIST_LIST_24(item), item(25)
#define CUBIST_LIST_26(item) CUBIST_LIST_25(item), item(26)
#define CUBIST_LIST_27(item) CUBIST_LIST_26(item), item(27)
#define CUBIST_LIST_28(item) CUBIST_LIST_27(item), item(28)
#define CUBIST_LIST_29(item) CUBIST_LIST_28(item), item(29)
#define CUBIST_LIST_30(item) CUBIST_LIST_29(item), item(30)
#define CUBIST_LIST_31(item) CUBIST_LIST_30(item), item(31)
#define CUBIST_LIST_32(item) CUBIST_LIST_31(item), item(32)
#define CUBIST_LIST_33(item) CUBIST_LIST_32(item), item(33)
#define CUBIST_BRACES(n) {}
#define CUBIST_FIELD(n) field##n
// Empty braces initialise exactly one field, even an array, so the most that a struct accepts is its field count.
#define CUBIST_CASE(n, next)                                            \
  if constexpr (!requires { T{CUBIST_LIST_##next(CUBIST_BRACES)}; }) {  \
    const auto& [CUBIST_LIST_##n(CUBIST_FIELD)] = aggregate;            \
    return use(CUBIST_LIST_##n(CUBIST_FIELD));                          \
  } else

/// `use(fields...)` for a struct with 1 to 32 fields, each of which can be default-constructed, and no base class.
template <class T, class Use>
auto with_fields(const T& aggregate, Use use) {
  CUBIST_CASE(1, 2) CUBIST_CASE(2, 3) CUBIST_CASE(3, 4) CUBIST_CASE(4, 5)
  CUBIST_CASE(5, 6) CUBIST_CASE(6, 7) CUBIST_CASE(7, 8) CUBIST_CASE(8, 9)
  CUBIST_CASE(9, 10) CUBIST_CASE(10, 11) CUBIST_CASE(11, 12) CUBIST_CASE(12, 13)
  CUBIST_CASE(13, 14) CUBIST_CASE(14, 15) CUBIST_CASE(15, 16) CUBIST_CASE(16, 17)
  CUBIST_CASE(17, 18) CUBIST_CASE(18, 19) CUBIST_CASE(19, 20) CUBIST_CASE(20, 21)
  CUBIST_CASE(21, 22) CUBIST_CASE(22, 23) CUBIST_CASE(23, 24) CUBIST_CASE(24, 25)
  CUBIST_CASE(25, 26) CUBIST_CASE(26, 27) CUBIST_CASE(27, 28) CUBIST_CASE(28, 29)
  CUBIST_CASE(29, 30) CUBIST_CASE(30, 31) CUBIST_CASE(31, 32) CUBIST_CASE(32, 33)
  static_assert(never<T>, "a struct that a kernel takes has at most 32 fields: nest another struct in it");
}
// clang-format on

#undef CUBIST_CASE
#undef CUBIST_FIELD
#undef CUBIST_BRACES
#undef CUBIST_LIST_1
#undef CUBIST_LIST_2
#undef CUBIST_LIST_3
#undef CUBIST_LIST_4
#undef CUBIST_LIST_5
#undef CUBIST_LIST_6
#undef CUBIST_LIST_7
#undef CUBIST_LIST_8
#undef CUBIST_LIST_9
#undef CUBIST_LIST_10
#undef CUBIST_LIST_11
#undef CUBIST_LIST_12
#undef CUBIST_LIST_13
#undef CUBIST_LIST_14
#undef CUBIST_LIST_15
#undef CUBIST_LIST_16
#undef CUBIST_LIST_17
#undef CUBIST_LIST_18
#undef CUBIST_LIST_19
#undef CUBIST_LIST_20
#undef CUBIST_LIST_21
#undef CUBIST_LIST_22
#undef CUBIST_LIST_23
#undef CUBIST_LIST_24
#undef CUBIST_LIST_25
#undef CUBIST_LIST_26
#undef CUBIST_LIST_27
#undef CUBIST_LIST_28
#undef CUBIST_LIST_29
#undef CUBIST_LIST_30
#undef CUBIST_LIST_31
#undef CUBIST_LIST_32
#undef CUBIST_LIST_33

}  // namespace cubist::lang
