// Small kernels that are compiled twice: traced, and on plain numbers. Each has `Slice<int> a` and `I32 n`.
// RIGHT ones must mean what they do in C++. REFUSED ones must fail with a message that has the given text.
// clang-format off
// NOLINTBEGIN(bugprone-*, performance-*, readability-*): these are the awkward ways in which people write

struct Pair { I32 x, y; };

// Native jumps
RIGHT(continue_after_work) { for (auto i : range(n)) { if_ (a[i] > 2) { a[i] = 0; continue; } a[i] += 10; } }
RIGHT(continue_alone) { for (auto i : range(n)) { if_ (a[i] > 2) continue; a[i] += 10; } }
RIGHT(continue_from_nested_arms) { for (auto i : range(n)) { if_ (a[i] > 0) { if_ (a[i] > 3) { a[i] = 0; continue; } a[i] += 1; } a[i] += 10; } }
RIGHT(continue_from_else) { for (auto i : range(n)) { if_ (a[i] > 2) a[i] = 0; else continue; a[i] += 10; } }
RIGHT(continue_in_while) { I32 i = 0; while_ (i < n) { i += 1; if_ (a[i] > 2) { a[i] = 0; continue; } a[i] += 10; } }
RIGHT(continue_on_a_host_condition) { for (int k = 0; k < 4; ++k) { if_ (k == 2) continue; a[k] = 9; } }
RIGHT(continue_in_a_host_loop_inside_an_arm) { if_ (n > 2) { for (int k = 0; k < 4; ++k) { if (k % 2) continue; a[k] = 9; } } }
RIGHT(continue_or_break) { for (auto i : range(n)) { a[i] += 1; if_ (a[i] < 5) continue; break; } a[7] += 1; }
RIGHT(break_after_work) { I32 s = 0; for (auto i : range(n)) { if_ (a[i] > 3) { s += 100; break; } s += a[i]; } a[0] = s; }
RIGHT(break_at_the_end) { I32 s = 0; for (auto i : range(n)) { s += a[i]; if_ (s > 5) break; } a[0] = s; }
RIGHT(break_from_else) { I32 s = 0; for (auto i : range(n)) { if_ (a[i] < 4) s += 1; else break; s += a[i]; } a[0] = s; }
RIGHT(break_always) { for (auto i : range(n)) { a[i] = 20; break; } a[1] += 1; }
RIGHT(break_from_an_inner_loop) { for (auto i : range(n)) { for (auto j : range(i)) { if_ (a[j] > 3) break; a[j] += 1; } a[i] += 2; } }
RIGHT(break_from_an_inner_loop_that_is_last) { for (auto i : range(n)) for (auto j : range(i)) { if_ (a[j] > 3) break; a[j] += 1; } }
RIGHT(break_from_a_loop_that_ends_an_arm) { if_ (n > 1) for (auto i : range(n)) { if_ (a[i] > 3) break; a[i] += 1; } a[7] += 1; }
RIGHT(break_from_an_endless_loop) { I32 i = 0; while_ (true) { if_ (i >= n) break; a[i++] += 1; } a[7] = i; }
RIGHT(break_from_an_unrolled_range) { I32 s = 0; for (auto k : range(4).unroll()) { if_ (a[k] > 3) break; s += a[k]; } a[0] = s; }
RIGHT(break_from_a_host_loop_that_is_last) { for (int k = 0; k < 4; ++k) { if_ (a[k] > 3) break; a[k] += 1; } }
RIGHT(break_by_a_flag) { I32 s = 0; Bool go = true; for (int k = 0; k < 4; ++k) { go = go && !(a[k] > 3); if_ (go) s += a[k]; } a[0] = s; }
RIGHT(return_as_a_guard) { if_ (n > 4) return; a[n] = 1; if_ (a[0] > 2) { a[1] = 7; return; } a[2] = 8; }
RIGHT(return_from_else) { if_ (n > 4) a[0] += 1; else return; a[1] += 1; if_ (a[2] > 2) {} else return; a[3] += 1; }
RIGHT(return_from_both_inner_arms) { if_ (n > 2) { if_ (a[0] > 2) a[1] = 9; return; } a[2] = 9; }
RIGHT(return_from_loops) { for (auto i : range(n)) for (auto j : range(i)) if_ (a[i] == a[j]) { a[0] = i; return; } a[0] = 99; }
RIGHT(return_always_from_a_loop) { for (auto i : range(n)) { a[i] = 20; return; } a[1] = 30; }
RIGHT(exit_from_a_helper) { const auto check = [&] { if_ (n > 2) exit_unit(); a[1] = 5; }; check(); a[0] = 9; }
REFUSED(continue_in_a_host_loop, "range(n).unroll()") { for (int k = 0; k < 4; ++k) { if_ (a[k] > 2) { a[k] = 0; continue; } a[k] += 10; } }
REFUSED(break_in_a_host_loop, "range(n).unroll()") { I32 s = 0; for (int k = 0; k < 4; ++k) { if_ (a[k] > 3) break; s += a[k]; } a[0] = s; }
REFUSED(break_in_a_host_loop_in_a_range, "range(n).unroll()") { for (auto i : range(n)) { for (int k = 0; k < 3; ++k) { if_ (a[k] > 3) break; a[k] += 1; } a[i] += 1; } }
REFUSED(break_in_identical_host_loops, "range(n).unroll()") { for (int j = 0; j < 2; ++j) for (int k = 0; k < 2; ++k) { if_ (a[0]++ == n) break; } }
REFUSED(return_of_a_value_from_a_helper, "use returning") { const auto f = [](I32 x) -> I32 { if_ (x > 2) return 1; return x; }; a[0] = f(n); }
REFUSED(return_from_a_void_helper, "use returning") { const auto f = [&] { if_ (n > 2) return; a[1] = 5; }; f(); a[0] = 9; }
REFUSED(return_from_else_in_a_helper_called_twice, "use returning") { const auto f = [&] { if_ (a[0]++ > 2) {} else return; if_ (a[0]++ > 2) {} }; f(); f(); }
REFUSED(goto_past_work, "A jump under if_") { if_ (n > 2) { a[2] = 1; goto out; } a[1] = 5; out: a[0] = 9; }
REFUSED(goto_past_a_return, "leaves no device loop") { if_ (n > 2) { for (auto i : range(n)) { if_ (a[i] > 3) goto out; } return; } out: a[0] = 9; }
REFUSED(break_from_a_host_switch, "A jump under if_") { switch (1) { case 1: if_ (n > 2) break; a[1] = 5; } a[0] = 9; }

