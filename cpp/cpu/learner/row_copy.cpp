#include "cpu/learner/row_copy.hpp"

#include <cstring>

namespace woodlot {

// A feature group is copied by row. A feature that has no place of its own there is copied alone.
void RowCopy::fill(const HistogramInput& input, std::span<const Row> rows) {
  constexpr size_t kBytes = FeatureGroup::kMostBytes;
  const BinMatrix& matrix = *input.matrix;
  const size_t n = rows.size(), room = std::bit_ceil(n);
  originals_.assign(rows.begin(), rows.end());
  width_ = input.layout().row_width();
  stats_.reserve(room * width_);
  input.table.gather(rows, stats_.data());

  columns_.resize(matrix.n_features());
  bins_.reserve(room * (matrix.n_features() + matrix.groups().all().size() * kBytes) + kBytes);
  uint16_t* next = bins_.data();
  for (const FeatureGroup& group : matrix.groups().all()) {
    uint8_t* const to = reinterpret_cast<uint8_t*>(next);
    const uint8_t* const from = group.rows.data();
    for (size_t i = 0, stride = group.stride; i < n && stride > 0; ++i)
      std::memcpy(to + i * stride, from + rows[i] * stride, kBytes);
    next += (n * group.stride + 1) / 2;
    for (int feature = group.first_feature; feature < group.end_feature; ++feature) {
      const BinColumn& column = matrix.groups().column(feature);
      if (column.data != matrix.column(feature).data) {
        columns_[feature] = {to + (column.data - from), column.stride, column.wide};
      } else {
        column.read(rows, next);
        columns_[feature] = {reinterpret_cast<uint8_t*>(next), 1, true};
        next += n;
      }
    }
  }
}

void RowCopy::gather(std::span<const Row> rows, int64_t* __restrict out) const {
  const int64_t* const stats = stats_.data();
  if (width_ == 2) {
    for (size_t i = 0; i < rows.size(); ++i) std::memcpy(out + 2 * i, stats + 2 * rows[i], 16);
  } else {
    for (Row row : rows) out = std::copy_n(stats + row * width_, width_, out);
  }
}

}  // namespace woodlot
