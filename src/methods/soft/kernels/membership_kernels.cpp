// Kernels that convert costs to memberships.
#include <algorithm>

#include "methods/soft/kernels/kernels.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/soft/kernels/membership_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "methods/soft/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::soft::HWY_NAMESPACE {

// Replaces each x with exp(x) to within 1e-15, for x < 700, and with 0 for x < -600, since subnormal values
// would slow down the subsequent sums. Highway's Exp handles every input but takes twice as long. The
// vectors' dependency chains are interleaved, because one is too long for out-of-order execution to overlap
// the next.
template <size_t kCount>
HWY_INLINE void exponentiate(Vec (&x)[kCount]) {
  // Adding this constant leaves the nearest integer in the low mantissa bits.
  const Vec rounding_constant = hn::Set(kTag, 0x1.8p52);
  Vec shifted[kCount];
  Vec remainders[kCount];
  Vec squares[kCount];
  Vec even[kCount];
  Vec odd[kCount];
  for (size_t v = 0; v < kCount; ++v)
    shifted[v] = hn::MulAdd(x[v], hn::Set(kTag, 0x1.71547652b82fep0), rounding_constant);
  for (size_t v = 0; v < kCount; ++v) {
    const Vec binary_exponent = hn::Sub(shifted[v], rounding_constant);
    remainders[v] = hn::NegMulAdd(binary_exponent, hn::Set(kTag, 0x1.a39ef35793c76p-33),
                                  hn::NegMulAdd(binary_exponent, hn::Set(kTag, 0x1.62e42feep-1), x[v]));
  }

  // Taylor series, with the even and odd terms as independent dependency chains.
  for (size_t v = 0; v < kCount; ++v) {
    squares[v] = hn::Mul(remainders[v], remainders[v]);
    even[v] = hn::MulAdd(hn::Set(kTag, 1.0 / 479'001'600), squares[v], hn::Set(kTag, 1.0 / 3'628'800));
    odd[v] = hn::Set(kTag, 1.0 / 39'916'800);
  }
  constexpr double kFactorials[][2] = {{40'320, 362'880}, {720, 5040}, {24, 120}, {2, 6}, {1, 1}};
#pragma GCC unroll 5
  for (const auto& factorials : kFactorials) {
    for (size_t v = 0; v < kCount; ++v) {
      even[v] = hn::MulAdd(even[v], squares[v], hn::Set(kTag, 1 / factorials[0]));
      odd[v] = hn::MulAdd(odd[v], squares[v], hn::Set(kTag, 1 / factorials[1]));
    }
  }
  const hn::RebindToUnsigned<Tag> bits;
  for (size_t v = 0; v < kCount; ++v) {
    const auto scaled = hn::Add(hn::BitCast(bits, hn::MulAdd(odd[v], remainders[v], even[v])),
                                hn::ShiftLeft<52>(hn::BitCast(bits, shifted[v])));
    x[v] = hn::IfThenZeroElse(hn::Lt(x[v], hn::Set(kTag, -600.0)), hn::BitCast(kTag, scaled));
  }
}

HWY_INLINE Vec compute_exp(Vec x) {
  Vec values[] = {x};
  exponentiate(values);
  return values[0];
}

// log(x). For x < 1e-300, returns -1e6, so that compute_exp of any multiple used here is 0.
HWY_INLINE Vec compute_log(Vec x) {
  const Vec min_argument = hn::Set(kTag, 1e-300);
  return hn::IfThenElse(hn::Lt(x, min_argument), hn::Set(kTag, -1e6),
                        hn::Log(kTag, hn::Max(x, min_argument)));
}

// These two process the kVectors vectors of rows from index `first`.
template <size_t kVectors>
HWY_INLINE void find_min_costs(ColumnView costs, size_t cluster_count, size_t first,
                               Vec (&min_costs)[kVectors]) {
  for (size_t v = 0; v < kVectors; ++v) min_costs[v] = hn::Load(kTag, costs[0] + first + v * kLanes);
  for (size_t c = 1; c < cluster_count; ++c) {
    for (size_t v = 0; v < kVectors; ++v)
      min_costs[v] = hn::Min(min_costs[v], hn::Load(kTag, costs[c] + first + v * kLanes));
  }
}

