// Written by tools/fit/refit from tools/fit/coefficients.sollya; do not edit.
//
// Coefficients run from the constant term up. Each error is that of the fit alone, for f32 and then f64, weighted
// by its effect on the result.
#pragma once

#include <cstdint>

#include "passes/math/real.hpp"

namespace cubist::passes::math::fitted {

/// log(2), as a sum.
inline constexpr Numbers ln2_parts{{0x1.62e43p-1, -0x1.05c61p-29}, {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}};

/// pi, as a sum. Every part is positive, so that taking away 0 times each keeps -0.
inline constexpr Numbers pi_parts{{0x1.921fb4p1, 0x1.4442dp-23, 0x1.846988p-47},
                                  {0x1.921fb54442d18p1, 0x1.1a62633145c06p-53, 0x1.c1cd129024e08p-106}};

/// pi / 2, as a sum with a smaller last part.
inline constexpr Numbers half_pi_parts{{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50}, {}};

/// pi / 2, as a product.
inline constexpr Numbers half_pi_factors{{0x1.9c6a7ep0, 0x1.f33902p-1}, {0x1.1b645a1cac083p0, 0x1.6b4169b35f479p0}};

/// P, where exp(r) = 1 + r P(r), for |r| up to log(2) / 2.
/// Error: 2^-23.9, 2^-52.4.
inline constexpr Numbers exp{
    {0x1.ffffeep-1, 0x1.fffdc2p-2, 0x1.555d3cp-3, 0x1.573b98p-5, 0x1.0ec006p-7},
    {0x1.0000000000012p0, 0x1.ffffffffffddep-2, 0x1.555555554d754p-3, 0x1.55555555a2916p-5, 0x1.1111112aaa46ep-7,
     0x1.6c16c08fcf2c4p-10, 0x1.a01980aaa9697p-13, 0x1.a01be11aebb76p-16, 0x1.72f431cbac62p-19, 0x1.26c9359ef762dp-22}};

/// P, where exp(r) / 2 = 1 / 2 + r P(r), likewise.
/// Error: 2^-28.7, 2^-52.4.
inline constexpr Numbers half_exp{
    {0x1p-1, 0x1.fffffap-3, 0x1.555492p-4, 0x1.555a02p-6, 0x1.12399ap-8, 0x1.6978cp-11},
    {0x1.0000000000012p-1, 0x1.ffffffffffddep-3, 0x1.555555554d754p-4, 0x1.55555555a2916p-6, 0x1.1111112aaa46ep-8,
     0x1.6c16c08fcf2c4p-11, 0x1.a01980aaa9697p-14, 0x1.a01be11aebb76p-17, 0x1.72f431cbac62p-20, 0x1.26c9359ef762dp-23}};

/// P, where 2^r = 1 + r P(r), for |r| up to 1 / 2.
/// Error: 2^-23.9, 2^-52.4.
inline constexpr Numbers exp2{{0x1.62e424p-1, 0x1.ebf9b6p-3, 0x1.c6babap-5, 0x1.3cec46p-7, 0x1.5aac78p-10},
                              {0x1.62e42fefa3a08p-1, 0x1.ebfbdff82c385p-3, 0x1.c6b08d703f99ep-5, 0x1.3b2ab6fbebefep-7,
                               0x1.5d87fe99521c5p-10, 0x1.430912357f966p-13, 0x1.ffcb5e05a68a2p-17,
                               0x1.62c1ba6194915p-20, 0x1.b66d797dd9afcp-24, 0x1.e2fe94dd7973fp-28}};

/// P, where expm1(r) = r + r^2 P(r), for |r| up to log(2) / 2.
/// Error: 2^-26.1, 2^-55.6.
inline constexpr Numbers expm1{{0x1p-1, 0x1.5554b2p-3, 0x1.5554c8p-5, 0x1.122678p-7, 0x1.6d7212p-10},
                               {0x1.0000000000005p-1, 0x1.555555555555cp-3, 0x1.55555555520ebp-5, 0x1.111111110e7aep-7,
                                0x1.6c16c17f3b2ecp-10, 0x1.a01a01b5a2587p-13, 0x1.a019a67767d41p-16,
                                0x1.71ddea60273a7p-19, 0x1.28a2bc52d2385p-22, 0x1.af763db09a747p-26}};

/// P, where cosh(r) = 1 + r^2 P(r^2), for |r| up to log(2) / 2.
/// Error: 2^-33.2, 2^-57.9.
inline constexpr Numbers cosh{
    {0x1p-1, 0x1.5554e6p-5, 0x1.6d4f1ep-10},
    {0x1.000000000000cp-1, 0x1.555555554fd67p-5, 0x1.6c16c1863e19ap-10, 0x1.a01994ffc7536p-16, 0x1.28b1bdb24314bp-22}};

/// P, where sinh(r) = r + r^3 P(r^2), for r^2 up to 0.1203.
/// Error: 2^-26.1, 2^-61.6.
inline constexpr Numbers sinh{
    {0x1.5554bp-3, 0x1.1227b2p-7},
    {0x1.5555555555559p-3, 0x1.111111110f624p-7, 0x1.a01a01b0250b3p-13, 0x1.71ddf79e1b10dp-19, 0x1.af601c6f20d1cp-26}};

/// P, where expm1(2 r) / 2 = r + r^2 P(r), for |r| up to log(2) / 4.
/// Error: 2^-26.1, 2^-55.6.
inline constexpr Numbers half_expm1{
    {0x1p0, 0x1.5554b2p-1, 0x1.5554c8p-2, 0x1.122678p-3, 0x1.6d7212p-5},
    {0x1.0000000000005p0, 0x1.555555555555cp-1, 0x1.55555555520ebp-2, 0x1.111111110e7aep-3, 0x1.6c16c17f3b2ecp-5,
     0x1.a01a01b5a2587p-7, 0x1.a019a67767d41p-9, 0x1.71ddea60273a7p-11, 0x1.28a2bc52d2385p-13, 0x1.af763db09a747p-16}};

/// P, where log(1 + f) = f + f^2 P(f), for f from -0.293 to 0.415.
/// Error: 2^-24.9, none.
inline constexpr Numbers log{{-0x1.fffffap-2, 0x1.5556f2p-2, -0x1.0004b4p-2, 0x1.98d33ep-3, -0x1.5358e8p-3,
                              0x1.317bfp-3, -0x1.252044p-3, 0x1.6641f6p-4},
                             {}};

/// The same, closer.
/// Error: 2^-27.8, none.
inline constexpr Numbers fine_log{{-0x1.fffff8p-2, 0x1.55555p-2, -0x1.00043ap-2, 0x1.99a42ep-3, -0x1.542372p-3,
                                   0x1.226a1ap-3, -0x1.0f53aap-3, 0x1.0888d4p-3, -0x1.3840fep-4},
                                  {}};

/// P, where log2(1 + f) = f P(f).
/// Error: 2^-26.1, none.
inline constexpr Numbers log2{{0x1.715476p0, -0x1.715476p-1, 0x1.ec720ap-2, -0x1.7156cap-2, 0x1.273924p-2,
                               -0x1.eb1606p-3, 0x1.abc7c4p-3, -0x1.8beeaap-3, 0x1.4ea42ep-3, -0x1.46a93ep-4},
                              {}};

/// P, where log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| up to 0.1717.
/// Error: none, 2^-59.4.
inline constexpr Numbers log_ratio{
    {},
    {0x1.5555555555593p-1, 0x1.999999997f9f2p-2, 0x1.249249422acbbp-2, 0x1.c71c51d74507ap-3, 0x1.746649d0d1666p-3,
     0x1.39a091c2923c3p-3, 0x1.2f11a9640376dp-3}};

/// P, where log((2 + s) / (2 - s)) = s + s^3 (1 / 12, rounded, + P(s^2)), for |s| up to 0.3434.
/// Error: 2^-30.8, 2^-57.1.
inline constexpr Numbers pow_log{
    {-0x1.02d804p-28, 0x1.999a7cp-7, 0x1.24386p-9, 0x1.e30b18p-12},
    {-0x1.79a521987c997p-59, 0x1.9999999999e09p-7, 0x1.249249242a736p-9, 0x1.c71c7259f3896p-12, 0x1.745cdde7e54bbp-14,
     0x1.3b20b8f5b950ap-16, 0x1.0f5b9879921b6p-18, 0x1.0f6df6d1f64d9p-20}};

/// P, where sin(r) = r + r^3 P(r^2), for |r| up to a little past pi / 2.
/// Error: 2^-27.2, 2^-61.5.
inline constexpr Numbers sin{
    {-0x1.55554cp-3, 0x1.110ed6p-7, -0x1.9f6f88p-13, 0x1.5da74cp-19},
    {-0x1.5555555555555p-3, 0x1.11111111110c8p-7, -0x1.a01a01a014d6ep-13, 0x1.71de3a52a0a19p-19, -0x1.ae6454d46872ep-26,
     0x1.6123cd02f4245p-33, -0x1.ae4382f382668p-41, 0x1.8832752102223p-49}};

/// P, where tan(r) = r + r^3 P(r^2), for r^2 up to 0.62.
/// Error: 2^-25.6, none.
inline constexpr Numbers tan{{0x1.5554dap-2, 0x1.112ebcp-3, 0x1.b5699ep-5, 0x1.9139p-6, 0x1.8c7b9ap-9, 0x1.3566f2p-7},
                             {}};

/// P, where r / tan(r) = 1 + r^2 P(r^2), for |r| up to pi / 4.
/// Error: none, 2^-57.3.
inline constexpr Numbers cot{{},
                             {-0x1.5555555555569p-2, -0x1.6c16c16c11cd5p-6, -0x1.1566abc380be4p-9,
                              -0x1.bbd776de05534p-13, -0x1.66a965444eec9p-16, -0x1.227325bbcaec1p-19,
                              -0x1.d8b985c75a93cp-23, -0x1.6982a37dbbda1p-26, -0x1.a9af1453b45ecp-29}};

/// P, where asin(r) = r + r^3 P(r^2), for r^2 up to 0.3025.
/// Error: 2^-25.7, 2^-55.3.
inline constexpr Numbers asin{
    {0x1.5556b8p-3, 0x1.32b6a2p-4, 0x1.7bba3cp-5, 0x1.46ceap-6, 0x1.923c36p-5},
    {0x1.55555555557c8p-3, 0x1.33333332e4b4ap-4, 0x1.6db6dba4a1afcp-5, 0x1.f1c7092138eedp-6, 0x1.6e8da264716dep-6,
     0x1.1c2ce646c766ap-6, 0x1.cc9d21190056fp-7, 0x1.62dd5386aaed9p-7, 0x1.c104b0bd167ffp-7, -0x1.a45e1a05a8b76p-8,
     0x1.6afdb65195b9cp-5, -0x1.9ceaaf7eeb11fp-5, 0x1.96074fb85e738p-5}};

/// P, where atan(r) = r + r^3 P(r^2), for r^2 up to 1.
/// Error: 2^-25.8, 2^-54.9.
inline constexpr Numbers atan{
    {-0x1.5554dcp-2, 0x1.9978ecp-3, -0x1.230a96p-3, 0x1.b4dee6p-4, -0x1.3551cap-4, 0x1.61f25ep-5, -0x1.0c1e6cp-6,
     0x1.7eb834p-9},
    {-0x1.555555555544cp-2, 0x1.999999998410dp-3, -0x1.2492491fa1f32p-3, 0x1.c71c709e0f81fp-4, -0x1.745d023033661p-4,
     0x1.3b12b2df0b2fp-4, -0x1.11089cb452787p-4, 0x1.e17813c0a4f05p-5, -0x1.ad32ac06545b5p-5, 0x1.7ee3c9e64672ap-5,
     -0x1.4f44b9451e823p-5, 0x1.17151dfc14b96p-5, -0x1.a7249db996247p-6, 0x1.162a1782bdcebp-6, -0x1.2cf40dc541c72p-7,
     0x1.f96527d4cd917p-9, -0x1.31245d2ec2e6bp-10, 0x1.d3affd82ebe04p-13, -0x1.53dc30296bb24p-16}};

/// P, where erf(x) = 1 - (1 - (x + x P(x)) / k)^k; k = 2 and x is up to 4 for f32, and 4 and 6 for f64.
/// Error: 2^-24.2, 2^-53.4.
inline constexpr Numbers erf{
    {0x1.06ebacp-3, 0x1.45f218p-2, -0x1.925e16p-3, -0x1.609ceap-4, 0x1.2114cp-5, 0x1.589196p-7, 0x1.df364cp-11,
     -0x1.b1961ap-8, 0x1.9d9074p-9, -0x1.5fc006p-11, 0x1.179bdp-14, -0x1.dd58aep-20, -0x1.bf8272p-24},
    {0x1.06eba8214db67p-3,   0x1.e8ec8a4aeadecp-2,   -0x1.faaa98f07f0ecp-5,  -0x1.312cfb2e933ecp-4,
     0x1.4057e5b6d6685p-8,   0x1.fe3209ae91df5p-8,   -0x1.c6939439745b8p-11, -0x1.fe5f855698cdp-12,
     0x1.ed98ad6510ac3p-14,  -0x1.0e2476cae564fp-19, -0x1.2eb80e511bdb3p-18, 0x1.d4db0fc47e1cbp-19,
     -0x1.8800bd573027dp-20, 0x1.ec5af8223cd74p-24,  0x1.a1e72f99e6b6dp-23,  -0x1.1359ffc704f05p-23,
     0x1.9f4839beaee8bp-25,  -0x1.c4ddf503a43fp-27,  0x1.78dab6d72d726p-29,  -0x1.e1eeb98847b56p-32,
     0x1.d2caa8214b1fcp-35,  -0x1.4ba16fe42bd6ap-38, 0x1.462bedf8a3ef3p-42,  -0x1.8ce67af01f4f6p-47,
     0x1.c22cb4e814d5bp-53}};

/// P(z) = 1 / sqrt(z), for z from 3 / 4 to 27 / 32.
/// Error: 2^-15.9, 2^-21.2.
inline constexpr Numbers rsqrt{{0x1.0d1b4p1, -0x1.c2d26cp0, 0x1.53904ap-1},
                               {0x1.39f4404541ad7p1, -0x1.8a8acd85950c4p1, 0x1.295139f652558p1, -0x1.636e3cf05d066p-1}};

/// As exp2, for fast_math.
/// Error: 2^-18.4, none.
inline constexpr Numbers rough_exp2{{0x1.62e12cp-1, 0x1.ec036ep-3, 0x1.c9fc6ap-5, 0x1.3a0532p-7}, {}};

/// P, where log2(1 + f) = f P(f), for fast_math.
/// Error: 2^-18.8, none.
inline constexpr Numbers rough_log2{
    {0x1.7155acp0, -0x1.71383ep-1, 0x1.ead972p-2, -0x1.784bdep-2, 0x1.49ed2cp-2, -0x1.a75b32p-3}, {}};

/// As log, for |f| up to 1 / 4 and fast_math.
/// Error: 2^-16.4, none.
inline constexpr Numbers rough_log{{-0x1.ffc896p-2, 0x1.550eaap-2, -0x1.0de738p-2, 0x1.b4e504p-3}, {}};

/// As sin, for fast_math.
/// Error: 2^-19.7, none.
inline constexpr Numbers rough_sin{{-0x1.555104p-3, 0x1.106fe2p-7, -0x1.84bfbap-13}, {}};

/// The bits of 1 / pi after the point, highest first.
inline constexpr std::uint32_t inverse_pi_words[]{
    1367130551, 656542356,  4262702056, 4204424928, 1840335564, 2653014048, 4280857045, 4015907504,
    3683792669, 556198256,  52729717,   82364686,   2131686798, 1486148511, 1950423802, 2539496002,
    1959671827, 1513078560, 2630413084, 3249118458, 1312960453, 3741094941, 2415676415, 4009937927,
    4153903301, 2902800015, 3063627623, 2481292507, 2812485555, 1328542998, 3130252643, 4126341309,
    2659425531, 3307817333, 905818072,  2412162692, 721524771,  2117973461,
};

}  // namespace cubist::passes::math::fitted