// returning, switch_ and call
RIGHT(returning_by_ret) { a[0] = returning<I32>([&](auto ret) { for (auto i : range(n)) if_ (a[i] > 3) ret(i); return -1; }); a[1] = 7; }
RIGHT(returning_natively) { a[0] = returning<I32>([&]() -> I32 { for (auto i : range(n)) if_ (a[i] > 3) return i; if_ (n > 3) return 50; else return 60; }); a[1] = 7; }
RIGHT(returning_nothing) { returning([&] { if_ (n > 2) return; a[1] = 5; }); a[0] = 7; }
RIGHT(returning_a_struct) { const Pair p = returning<Pair>([&]() -> Pair { if_ (n > 2) return {n, 1}; return {2, a[3]}; }); a[0] = p.x * 10 + p.y; }
RIGHT(returning_a_variable) { I32 x = n; const I32 y = returning<I32>([&] { if_ (n > 2) return x; x += 5; return x; }); x += 1; a[0] = x; a[1] = y; }
RIGHT(returning_from_an_inner_one) { a[0] = returning<I32>([&](auto outer) { a[1] = returning<I32>([&]() -> I32 { if_ (n > 4) outer(40); return 3; }); return 2; }); }
RIGHT(switch_with_a_default) { switch_(n, {1, 2, 5}, [&](int k) { a[k] = 10 * k; }, [&] { a[0] = 70; }); a[7] += 1; }
RIGHT(switch_with_returns_in_a_loop) { for (auto i : range(n)) switch_(a[i] - 1, {-1, 3}, [&](int k) { if_ (i > 2) return; a[i] = k + 20; }); }
inline I32 first_above(Slice<int> a, I32 limit, int fallback) { for (auto i : range(8)) if_ (a[i] > limit) return i; return fallback; }
inline void add_twice(I32& x, I32& y) { x += 1; y += x; }
inline Pair flip(Pair p, const I32& unless) { if_ (unless > 3) return p; return {p.y, p.x}; }
inline void bump(Pair& p) { call<add_twice>(p.x, p.y); if_ (p.x > 4) return; p.y *= 2; }
inline void stop_at(I32 x) { if_ (x == 3) exit_unit(); }
RIGHT(call_with_a_slice_and_comptime_state) { const I32 x = call<first_above>(a, n, -1); const I32 y = call<first_above>(a, x, -2); a[0] = x; a[1] = y; }
RIGHT(call_with_variables_by_reference) { I32 x = n, y = 3; for (auto i : range(n)) if_ (a[i] > 2) call<add_twice>(x, y); a[0] = x; a[1] = y; }
RIGHT(call_with_elements_that_may_be_the_same) { call<add_twice>(a[n], a[2]); }
RIGHT(call_with_structs) { Pair p = call<flip>({n, a[1]}, a[2]); call<bump>(p); call<bump>(reinterpret<Pair>(a)[n / 2]); a[0] += p.x * 100 + p.y; }
RIGHT(call_that_ends_the_unit) { call<stop_at>(n); a[0] = 30; }
REFUSED(call_with_one_variable_twice, "by reference twice") { I32 x = n; call<add_twice>(x, x); a[0] = x; }