template <size_t kVectors>
HWY_INLINE void scale_rows(ColumnView out, size_t cluster_count, size_t first,
                           const Vec (&factors)[kVectors]) {
  for (size_t c = 0; c < cluster_count; ++c) {
    for (size_t v = 0, i = first; v < kVectors; ++v, i += kLanes)
      hn::Store(hn::Mul(hn::Load(kTag, out[c] + i), factors[v]), kTag, out[c] + i);
  }
}

// Adds weight * term to `total`, and to the rows of `row_terms` from index `i` unless that is null.
HWY_INLINE void add_term(Vec weight, Vec term, Vec& total, double* row_terms, size_t i) {
  total = hn::MulAdd(weight, term, total);
  if (row_terms != nullptr) [[unlikely]] {
    hn::Store(hn::MulAdd(weight, term, hn::Load(kTag, row_terms + i)), kTag, row_terms + i);
  }
}

// With fuzziness m, r = minimum distance / distance, t = r^(1/(m-1)) and S the sum of t: u = t / S, u^m = u r
// S^(1-m), and the row's term of the objective J is the minimum distance times S^(1-m). No intermediate value
// can overflow.
template <bool kLogCosts, bool kQuadratic, size_t kVectors = 1>
ObjectiveSums compute_fuzzy_memberships(double fuzziness, ColumnView costs, size_t cluster_count,
                                        const double* weights, bool output_weighted, ColumnView out,
                                        RowObjectives row_objectives) {
  // Keeps the Gath-Geva objective finite for any row weights.
  constexpr double kMaxLogTerm = 500;
  const Vec one = hn::Set(kTag, 1.0);
  const Vec half = hn::Set(kTag, 0.5);
  const Vec exponent = hn::Set(kTag, 1 / (fuzziness - 1));
  Vec objective = hn::Zero(kTag);
  Vec log_term_sum = hn::Zero(kTag);
  for (size_t first = 0; first < costs.row_count; first += kVectors * kLanes) {
    Vec min_costs[kVectors];
    find_min_costs(costs, cluster_count, first, min_costs);
    Vec sums[kVectors];
    for (Vec& sum : sums) sum = hn::Zero(kTag);
    for (size_t c = 0; c < cluster_count; ++c) {
      for (size_t v = 0, i = first; v < kVectors; ++v, i += kLanes) {
        const Vec cost = hn::Load(kTag, costs[c] + i);
        const Vec log_ratio = hn::Mul(half, hn::Sub(min_costs[v], cost));
        const Vec ratio = kLogCosts
                              ? compute_exp(log_ratio)
                              : hn::IfThenElse(hn::Eq(cost, min_costs[v]), one, hn::Div(min_costs[v], cost));
        const Vec term =
            kQuadratic ? ratio : compute_exp(hn::Mul(exponent, kLogCosts ? log_ratio : compute_log(ratio)));
        sums[v] = hn::Add(sums[v], term);
        hn::Store(output_weighted ? hn::Mul(term, ratio) : term, kTag, out[c] + i);
      }
    }
    Vec factors[kVectors];
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t i = first + v * kLanes;
      const Vec weight = hn::Load(kTag, weights + i);
      const Vec inverse = hn::Div(one, sums[v]);
      const Vec log_normalizer =
          kQuadratic && !kLogCosts ? one : hn::Mul(hn::Set(kTag, 1 - fuzziness), hn::Log(kTag, sums[v]));
      const Vec scaled_weight = hn::Mul(weight, kQuadratic ? inverse : compute_exp(log_normalizer));
      factors[v] = output_weighted ? hn::Mul(scaled_weight, inverse) : inverse;
      if constexpr (kLogCosts) {
        const Vec log_term = hn::MulAdd(half, min_costs[v], log_normalizer);
        add_term(weight, log_term, log_term_sum, row_objectives.log_terms, i);
        add_term(weight, compute_exp(hn::Min(log_term, hn::Set(kTag, kMaxLogTerm))), objective,
                 row_objectives.objectives, i);
      } else {
        add_term(scaled_weight, min_costs[v], objective, row_objectives.objectives, i);
      }
    }
    scale_rows(out, cluster_count, first, factors);
  }
  return {sum_lanes(objective), sum_lanes(log_term_sum)};
}

