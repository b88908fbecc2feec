// Reading features from a user's table, a block of rows at a time, without copying the table.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {

// The type of a column's cells, given as a zero of that type.
using ValueType = std::variant<double, float, int64_t, int32_t, std::int16_t, std::int8_t, uint64_t,
                               uint32_t, uint16_t, uint8_t, bool>;

// What is made of a column. The calendar parts read microseconds since 1970.
enum class Reading {
  value,
  category,
  lookup,
  month,
  day,
  weekday,
  day_of_year,
  hour,
  word,
  word_sum
};

struct Feature {
  int column = 0;
  Reading reading = Reading::value;
  int n_codes = 0;  // a categorical feature's number of codes, or else the number of a word
  // This is a number for a missing value and then for each code, or a base and then a number for
  // each word, or a time zone's offsets.
  std::vector<double> lookup;

  int word() const { return n_codes; }
};

// The rows at which a feature may not be 0, ascending, and its values there.
struct StoredValues {
  std::vector<uint32_t> rows;
  std::vector<double> values;
};

class Source {
 public:
  struct Column {
    const char* data;
    int64_t stride;  // in bytes
    ValueType type;

    // If set, the column is text: each row has a run of ascending, distinct words.
    const int64_t* word_start = nullptr;
    const int32_t* words = nullptr;

    // A sparse column has `data` only for these ascending rows, and holds `fill` in the others.
    bool is_sparse = false;
    std::span<const int32_t> stored_rows = {};
    double fill = 0.0;

    std::span<const int32_t> words_of(int64_t row) const {
      return {words + word_start[row], words + word_start[row + 1]};
    }
  };

  size_t n_rows = 0;
  int n_columns = 0;
  const int64_t* rows = nullptr;  // ascending positions in the data, if not all are used

  // Either one entry for each column, or the first column of a matrix and the step to the next.
  std::vector<Column> columns;
  Column matrix{};
  int64_t column_stride = 0;

  // If set, `matrix` holds the entries of a compressed sparse column matrix.
  const int32_t* entry_start = nullptr;
  const int32_t* entry_row = nullptr;

  // This is true if the table is best read by its stored values.
  bool is_mostly_zero = false;

  // Writes the feature for rows [begin, begin + n). A missing value is NaN; a category is its code,
  // or -1 for a missing value.
  void read(const Feature& feature, size_t begin, size_t n, double* out) const;

  // Writes one row's value of each feature in `used`, at that feature's index.
  void read_row(std::span<const Feature> features, std::span<const int> used, size_t row,
                double* out) const;

  // Tells whether the feature's column is sparse, and the feature is 0 where nothing is stored.
  bool is_sparse(const Feature& feature) const {
    const Column column = column_at(feature.column);
    return column.is_sparse && column.fill == 0.0 &&
           (feature.reading == Reading::value ||
            (feature.reading == Reading::category && feature.n_codes > 0));
  }

  // Reads the stored values, with rows counted from `begin`. A sparse column costs its entries.
  void read_stored(const Feature& feature, size_t begin, size_t n, StoredValues& out) const;

  // Calls task(index, rows, values) with each feature's stored values.
  template <class Task>
  void for_each_stored(std::span<const Feature> features, int n_threads, Task task) const {
    parallel_blocks(features.size(), 64, n_threads, [&](size_t begin, size_t end, int) {
      StoredValues stored;
      for (size_t i = begin; i < end; ++i) {
        read_stored(features[i], 0, n_rows, stored);
        task(i, stored.rows, stored.values);
      }
    });
  }

 private:
  Column column_at(int index) const;
  bool is_text(int column) const { return !columns.empty() && columns[column].word_start; }
  void read_words(const Feature& feature, size_t begin, size_t n, double* out) const;
  void read_column(int column, size_t begin, size_t n, double* out) const;
};

}  // namespace woodlot