// Host state under device control
REFUSED(host_int_changed_in_an_arm, "such as U32") { int c = 0; if_ (n > 2) { a[1] = 1; c++; } a[0] = c; }
REFUSED(host_flag_set_in_an_empty_arm, "such as U32") { bool f = false; if_ (n > 2) f = true; a[0] = f; }
REFUSED(host_float_summed_in_a_range, "such as U32") { float sum = 0; for (auto i : range(n)) { a[i] = 1; sum += 1.5F; } a[0] = int(sum); }
REFUSED(host_int_counted_in_a_while, "such as U32") { int c = 0; I32 i = 0; while_ (i < n) { a[i] = c++; i += 1; } }
REFUSED(host_flag_set_in_a_range, "such as U32") { bool any = false; for (auto i : range(n)) { a[i] = 1; any = true; } a[7] = any; }
REFUSED(host_flag_set_before_a_break, "such as U32") { bool found = false; for (auto i : range(n)) if_ (a[i] > 3) { found = true; break; } if (found) a[0] = 9; }
REFUSED(host_ping_pong, "such as U32") { int side = 0; for (auto i : range(n)) { a[side] += i; side ^= 1; } }
REFUSED(host_first_trip_flag, "such as U32") { bool first = true; for (auto i : range(n)) { if (first) a[i] = 0; else a[i] += 1; first = false; } }
REFUSED(host_int_changed_in_a_nested_arm, "such as U32") { if_ (n > 1) { int c = 0; if_ (n > 3) { a[1] = 0; c++; } a[0] = c; } }
REFUSED(host_changes_that_cancel, "such as U32") { int c = 0; if_ (n > 1) { a[1] = 0; c++; } if_ (n > 4) { a[2] = 0; c--; } a[0] = c; }
REFUSED(host_flag_that_fakes_a_jump, "such as U32") { bool skip = false; if_ (n > 3) { a[2] = 0; skip = true; } if_ (a[1] > 2) a[1] = 0; if (!skip) a[0] = 77; }
REFUSED(host_flag_that_fakes_going_on, "such as U32") { bool go = false; if_ (n > 3) go = true; if_ (a[0] > 2) { if_ (a[1] > 2) a[1] = 0; if (go) a[2] = 77; } }
REFUSED(host_pointer_changed_in_an_arm, "such as U32") { I32 x = 0, y = 0; I32* p = std::addressof(x); if_ (n > 2) p = std::addressof(y); *p = 5; a[0] = x; a[1] = y; }
REFUSED(host_count_that_shows_every_fourth_trip, "such as U32") { int c = 0; for (auto i : range(n)) { a[i] = 1; if (++c % 4 == 0) a[i] = 2; } }
REFUSED(host_count_that_shows_every_sixteenth_trip, "such as U32") { int c = 0; for (auto i : range(n * 4)) { if (++c % 16 == 0) a[0] = i; } }
REFUSED(host_vectors_moved_in_an_arm, "such as U32") { std::vector<I32> v{1, 2}, w{3, 4}; if_ (n > 2) v = std::move(w); a[0] = v[0]; }
REFUSED(host_vectors_swapped_in_a_loop, "such as U32") { std::vector<I32> v{1, 2}, w{3, 4}; for (auto i : range(n)) { w[0] = v[0] + i; std::swap(v, w); } a[0] = v[0]; }
REFUSED(host_vector_grown_in_an_arm, "such as U32") { std::vector<I32> v; if_ (n > 2) v.push_back(n); a[0] = int(v.size()); }
REFUSED(host_vector_shrunk_in_an_arm, "such as U32") { std::vector<I32> v{1, 2, 3}; if_ (n > 2) v.erase(v.begin()); a[0] = v.back(); }
REFUSED(host_cache_filled_in_a_loop, "from one run") { std::optional<I32> c; for (auto i : range(n)) { if (!c) c = n * 2; a[i] = *c; } }
REFUSED(host_static_counter, "from one run") { static int c = 0; a[0] = c++ + 0 * n; }
RIGHT(host_int_changed_and_used_in_one_arm) { int c = 1; if_ (n > 2) { c = 2; a[0] = c; } else a[0] = c; }
RIGHT(host_counter_of_a_host_loop) { int c = 0; for (int k = 0; k < 4; ++k) { if_ (n > k) a[c] = k; c++; } }
RIGHT(host_counter_inside_a_range) { for (auto i : range(n)) { int c = 0; for (int k = 0; k < 3; ++k) a[c++] += i; } }
RIGHT(host_counter_declared_outside) { int k = 0; for (auto i : range(n)) for (k = 0; k < 3; ++k) a[k] += i; if_ (n > 2) for (k = 0; k < 2; ++k) a[k] += 1; }
RIGHT(host_counter_bumped_by_both_arms) { int c = 0; if_ (n > 2) a[c++] = 1; else a[c++] = 2; a[c] = 3; }
RIGHT(host_counter_that_is_never_used) { [[maybe_unused]] int c = 0; for (auto i : range(n)) { c++; a[i] = 1; } }
RIGHT(host_vector_inside_a_range) { for (auto i : range(n)) { std::vector<I32> v; for (int k = 0; k < 5; ++k) v.push_back(a[k] + i); a[i] = v[0] + v[4]; } }
RIGHT(host_scratch_vector) { std::vector<I32> v; v.reserve(5); for (auto i : range(n)) { v.clear(); for (int k = 0; k < 5; ++k) v.push_back(a[k] + i); a[i] = v[0] + v[4]; } }