// At the optimal membership u, u^m D + eta (1-u)^m equals u^(m-1) D.
template <bool kQuadratic>
ObjectiveSums compute_possibilistic_memberships(const MembershipRule& rule, ColumnView costs,
                                                size_t cluster_count, const double* weights,
                                                bool output_weighted, ColumnView out,
                                                RowObjectives row_objectives) {
  const Vec one = hn::Set(kTag, 1.0);
  const Vec fuzziness_minus_one = hn::Set(kTag, rule.fuzziness - 1);
  Vec objective = hn::Zero(kTag);
  for (size_t c = 0; c < cluster_count; ++c) {
    const Vec eta = hn::Set(kTag, rule.etas[c]);
    for (size_t i = 0; i < costs.row_count; i += kLanes) {
      const Vec cost = hn::Load(kTag, costs[c] + i);
      Vec membership = hn::Div(eta, hn::Add(eta, cost));
      Vec membership_power = membership;
      if constexpr (!kQuadratic) {
        const Vec log_odds =
            hn::Div(compute_log(hn::Min(hn::Div(cost, eta), hn::Set(kTag, kMaxCost))), fuzziness_minus_one);
        const Vec positive_log_odds = hn::Max(log_odds, hn::Zero(kTag));
        const Vec sum = hn::Add(one, compute_exp(hn::Neg(hn::Abs(log_odds))));
        membership = hn::Div(compute_exp(hn::Neg(positive_log_odds)), sum);
        membership_power = compute_exp(
            hn::Neg(hn::Mul(fuzziness_minus_one, hn::Add(positive_log_odds, hn::Log(kTag, sum)))));
      }
      const Vec scaled_weight = hn::Mul(membership_power, hn::Load(kTag, weights + i));
      add_term(scaled_weight, cost, objective, row_objectives.objectives, i);
      hn::Store(output_weighted ? hn::Mul(scaled_weight, membership) : membership, kTag, out[c] + i);
    }
  }
  return {sum_lanes(objective)};
}

// Each stage is a long dependency chain, so it processes kVectors vectors of rows together.
template <size_t kVectors>
ObjectiveSums compute_posterior_memberships(ColumnView costs, size_t cluster_count, const double* weights,
                                            bool output_weighted, ColumnView out,
                                            RowObjectives row_objectives) {
  const Vec half = hn::Set(kTag, 0.5);
  Vec log_likelihood = hn::Zero(kTag);
  for (size_t first = 0; first < costs.row_count; first += kVectors * kLanes) {
    Vec half_min_costs[kVectors];
    Vec sums[kVectors];
    find_min_costs(costs, cluster_count, first, half_min_costs);
    for (size_t v = 0; v < kVectors; ++v) {
      half_min_costs[v] = hn::Mul(half, half_min_costs[v]);
      sums[v] = hn::Zero(kTag);
    }
    for (size_t c = 0; c < cluster_count; ++c) {
      Vec terms[kVectors];
      for (size_t v = 0; v < kVectors; ++v)
        terms[v] = hn::NegMulAdd(half, hn::Load(kTag, costs[c] + first + v * kLanes), half_min_costs[v]);
      exponentiate(terms);
      for (size_t v = 0; v < kVectors; ++v) {
        sums[v] = hn::Add(sums[v], terms[v]);
        hn::Store(terms[v], kTag, out[c] + first + v * kLanes);
      }
    }
    Vec factors[kVectors];
    for (size_t v = 0, i = first; v < kVectors; ++v, i += kLanes)
      factors[v] = hn::Div(output_weighted ? hn::Load(kTag, weights + i) : hn::Set(kTag, 1.0), sums[v]);
    for (size_t v = 0, i = first; v < kVectors; ++v, i += kLanes)
      add_term(hn::Load(kTag, weights + i), hn::Sub(hn::Log(kTag, sums[v]), half_min_costs[v]),
               log_likelihood, row_objectives.objectives, i);
    scale_rows(out, cluster_count, first, factors);
  }
  return {sum_lanes(log_likelihood)};
}

