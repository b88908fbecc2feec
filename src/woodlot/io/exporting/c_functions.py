"""The C source that is the same for every model."""

HEADER = """\
/* A model from Woodlot. It is C99, and needs only the maths library (-lm).

   woodlot_predict takes one row. Its inputs and outputs are named, in order, in woodlot_inputs and
   woodlot_outputs. A missing value is NAN. A date, a time or a duration is in microseconds. A
   category that is text is what woodlot_category returns for it. A predicted class is a position
   in woodlot_classes.

   To use the model from another file, define WOODLOT_DECLARATIONS_ONLY there and include this one.
   The functions keep no state, so threads may call them at once. */

#include <stddef.h>

#ifdef __cplusplus
extern "C" {{
#endif

enum {{ WOODLOT_N_INPUTS = {n_inputs}, WOODLOT_N_OUTPUTS = {n_outputs}, \
WOODLOT_N_CLASSES = {n_classes} }};

/* A text in UTF-8. Its length is in bytes, and it may hold NUL. */
typedef struct {{ const char *bytes; size_t length; }} woodlot_text;

/* Each list ends with a text whose bytes are NULL. */
extern const woodlot_text woodlot_inputs[], woodlot_outputs[], woodlot_classes[];

/* Returns what stands for a text in row[input], or NAN if the text is NULL or no category. */
double woodlot_category(int input, const char *bytes, size_t length);

void woodlot_predict(const double *row, double *outputs);

#ifdef __cplusplus
}}
#endif

#ifndef WOODLOT_DECLARATIONS_ONLY

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Missing values are NaN, so this file cannot be compiled with -ffast-math."
#endif

#include <math.h>
#include <stdint.h>

/* A child that is negative is a leaf, and its complement is a row of the values. A split on
   categories has the number of a set as its threshold. */
struct split {{ double threshold; int32_t feature, left, right; uint8_t missing_left, is_set; }};
struct tree {{ double weight; int32_t root, output; }};
struct spelling {{ woodlot_text text; int32_t code; }};
struct categories {{
  const struct spelling *exact, *loose;
  size_t n_exact, n_loose;
  double unseen;
}};

"""

CATEGORY = """\
static int is_space(char c) { return c == ' ' || (c >= '\\t' && c <= '\\r'); }

/* Searches spellings that are sorted by length and then by bytes. A loose search reads A to Z as
   lower case. */
static const struct spelling *find_spelling(const struct spelling *spellings, size_t end,
                                            woodlot_text text, int is_loose) {
  size_t begin = 0;
  while (begin < end) {
    const size_t middle = begin + (end - begin) / 2;
    const woodlot_text known = spellings[middle].text;
    int order = (text.length > known.length) - (text.length < known.length);
    for (size_t i = 0; order == 0 && i < text.length; ++i) {
      int byte = (unsigned char)text.bytes[i];
      if (is_loose && byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
      order = byte - (unsigned char)known.bytes[i];
    }
    if (order == 0) return &spellings[middle];
    if (order < 0) end = middle;
    else begin = middle + 1;
  }
  return NULL;
}

double woodlot_category(int input, const char *bytes, size_t length) {
  if (bytes == NULL || input < 0 || input >= WOODLOT_N_INPUTS) return NAN;
  const struct categories *known = &categories[input];
  woodlot_text text = {bytes, length};
  const struct spelling *found = find_spelling(known->exact, known->n_exact, text, 0);
  if (found != NULL) return found->code;
  while (text.length > 0 && is_space(text.bytes[0])) ++text.bytes, --text.length;
  while (text.length > 0 && is_space(text.bytes[text.length - 1])) --text.length;
  found = find_spelling(known->loose, known->n_loose, text, 1);
  if (found != NULL) return found->code;
  return text.length > 0 ? known->unseen : NAN;
}

"""

FUNCTIONS = {
    "add_trees": """\
/* Tells whether a code is among some ascending ones. */
static int is_among(double code, const uint16_t *codes, int32_t begin, int32_t end) {
  while (begin < end) {
    const int32_t middle = begin + (end - begin) / 2;
    if (codes[middle] == code) return 1;
    if (codes[middle] > code) end = middle;
    else begin = middle + 1;
  }
  return 0;
}

/* Adds each tree's weighted leaf, which has `width` values, to the scores, and returns them. */
static double *add_trees(const struct tree *trees, size_t n_trees, const struct split *splits,
                         const int32_t *set_starts, const uint16_t *codes, const double *values,
                         size_t width, const double *features, double *scores) {
  for (const struct tree *tree = trees; tree < trees + n_trees; ++tree) {
    int32_t node = tree->root;
    while (node >= 0) {
      const struct split *split = &splits[node];
      const double x = features[split->feature];
      int is_left = split->missing_left;
      if (split->is_set) {
        const int32_t *set = &set_starts[(int32_t)split->threshold];
        is_left ^= is_among(x, codes, set[0], set[1]);
      } else if (!isnan(x)) {
        is_left = x <= split->threshold;
      }
      node = is_left ? split->left : split->right;
    }
    const double *leaf = values + (size_t)~node * width;
    for (size_t k = 0; k < width; ++k) scores[(size_t)tree->output + k] += tree->weight * leaf[k];
  }
  return scores;
}
""",
    "look_up": """\
/* Returns values[k], where k counts the ascending edges that x is at or beyond. */
static double look_up(double x, const double *edges, const double *values, size_t n_edges) {
  size_t begin = 0, end = n_edges;
  while (begin < end) {
    const size_t middle = begin + (end - begin) / 2;
    if (x < edges[middle]) end = middle;
    else begin = middle + 1;
  }
  return values[begin];
}
""",
    "largest": """\
static double largest(const double *values, size_t n) {
  double top = values[0];
  for (size_t i = 1; i < n; ++i) top = values[i] > top ? values[i] : top;
  return top;
}
""",
    "weight_up_to": """\
static double weight_up_to(double x, const double *values, const double *weights, size_t n) {
  double total = 0;
  for (size_t i = 0; i < n; ++i) total += values[i] <= x ? weights[i] : 0;
  return total;
}
""",
}
"""The functions that a program may call. A file has only those that it does, or compilers warn."""