// Copies and references
RIGHT(auto_copies_an_element) { auto t = a[n]; t = 1; t += 2; a[0] = t; }
RIGHT(auto_takes_a_snapshot) { auto t = a[n]; a[n] = 50; a[0] = t; }
RIGHT(copy_leaves_the_original) { I32 x = n; auto y = x; y += 1; I32 z = std::move(x); z += 2; a[0] = x; a[1] = y; a[2] = z; }
RIGHT(cast_to_the_same_type_copies) { auto y = cast<int>(n); y += 1; auto z = +n; z += 2; a[0] = n; a[1] = y + z; }
RIGHT(forwarding_reference_to_an_element) { auto&& r = a[n]; r = 41; const auto f = [](auto&& x) { x += 41; }; f(a[7 - n]); }
RIGHT(const_reference_sees_a_store) { const I32& r = a[n]; a[n] = 41; a[0] = r; }
RIGHT(reference_fixes_its_index) { I32 i = n; auto& r = a[i]; i = 0; if_ (n > 2) r += 41; a[7] += i; }
RIGHT(references_that_may_alias) { add_twice(a[n], a[2]); }
RIGHT(element_returned_by_reference) { const auto at = [&](I32 i) -> decltype(auto) { return a[i]; }; at(n) = 41; }
RIGHT(element_returned_by_value) { const auto at = [&](I32 i) { return a[i]; }; auto t = at(n); t += 41; a[0] = t; }
RIGHT(loop_by_reference) { for (auto& x : a) { if_ (x > 3) x = n; } for (auto&& x : a) x += n; }
RIGHT(loop_by_value) { I32 s = 0; for (auto x : a) { x += n; s += x; } a[0] = s; }
RIGHT(loop_counter_is_a_copy) { I32 limit = n; for (auto i : range(limit)) { a[i] += 1; i += 2; limit = 0; a[7] += i; } }
RIGHT(field_of_an_element) { reinterpret<Pair>(a)[n / 2].y = 41; }
RIGHT(bindings_to_an_element) { auto&& [x, y] = reinterpret<Pair>(a)[n / 2]; x = y + 1; }
RIGHT(struct_elements_copied_and_swapped) { auto p = reinterpret<Pair>(a); Pair t = p[n / 2]; t.x += 1; p[0] = t; std::swap(p[1], p[n / 2]); }
RIGHT(swap_under_a_condition) { if_ (n > 2) std::swap(a[n], a[1]); }
RIGHT(tie_of_elements) { std::tie(a[0], a[n]) = std::pair<I32, I32>(n, 41); }
RIGHT(chained_assignment) { a[n] = a[0] = 40; }
RIGHT(increments) { a[0] = a[7]++ + 1; a[n]--; a[1] = ++a[2]; a[3] = --a[4]; }
RIGHT(indirect_update) { for (auto i : range(n)) a[a[i] % 8] += a[i]; }
RIGHT(local_that_starts_at_zero_each_trip) { for (auto i : range(n)) { I32 t{}; if_ (a[i] > 2) t += 5; a[i] = t; } }
RIGHT(array_swapped_and_rotated) { std::array<I32, 4> v{}, w{1, 2, 3, 4}; for (auto i : range(n)) { if_ (a[i] > 2) std::swap(v, w); v[0] += i; std::rotate(v.begin(), v.begin() + 1, v.end()); } for (int k = 0; k < 4; ++k) a[k] = v[k]; }
RIGHT(vector_that_grows_between_branches) { std::vector<I32> v; for (int k = 0; k < 5; ++k) { v.push_back(k); if_ (n > k) v[0] += 1; } a[0] = v[0]; }
RIGHT(vector_assigned_in_an_arm) { std::vector<I32> v{1, 2}, w{3, 4}; if_ (n > 2) v = w; a[0] = v[0]; }
RIGHT(struct_through_a_helper) { const auto f = [](Pair p) { Pair q = p; if_ (p.x > 2) q = {q.y, q.x}; return q; }; Pair z{n, 1}; for (auto i : range(n)) z = f({z.y + i, z.x}); a[0] = z.x; a[1] = z.y; }
RIGHT(captures) { I32 s = 1; const auto by_reference = [&] { s += 2; }; const auto by_value = [=] { return s; }; for (auto i : range(n)) if_ (a[i] > 2) by_reference(); a[0] = s; a[1] = by_value(); }
RIGHT(const_reference_to_a_temporary) { I32 x = n; const I32& t = x + 1; const I32& u = x; x = 40; a[0] = t; a[1] = u; }

