// Ready-made operations on tensors. docs/library has a page for each family.
#pragma once

#include <cubist/ops/attention.hpp>
#include <cubist/ops/compact.hpp>
#include <cubist/ops/conv.hpp>
#include <cubist/ops/cube_reduce.hpp>
#include <cubist/ops/cube_scan.hpp>
#include <cubist/ops/cube_sort.hpp>
#include <cubist/ops/elementwise.hpp>
#include <cubist/ops/expression.hpp>
#include <cubist/ops/histogram.hpp>
#include <cubist/ops/indexing.hpp>
#include <cubist/ops/map.hpp>
#include <cubist/ops/matmul.hpp>
#include <cubist/ops/normalize.hpp>
#include <cubist/ops/pool.hpp>
#include <cubist/ops/quantize.hpp>
#include <cubist/ops/random.hpp>
#include <cubist/ops/reduce.hpp>
#include <cubist/ops/scan.hpp>
#include <cubist/ops/sort.hpp>
#include <cubist/ops/tensors.hpp>