ObjectiveSums compute_memberships(const MembershipRule& rule, ColumnView costs, size_t cluster_count,
                                  const double* weights, bool output_weighted, ColumnView out,
                                  RowObjectives row_objectives) {
  const bool is_quadratic = rule.fuzziness == 2;
  if (rule.kind == MembershipRule::Kind::posterior)
    return (costs.row_count == 1 ? compute_posterior_memberships<1>
                                 : compute_posterior_memberships<kUnrollFactor>)(costs, cluster_count,
                                                                                 weights, output_weighted,
                                                                                 out, row_objectives);
  if (rule.kind == MembershipRule::Kind::possibilistic)
    return (is_quadratic ? compute_possibilistic_memberships<true>
                         : compute_possibilistic_memberships<false>)(rule, costs, cluster_count, weights,
                                                                     output_weighted, out, row_objectives);
  // The default fuzziness needs few registers, so several vectors can hide the latency of the divisions.
  if (rule.kind == MembershipRule::Kind::fuzzy && is_quadratic && costs.row_count > 1)
    return compute_fuzzy_memberships<false, true, kUnrollFactor>(
        rule.fuzziness, costs, cluster_count, weights, output_weighted, out, row_objectives);
  const auto kernel =
      rule.kind == MembershipRule::Kind::exponential
          ? (is_quadratic ? compute_fuzzy_memberships<true, true> : compute_fuzzy_memberships<true, false>)
          : (is_quadratic ? compute_fuzzy_memberships<false, true> : compute_fuzzy_memberships<false, false>);
  return kernel(rule.fuzziness, costs, cluster_count, weights, output_weighted, out, row_objectives);
}

void find_argmax(const MembershipRule& rule, ColumnView costs, size_t cluster_count, double* best_clusters) {
  const auto load_cost = [&](size_t c, size_t i) HWY_ATTR {
    const Vec cost = hn::Load(kTag, costs[c] + i);
    return rule.kind == MembershipRule::Kind::possibilistic ? hn::Div(cost, hn::Set(kTag, rule.etas[c]))
                                                            : cost;
  };
  for (size_t i = 0; i < costs.row_count; i += kLanes) {
    Vec min_cost = load_cost(0, i);
    Vec best_cluster = hn::Zero(kTag);
    Vec cluster_index = hn::Zero(kTag);
    for (size_t c = 1; c < cluster_count; ++c) {
      const Vec cost = load_cost(c, i);
      cluster_index = hn::Add(cluster_index, hn::Set(kTag, 1.0));
      best_cluster = hn::IfThenElse(hn::Lt(cost, min_cost), cluster_index, best_cluster);
      min_cost = hn::Min(min_cost, cost);
    }
    hn::Store(best_cluster, kTag, best_clusters + i);
  }
}

}  // namespace pgc::soft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::soft {

HWY_EXPORT(compute_memberships);
HWY_EXPORT(find_argmax);

ObjectiveSums compute_memberships(const MembershipRule& rule, ColumnView costs, size_t cluster_count,
                                  const double* weights, bool output_weighted, ColumnView out,
                                  RowObjectives row_objectives) {
  return HWY_DYNAMIC_DISPATCH(compute_memberships)(rule, costs, cluster_count, weights, output_weighted, out,
                                                   row_objectives);
}

void find_argmax(const MembershipRule& rule, ColumnView costs, size_t cluster_count, double* best_clusters) {
  HWY_DYNAMIC_DISPATCH(find_argmax)(rule, costs, cluster_count, best_clusters);
}

}  // namespace pgc::soft
#endif