// Order of evaluation. g++ 12 misorders some of these on plain ints, so the plain side of each is spelt out.
RIGHT(right_side_first) { I32 i = n; EITHER(a[i++] = i, a[i] = i); }
RIGHT(right_side_first_in_an_update) { I32 i = n; EITHER(a[i++] += i, a[i] += i); }
RIGHT(right_side_that_changes_the_index) { EITHER(a[a[n]] = a[n]++, const int old = a[n]++; a[a[n]] = old); }
RIGHT(right_side_that_writes_the_element) { const auto f = [&]() -> I32 { a[n] = 20; return 1; }; EITHER(a[n] += f(), const int x = f(); a[n] += x); }
RIGHT(left_side_of_a_shift_first) { I32 x = n; EITHER(a[0] = x << ++x, a[0] = x << (x + 1)); }

// Conditions
RIGHT(dangling_else_binds_to_the_device_branch) { for (const bool f : {false, true}) if (f) { if_ (n > 2) a[0] += 1; else a[1] += 1; } }
RIGHT(host_branch_between_device_arms) { for (const bool f : {false, true}) if_ (n > 2) if (f) a[0] += 1; else a[1] += 1; else a[2] += 1; }
RIGHT(chain_of_else_ifs) { if_ (n < 1) a[0] = 11; else if_ (n < 3) a[0] = 12; else if (false) a[0] = 13; else if_ (n < 6) a[0] = 14; else a[0] = 15; }
RIGHT(mixed_logic) { if_ ((n > 1 && a[n - 2] > 2) || (!(n < 6) && !(a[n - 6] == 0 || n == 7))) a[0] = 50; }
RIGHT(or_skips_a_load) { a[7] = cast<int>(n == 0 || a[n - 1] != 3); }
RIGHT(logic_skips_effects) { if_ (n > 3 && a[0]++ > 2) a[1] = 9; if_ (n > 3 || a[2]++ > 2) a[3] = 9; }
RIGHT(logic_skips_a_division) { if_ (n != 0 && 12 / n > 2) a[0] = 9; }
RIGHT(logic_with_host_flags) { bool no = false, yes = true; if_ (no && a[0]++ > 0) a[1] = 1; if_ (n > 2 && yes) a[2] = 1; if_ (yes || a[3]++ > 0) a[4] = 1; }
RIGHT(logic_reads_its_left_side_first) { Bool c = n > 2; const auto clear = [&] { c = false; return n > 4; }; a[0] = cast<int>(c && clear()); }
RIGHT(while_with_logic) { I32 i = n; while_ (i < 8 && a[i] != 0) i += 1; a[0] = i; }
RIGHT(while_with_an_effect) { I32 i = 0; while_ (i++ < n) a[0] += i; a[1] = i; }
RIGHT(while_with_a_branch_in_its_condition) { I32 i = 0; const auto more = [&] { if_ (a[i] > 3) a[i] = 0; return i < n; }; while_ (more()) i += 1; }
RIGHT(condition_changed_in_its_arm) { Bool c = n > 2; if_ (c) { c = false; a[0] = 1; } else a[1] = 1; }

