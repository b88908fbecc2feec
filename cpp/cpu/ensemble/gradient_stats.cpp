#include "cpu/ensemble/gradient_stats.hpp"

#include "cpu/runtime/simd.hpp"
#include "platform/compiler.hpp"

namespace woodlot {

GradientStats::GradientStats(TreeGradients gradients, const GradientSampler* sampler, Key key)
    : gradients_(gradients),
      sampler_(sampler),
      key_(child_key(key, Stream::rounding)),
      first_row_(static_cast<uint32_t>(gradients.fold.data().communicator.first_row)) {
  const int64_t total_rows = gradients.fold.data().communicator.total_rows;
  const int n_outputs = gradients.n_outputs;
  layout = SumLayout(n_outputs > 1 ? SumShape::vector : SumShape::pair, n_outputs, total_rows);
  const double residual =
      std::max(gradients.largest_residual(), sampler ? sampler->largest_residual() : 0.0);
  const double weight =
      std::max(gradients.largest_weight(), sampler ? sampler->largest_weight() : 0.0);
  // The quantized scales are float32, which must hold them.
  quantized = n_outputs == 1 && total_rows >= kFewestQuantizedRows &&
              gradients.fold.residuals_are_alike() && std::min(residual, weight) > 1e-25;
  const int weight_bits = std::max(1, layout.weight_bits() - layout.count_bits);
  value_scale_ = scale_for(residual, quantized ? QuantizedPair::kTermBits : term_bits(total_rows));
  weight_scale_ =
      scale_for(weight, quantized ? std::min(QuantizedPair::kTermBits, weight_bits) : weight_bits);
  layout.value_unit = 1 / value_scale_;
  layout.weight_unit = 1 / weight_scale_;
}

void GradientStats::write(size_t begin, size_t n, uint8_t* in, int64_t* out) const {
  float read[kMostRows], drawn[kMostRows];
  const float* weights = read;
  if (gradients_.by_hessian && gradients_.n_outputs == 1) {
    weights = gradients_.fold.hessians(gradients_.first_output) + begin;
  } else {
    gradients_.read_weights(begin, n, read);
  }
  if (sampler_ != nullptr) sampler_->draw(begin, n, weights, in, drawn);
  const float* const factors = sampler_ != nullptr ? drawn : kOnes<float, kMostRows>.data();
  quantized ? write_quantized(begin, n, weights, factors, out)
            : write_exact(begin, n, weights, factors, out);
}

// Terms are first given 16 bits of fraction, to which 16 random bits are added.
void GradientStats::write_quantized(size_t begin, size_t n, const float* weights,
                                    const float* factors, int64_t* out) const {
  const auto value_scale = static_cast<float>(value_scale_ * 65536);
  const auto weight_scale = static_cast<float>(weight_scale_ * 65536);
  vectorised([=, residuals = gradients_.residuals(0) + begin, key = key_,
              first = uint32_t(first_row_ + begin)] {
    int64_t* __restrict const cells = out;
    for (size_t i = 0; i < n; ++i) {
      const uint32_t dice = row_bits(key, first + uint32_t(i));
      const int32_t value =
          int32_t(residuals[i] * factors[i] * value_scale) + int32_t(dice & 0xFFFF);
      const int32_t weight = int32_t(weights[i] * factors[i] * weight_scale) + int32_t(dice >> 16);
      cells[i] = QuantizedPair::one_row(value >> 16, weight >> 16);
    }
  });
}

// Four lanes at a time are worked out for all the rows, and then laid side by side.
void GradientStats::write_exact(size_t begin, size_t n, const float* weights, const float* factors,
                                int64_t* out) const {
  vectorised([=, self = *this] {
    const auto fill_lane = [&](int lane, int64_t* __restrict terms) {
      if (lane < self.layout.n_values) {
        const float* const residuals = self.gradients_.residuals(lane) + begin;
        for (size_t i = 0; i < n; ++i)
          terms[i] = nearest(residuals[i] * factors[i] * self.value_scale_);
      } else if (lane == self.layout.n_values) {
        for (size_t i = 0; i < n; ++i) {
          const auto dice =
              int32_t(row_bits(self.key_, uint32_t(self.first_row_ + begin + i)) >> 24);
          const double weight = weights[i] * factors[i] * self.weight_scale_;
          terms[i] = self.layout.one_row(nearest(weight + (dice - 127.5) / 256));
        }
      } else {
        std::fill_n(terms, n, 0);
      }
    };
    const size_t width = self.layout.width;
    int64_t lanes[4][kMostRows];
    for (size_t first = 0; first < width; first += 4) {
      for (size_t k = 0; k < std::min<size_t>(4, width); ++k) fill_lane(int(first + k), lanes[k]);
      if (width == 2) {
        for (size_t i = 0; i < n; ++i) out[2 * i] = lanes[0][i], out[2 * i + 1] = lanes[1][i];
        return;
      }
      int64_t quads[4 * kMostRows];
      for (size_t i = 0; i < n; ++i) {
        for (size_t k = 0; k < 4; ++k) quads[4 * i + k] = lanes[k][i];
      }
      for (size_t i = 0; i < n; ++i) {
        *reinterpret_cast<Int64x4*>(out + i * width + first) =
            *reinterpret_cast<Int64x4*>(quads + 4 * i);
      }
    }
  });
}

}  // namespace woodlot
