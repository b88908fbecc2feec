#include "cpu/data/source.hpp"

#include <chrono>
#include <cstring>

namespace woodlot {
namespace {

template <class T>
double cell(const Source::Column& column, int64_t row) {
  const char* address = column.data + row * column.stride;
  if constexpr (std::is_same_v<T, bool>) {
    return *address != 0;
  } else {
    T value;
    std::memcpy(&value, address, sizeof value);
    return static_cast<double>(value);
  }
}

double code(double x, size_t n_codes) { return x >= 0 && x < double(n_codes) ? x : -1.0; }

double calendar_part(double microseconds, Reading part) {
  using namespace std::chrono;
  constexpr double kDay = 86400e6, kMostDays = 1e7;  // within chrono's years
  const double whole_days = std::floor(microseconds / kDay);
  if (!(std::abs(whole_days) < kMostDays)) return kNan;
  if (part == Reading::hour) return (microseconds - whole_days * kDay) / 3600e6;
  const sys_days date{days{static_cast<int>(whole_days)}};
  if (part == Reading::weekday) return weekday{date}.iso_encoding();
  const year_month_day civil{date};
  if (part == Reading::month) return unsigned{civil.month()};
  if (part == Reading::day) return unsigned{civil.day()};
  return double((date - sys_days{civil.year() / January / 1}).count() + 1);
}

// `offsets` is empty for UTC, or else ascending instants from -inf, and then each one's offset.
double local_time(double microseconds, std::span<const double> offsets) {
  if (offsets.empty()) return microseconds;
  const auto starts = offsets.first(offsets.size() / 2);
  const size_t n_begun = std::ranges::upper_bound(starts, microseconds) - starts.begin();
  return microseconds + offsets[starts.size() + n_begun - 1];
}

}  // namespace

Source::Column Source::column_at(int index) const {
  if (!columns.empty()) return columns[index];
  Column column = matrix;
  column.data += index * column_stride;
  if (entry_start != nullptr) {
    column.data += entry_start[index] * column.stride;
    column.is_sparse = true;
    column.stored_rows = {entry_row + entry_start[index], entry_row + entry_start[index + 1]};
  }
  return column;
}

void Source::read_column(int index, size_t begin, size_t n, double* out) const {
  if (is_text(index)) {
    std::fill_n(out, n, kNan);
    return;
  }
  const Column column = column_at(index);
  const int64_t* const picked = rows;
  const auto read_as = [&]<class T>(T) {
    if (column.is_sparse) {
      const auto first = column.stored_rows.begin(), end = column.stored_rows.end();
      auto entry = first;
      if (picked == nullptr) {
        std::fill_n(out, n, column.fill);
        entry = std::lower_bound(entry, end, int64_t(begin));
        for (; entry != end && size_t(*entry) < begin + n; ++entry) {
          out[*entry - begin] = cell<T>(column, entry - first);
        }
        return;
      }
      for (size_t i = 0; i < n; ++i) {
        const int64_t row = picked[begin + i];
        if (entry != end && *entry < row) entry = std::lower_bound(entry, end, row);
        out[i] = entry != end && *entry == row ? cell<T>(column, entry - first) : column.fill;
      }
    } else if (picked != nullptr) {
      for (size_t i = 0; i < n; ++i) out[i] = cell<T>(column, picked[begin + i]);
    } else {
      for (size_t i = 0; i < n; ++i) out[i] = cell<T>(column, int64_t(begin + i));
    }
  };
  std::visit(read_as, column.type);
}

// A column that is not text has no words.
void Source::read_words(const Feature& feature, size_t begin, size_t n, double* out) const {
  const bool is_sum = feature.reading == Reading::word_sum;
  std::fill_n(out, n, is_sum ? feature.lookup[0] : 0.0);
  if (!is_text(feature.column)) return;
  for (size_t i = 0; i < n; ++i) {
    const auto words = columns[feature.column].words_of(rows ? rows[begin + i] : begin + i);
    if (!is_sum) {
      out[i] = std::ranges::binary_search(words, feature.word());
      continue;
    }
    for (int32_t word : words) {
      if (size_t(word) < feature.lookup.size() - 1) out[i] += feature.lookup[1 + word];
    }
  }
}

void Source::read_stored(const Feature& feature, size_t begin, size_t n, StoredValues& out) const {
  out.rows.clear();
  out.values.clear();
  const auto keep = [&](size_t row, double value) {
    out.rows.push_back(static_cast<uint32_t>(row));
    out.values.push_back(value);
  };
  if (n == 0) return;
  if (!is_sparse(feature)) {
    double values[512];
    for (size_t done = 0; done < n; done += std::size(values)) {
      const size_t size = std::min(std::size(values), n - done);
      read(feature, begin + done, size, values);
      for (size_t i = 0; i < size; ++i) {
        if (values[i] != 0) keep(done + i, values[i]);
      }
    }
    return;
  }
  const int64_t first = rows ? rows[begin] : int64_t(begin),
                last = rows ? rows[begin + n - 1] : int64_t(begin + n - 1);
  const Column column = column_at(feature.column);
  const auto start = column.stored_rows.begin(), end = column.stored_rows.end();
  auto entry = std::lower_bound(start, end, first);
  const auto read_as = [&]<class T>(T) {
    for (size_t row = begin; entry != end && *entry <= last; ++entry) {
      row = rows ? std::lower_bound(rows + row, rows + begin + n, *entry) - rows : *entry;
      if (rows && rows[row] != *entry) continue;
      const double x = cell<T>(column, entry - start);
      keep(row - begin, feature.reading == Reading::category ? code(x, feature.n_codes) : x);
    }
  };
  std::visit(read_as, column.type);
}

void Source::read_row(std::span<const Feature> features, std::span<const int> used, size_t row,
                      double* out) const {
  const bool is_dense_matrix = columns.empty() && entry_start == nullptr;
  // A row of a dense matrix is read as a column whose cells are `column_stride` apart.
  const int64_t start = is_dense_matrix ? (rows ? rows[row] : int64_t(row)) * matrix.stride : 0;
  const Column cells{matrix.data + start, column_stride, matrix.type};
  const auto read_as = [&]<class T>(T) {
    for (int feature : used) {
      if (is_dense_matrix && features[feature].reading == Reading::value) {
        out[feature] = cell<T>(cells, features[feature].column);
      } else {
        read(features[feature], row, 1, out + feature);
      }
    }
  };
  std::visit(read_as, matrix.type);
}

void Source::read(const Feature& feature, size_t begin, size_t n, double* out) const {
  if (feature.reading == Reading::word || feature.reading == Reading::word_sum) {
    return read_words(feature, begin, n, out);
  }
  read_column(feature.column, begin, n, out);
  switch (feature.reading) {
    case Reading::value:
      break;
    case Reading::category:
      for (size_t i = 0; i < n; ++i) out[i] = code(out[i], feature.n_codes);
      break;
    case Reading::lookup:
      for (size_t i = 0; i < n; ++i) {
        out[i] = feature.lookup[static_cast<int>(code(out[i], feature.lookup.size() - 1)) + 1];
      }
      break;
    default:
      for (size_t i = 0; i < n; ++i)
        out[i] = calendar_part(local_time(out[i], feature.lookup), feature.reading);
  }
}

}  // namespace woodlot