// Literals and ranges
RIGHT(literals_take_the_other_type) { a[0] = n / 2; a[1] = cast<int>(cast<float>(n) / 2 * 10); a[2] = cast<int>(cast<float>(n) * 0.5 * 10); }
RIGHT(negative_int_wraps_to_unsigned) { const U32 u = cast<unsigned>(n); a[0] = cast<int>(u + -1); a[1] = cast<int>(u & ~3); }
RIGHT(range_down) { for (auto i : range(n, -1, -1)) a[0] += i; for (auto i : range(n, -4, -3)) a[1] += i; }
RIGHT(range_with_a_step) { for (auto i : range(n, 20, 3)) a[0] += i; }
REFUSED(negative_long_with_unsigned, "the number -1 does not fit u32") { const long low = -1; if_ (cast<unsigned>(n) > low) a[0] = 40; }
REFUSED(literal_above_the_type, "the number 4294967296 does not fit u32") { const auto high = 1ULL << 32; if_ (cast<unsigned>(n) < high) a[0] = 40; }

// Values that outlive their place, and exceptions
inline I32 global = 3;
RIGHT(global_that_is_read) { a[0] = global + n; }
REFUSED(global_that_is_assigned, "made outside the kernel") { if_ (n > 2) global = n; a[1] = global; }
REFUSED(static_device_value, "A static or global cannot keep") { static I32 s = 0; s += n; a[0] = s; }
REFUSED(value_that_outlives_its_arm, "which has ended") { std::vector<I32> v{1}; if_ (n > 2) v.push_back(n); a[0] = v.back(); }
REFUSED(reference_that_outlives_its_arm, "which has ended") { I32* p = std::addressof(a[0]); if_ (n > 2) p = std::addressof(a[n]); *p = 1; }
REFUSED(exception_caught_outside_an_arm, "an exception left this device block") { try { if_ (n > 2) { a[0] = 1; throw 1; } a[1] = 2; } catch (int) { a[2] = 3; } }
REFUSED(exception_out_of_the_kernel, "(from the user)") { for (auto i : range(n)) if_ (a[i] > 99) throw std::runtime_error("from the user"); }
RIGHT(exception_caught_inside_an_arm) { if_ (n > 2) { try { a[0] = 1; throw 1; } catch (int) { a[2] = 3; } } }
// NOLINTEND(bugprone-*, performance-*, readability-*)
