#include "rows/slope_terms.hpp"

namespace woodlot {

SlopeTerms::SlopeTerms(const Residuals& residuals, int first_output, int n_outputs, bool by_hessian,
                       const SampleWeights& weights, Key key, const Peers& peers)
    : slopes_(residuals.slopes(first_output)),
      weights_(weights.data()),
      by_hessian_(by_hessian),
      key_(child_key(key, Stream::rounding)),
      first_row_(static_cast<uint32_t>(peers.first_row)) {
  layout = Layout(n_outputs > 1 ? Shape::vector : Shape::pair, n_outputs, peers.total_rows);
  double residual = 0.0, hessian = 0.0;
  for (int output = first_output; output < first_output + n_outputs; ++output) {
    residual = std::max(residual, residuals.largest_residual(output));
    hessian = std::max(hessian, residuals.largest_hessian(output));
  }
  const double weight = by_hessian ? hessian : static_cast<float>(weights.largest());
  // The narrow scales are float32, which must hold them.
  narrow = n_outputs == 1 && peers.total_rows >= kFewestNarrowRows &&
           residuals.are_of_like_size() && std::min(residual, weight) > 1e-25;
  const int weight_bits = std::max(1, layout.weight_bits() - layout.count_bits);
  value_scale_ = scale_for(residual, narrow ? Narrow::kTermBits : term_bits(peers.total_rows));
  weight_scale_ =
      scale_for(weight, narrow ? std::min(Narrow::kTermBits, weight_bits) : weight_bits);
  layout.value_unit = 1 / value_scale_;
  layout.weight_unit = 1 / weight_scale_;
}

// A loop of its own, so that the scattered reads overlap.
void SlopeTerms::fetch(std::span<const Row> rows, Slope* __restrict out) const {
  const Slope* const slopes = slopes_;
#pragma GCC unroll 4
  for (size_t i = 0; i < rows.size(); ++i) out[i] = slopes[rows[i]];
  if (by_hessian_) return;
  for (size_t i = 0; i < rows.size(); ++i) {
    out[i].hessian = weights_ == nullptr ? 1.0f : static_cast<float>(weights_[rows[i]]);
  }
}

int64_t SlopeTerms::round_weight(double weight, Row row) const {
  const auto dice = static_cast<int32_t>(row_bits(key_, first_row_ + row) >> 24);
  return nearest(weight * weight_scale_ + (dice - 127.5) / 256);
}

void SlopeTerms::gather_narrow(std::span<const Row> rows, int64_t* __restrict out) const {
  Slope slopes[Scratch::kChunk];
  fetch(rows, slopes);
  // Terms are first given 16 bits of fraction, to which 16 random bits are added.
  const auto value_scale = static_cast<float>(value_scale_ * 65536);
  const auto weight_scale = static_cast<float>(weight_scale_ * 65536);
  vectorised([=, &slopes, key = key_, first_row = first_row_] {
    int64_t* __restrict const cells = out;
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint32_t dice = row_bits(key, first_row + rows[i]);
      const int32_t value = int32_t(slopes[i].residual * value_scale) + int32_t(dice & 0xFFFF);
      const int32_t weight = int32_t(slopes[i].hessian * weight_scale) + int32_t(dice >> 16);
      cells[i] = Narrow::one_row(value >> 16, weight >> 16);
    }
  });
}

void SlopeTerms::gather(std::span<const Row> rows, int64_t* __restrict out) const {
  if (layout.shape == Shape::vector) return vectorised([&] { gather_vectors(rows, out); });
  if (narrow) {
    gather_narrow(rows, out);
    for (size_t i = rows.size(); i-- > 0;) {
      const int64_t cell = out[i];
      out[2 * i] = Narrow::value(cell);
      out[2 * i + 1] = Narrow::packed(cell, layout.count_bits);
    }
    return;
  }
  Slope slopes[Scratch::kChunk];
  fetch(rows, slopes);
  vectorised([&slopes, rows, out, terms = *this] {
    int64_t* __restrict const pairs = out;
    for (size_t i = 0; i < rows.size(); ++i) {
      pairs[2 * i] = nearest(slopes[i].residual * terms.value_scale_);
      pairs[2 * i + 1] = terms.layout.one_row(terms.round_weight(slopes[i].hessian, rows[i]));
    }
  });
}

// One weight serves all outputs: the mean of their hessians.
void SlopeTerms::gather_vectors(std::span<const Row> rows, int64_t* __restrict out) const {
  const size_t n_values = layout.n_values, width = layout.width;
  const double value_scale = value_scale_, hessian_scale = weight_scale_;
  for (size_t i = 0; i < rows.size(); ++i, out += width) {
    if (i + 8 < rows.size()) __builtin_prefetch(slopes_ + rows[i + 8] * n_values);
    const Slope* const slopes = slopes_ + rows[i] * n_values;
    int64_t hessians = 0;
    for (size_t k = 0; k < n_values; ++k) {
      out[k] = nearest(slopes[k].residual * value_scale);
      hessians += nearest(slopes[k].hessian * hessian_scale);
    }
    const double weight = by_hessian_ ? double(hessians) / (hessian_scale * double(n_values))
                          : weights_  ? weights_[rows[i]]
                                      : 1.0;
    out[n_values] = layout.one_row(round_weight(weight, rows[i]));
    std::fill(out + n_values + 1, out + width, 0);
  }
}

}  // namespace woodlot
