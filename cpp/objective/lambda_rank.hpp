// LambdaMART's gradients, which come from all the rows of a query at once (Burges, 2010).
#pragma once

#include <span>
#include <vector>

#include "common/maths.hpp"
#include "platform/compiler.hpp"

namespace woodlot {

class LambdaRank {
 public:
  static constexpr size_t kLanes = 8;

  // One thread's working memory: a query's rows, best score first, padded to whole lanes.
  struct Scratch {
    std::vector<std::pair<int64_t, uint32_t>> ranking;
    std::vector<float> score, odds, gain, gradient, hessian;
  };

  // Query q has rows[starts[q]] up to rows[starts[q + 1]], least relevant first. Of equal scores
  // the earlier ranks higher, so a tie never flatters. `gains` is by row.
  LambdaRank(std::span<const int64_t> rows, std::span<const int64_t> starts,
             std::span<const double> gains, size_t top, size_t reported_top)
      : rows_(rows.begin(), rows.end()),
        starts_(starts.begin(), starts.end()),
        top_(top),
        reported_top_(reported_top) {
    for (int64_t row : rows) gains_.push_back(static_cast<float>(gains[row]));
    for (size_t query = 0; query < n_queries(); ++query) {
      for (size_t rank = discounts_.size(); rank < size(query) + kLanes; ++rank) {
        discounts_.push_back(static_cast<float>(logarithm(2) / logarithm(double(rank + 2))));
      }
    }
  }

  size_t n_rows() const { return rows_.size(); }
  size_t n_queries() const { return starts_.size() - 1; }

  // Returns the query's NDCG, which is 1 if no order is better than another. If it `trains`, it
  // writes its rows' gradients and hessians; otherwise zeros.
  double evaluate(size_t query, const double* scores, bool trains, Scratch& scratch,
                  double* gradients, double* hessians) const {
    const size_t n = size(query);
    const uint32_t* const rows = &rows_[starts_[query]];
    const float* const gains = &gains_[starts_[query]];
    for (size_t i = 0; i < n; ++i) gradients[rows[i]] = hessians[rows[i]] = 0.0;
    if (gains[0] == gains[n - 1]) return 1.0;

    auto& ranking = scratch.ranking;
    ranking.resize(n);
    for (uint32_t i = 0; i < n; ++i) ranking[i] = {ordered_bits(0.0 - scores[rows[i]]), i};
    std::ranges::sort(ranking);
    const auto ranked = [&](size_t rank) { return gains[ranking[rank].second]; };
    const auto ideal = [&](size_t rank) { return gains[n - 1 - rank]; };
    const double ndcg = dcg(ranked, n, reported_top_) / dcg(ideal, n, reported_top_);
    if (!trains) return ndcg;

    const size_t padded = (n + kLanes - 1) / kLanes * kLanes;
    for (auto* array :
         {&scratch.score, &scratch.odds, &scratch.gain, &scratch.gradient, &scratch.hessian}) {
      array->assign(padded, 0.0f);
    }
    const double best = scores[rows[ranking[0].second]], unit = 1 / dcg(ideal, n, top_);
    for (size_t rank = 0; rank < n; ++rank) {
      scratch.score[rank] = static_cast<float>(scores[rows[ranking[rank].second]] - best);
      scratch.gain[rank] = static_cast<float>(ranked(rank) * unit);
    }
    // The floor keeps the odds normal in 32 bits.
    for (size_t rank = 0; rank < padded; ++rank) {
      scratch.odds[rank] = static_cast<float>(exponential(std::max(scratch.score[rank], -80.0f)));
    }
    double total = 0.0;
    for (size_t rank = 0; rank < std::min(top_, n - 1); ++rank) {
      total += add_pairs(rank, n, scratch);
    }
    // A query with many misplaced pairs counts for more, but only by the logarithm.
    const double scale = total > 0 ? logarithm(1 + 2 * total) / (logarithm(2) * 2 * total) : 0.0;
    for (size_t rank = 0; rank < n; ++rank) {
      gradients[rows[ranking[rank].second]] = scratch.gradient[rank] * scale;
      hessians[rows[ranking[rank].second]] = scratch.hessian[rank] * scale;
    }
    return ndcg;
  }

 private:
  size_t size(size_t query) const { return starts_[query + 1] - starts_[query]; }

  template <class Gain>
  double dcg(Gain gain, size_t n, size_t top) const {
    double sum = 0.0;
    for (size_t rank = 0; rank < std::min(n, top); ++rank) sum += gain(rank) * discounts_[rank];
    return sum;
  }

  // Adds the pairs of this row and each below it. A pair's logistic loss is weighed by what
  // swapping the two would do to NDCG, and less the further apart their scores are. Returns the sum
  // of the gradients' sizes. Sums are kept by lane, so that their order is the same on any CPU.
  double add_pairs(size_t rank, size_t n, Scratch& scratch) const {
    const float *__restrict const score = scratch.score.data(),
                                  *__restrict const odds = scratch.odds.data(),
                                  *__restrict const gain = scratch.gain.data(),
                                  *__restrict const discount = discounts_.data();
    float* __restrict const gradient = scratch.gradient.data();
    float* __restrict const hessian = scratch.hessian.data();
    const float row_score = score[rank], row_odds = odds[rank], row_gain = gain[rank],
                row_discount = discount[rank];
    const bool all_tie = score[n - 1] == 0;
    const float least_distance = all_tie ? 1.0f : 0.01f;
    float row_gradient[kLanes] = {}, row_hessian[kLanes] = {}, sizes[kLanes] = {};
    for (size_t first = (rank + 1) / kLanes * kLanes; first < n; first += kLanes) {
      WOODLOT_INDEPENDENT_TURNS
#pragma GCC unroll 1
      for (int32_t lane = 0; lane < int32_t{kLanes}; ++lane) {
        const size_t other = first + lane;
        const int32_t place = static_cast<int32_t>(first) + lane;
        const bool is_pair = (place > int32_t(rank)) & (place < int32_t(n));
        const float change = (row_gain - gain[other]) * (row_discount - discount[other]) /
                             (least_distance + std::abs(row_score - score[other]));
        const float weight = is_pair ? change : 0.0f, share = 1 / (row_odds + odds[other]);
        const float other_wins = odds[other] * share, row_wins = row_odds * share;
        const float lambda = weight * (weight > 0 ? other_wins : row_wins);
        const float curvature = std::abs(weight) * other_wins * row_wins;
        gradient[other] += lambda, row_gradient[lane] -= lambda;
        hessian[other] += curvature, row_hessian[lane] += curvature;
        sizes[lane] += std::abs(lambda);
      }
    }
    double total = 0.0;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      scratch.gradient[rank] += row_gradient[lane];
      scratch.hessian[rank] += row_hessian[lane];
      total += sizes[lane];
    }
    return total;
  }

  std::vector<uint32_t> rows_, starts_;
  std::vector<float> gains_, discounts_;  // in the order of `rows_`; by rank
  size_t top_, reported_top_;
};

}  // namespace woodlot
