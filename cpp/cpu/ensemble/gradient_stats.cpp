#include "cpu/ensemble/gradient_stats.hpp"

#include "cpu/runtime/simd.hpp"
#include "platform/compiler.hpp"

namespace woodlot {

GradientStats::GradientStats(TreeGradients gradients, const TreePlan& plan, const RowSample& sample)
    : gradients_(gradients), plan_(plan), sample_(sample) {
  layout = plan.scales.layout;
  quantized = plan.scales.quantized;
}

void GradientStats::write(size_t begin, size_t n, uint8_t* in, int64_t* out) const {
  float read[kMostRows], drawn[kMostRows];
  const float* weights = read;
  if (gradients_.by_hessian && gradients_.n_outputs == 1) {
    weights = gradients_.hessians(0) + begin;
  } else {
    read_weights(begin, n, read);
  }
  if (!plan_.draw.draws_all()) draw(begin, n, weights, in, drawn);
  const float* const factors = plan_.draw.draws_all() ? kOnes<float, kMostRows>.data() : drawn;
  quantized ? write_quantized(begin, n, weights, factors, out)
            : write_exact(begin, n, weights, factors, out);
}

void GradientStats::copy_terms(double* out) const {
  const int n_values = layout.n_values, width = quantized ? 1 : layout.width;
  std::vector<int64_t> cells(kMostRows * width);
  uint8_t in[kMostRows];
  for (size_t begin = 0; begin < gradients_.n_rows; begin += kMostRows) {
    const size_t n = std::min(kMostRows, gradients_.n_rows - begin);
    sample_.mark(begin, n, in);
    write(begin, n, in, cells.data());
    for (size_t i = 0; i < n; ++i) {
      const int64_t* const row = &cells[i * width];
      for (int k = 0; k < n_values; ++k) {
        const int64_t value = quantized ? QuantizedPair::value(*row) : row[k];
        *out++ = in[i] ? double(value) * layout.value_unit : 0.0;
      }
      const int64_t packed =
          quantized ? QuantizedPair::packed(*row, layout.count_bits) : row[n_values];
      *out++ = in[i] ? double(layout.weight(packed)) * layout.weight_unit : 0.0;
      *out++ = in[i];
    }
  }
}

// This is TreeGradients::weight, with the loop over the rows inside so that it vectorises.
void GradientStats::read_weights(size_t begin, size_t n, float* weights) const {
  vectorised([=, gradients = gradients_] {
    if (gradients.by_hessian) {
      double sums[kMostRows];
      std::fill_n(sums, n, 0.0);
      for (int k = 0; k < gradients.n_outputs; ++k) {
        const float* const hessians = gradients.hessians(k) + begin;
        for (size_t i = 0; i < n; ++i) sums[i] += hessians[i];
      }
      for (size_t i = 0; i < n; ++i) weights[i] = static_cast<float>(sums[i] / gradients.n_outputs);
    } else if (const double* given = gradients.weights.data()) {
      std::copy_n(given + begin, n, weights);
    } else {
      std::fill_n(weights, n, 1.0f);
    }
  });
}

// Takes away the marks of the rows that are not drawn, and sets each row's factor.
void GradientStats::draw(size_t begin, size_t n, const float* weights, uint8_t* in,
                         float* factors) const {
  vectorised([=, gradients = gradients_, draw = plan_.draw, sample = sample_] {
    float squares[kMostRows];
    uint32_t units[kMostRows];
    for (size_t i = 0; i < n; ++i) {
      squares[i] = draw.square_of_weight(weights[i]);
      units[i] = static_cast<uint32_t>(sample.first_row + begin + i);
    }
    if (sample.units != nullptr) std::copy_n(sample.units + begin, n, units);
    for (int k = 0; k < gradients.n_outputs; ++k) {
      const float* const residuals = gradients.residuals(k) + begin;
      for (size_t i = 0; i < n; ++i) squares[i] += draw.square_of_residual(residuals[i]);
    }
    uint8_t* __restrict const marks = in;
    float* __restrict const out = factors;
    for (size_t i = 0; i < n; ++i) {
      out[i] = draw.factor(squares[i], row_bits(sample.key, units[i]));
      marks[i] &= out[i] != 0;
    }
  });
}

void GradientStats::write_quantized(size_t begin, size_t n, const float* weights,
                                    const float* factors, int64_t* out) const {
  vectorised([=, residuals = gradients_.residuals(0) + begin, scales = plan_.scales,
              first = uint32_t(sample_.first_row + begin)] {
    int64_t* __restrict const cells = out;
    for (size_t i = 0; i < n; ++i) {
      const auto [value, weight] =
          scales.quantize(residuals[i] * factors[i], weights[i] * factors[i], first + uint32_t(i));
      cells[i] = QuantizedPair::one_row(value, weight);
    }
  });
}

// Four lanes at a time are worked out for all the rows, and then laid side by side.
void GradientStats::write_exact(size_t begin, size_t n, const float* weights, const float* factors,
                                int64_t* out) const {
  vectorised([=, gradients = gradients_, scales = plan_.scales,
              first_place = uint32_t(sample_.first_row + begin)] {
    const auto fill_lane = [&](int lane, int64_t* __restrict terms) {
      if (lane < scales.layout.n_values) {
        const float* const residuals = gradients.residuals(lane) + begin;
        for (size_t i = 0; i < n; ++i) terms[i] = scales.exact_value(residuals[i] * factors[i]);
      } else if (lane == scales.layout.n_values) {
        for (size_t i = 0; i < n; ++i) {
          terms[i] = scales.exact_weight(weights[i] * factors[i], first_place + uint32_t(i));
        }
      } else {
        std::fill_n(terms, n, 0);
      }
    };
    const size_t width = scales.layout.width;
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
