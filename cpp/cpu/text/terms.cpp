#include "cpu/text/terms.hpp"

namespace woodlot {
namespace {

bool is_among(char c, std::string_view characters) { return characters.find(c) != characters.npos; }

// Each method says something of the place `at`. Beyond either end, the text has spaces.
struct Characters {
  char operator[](size_t at) const { return at < text.size() ? text[at] : ' '; }
  bool is_digit(size_t at) const { return (*this)[at] >= '0' && (*this)[at] <= '9'; }
  bool is_letter(size_t at) const {
    return ((*this)[at] >= 'a' && (*this)[at] <= 'z') || (*this)[at] == '_';
  }
  bool is_in_word(size_t at) const { return is_letter(at) || is_digit(at); }

  // A sign begins a word in -5 and .net, but not in 1-5 or at the end of a sentence.
  bool has_sign_before_word(size_t at) const {
    const char c = text[at];
    const bool suits = c == '.' ? is_in_word(at + 1) : (c == '-' || c == '+') && is_digit(at + 1);
    return suits && is_among((*this)[at - 1], " \t\n\r\f\v([,;:=/");
  }

  size_t end_of_word(size_t at) const {
    while (is_in_word(at) || ((*this)[at] == '\'' && is_in_word(at + 1))) ++at;
    return at;
  }

  // A sign ends a word in c++, c#, ab- and her2-, but not in salt+pepper or long-term.
  size_t length_of_sign_after_word(size_t at) const {
    if ((*this)[at] == '#') return !is_letter(at + 1);
    if ((*this)[at] == '-') {
      const bool is_short = !is_in_word(at - 2) || !is_in_word(at - 3);
      return !is_in_word(at + 1) && (*this)[at + 1] != '-' && (is_short || is_digit(at - 1));
    }
    size_t n = 0;
    while (n < 3 && (*this)[at + n] == '+') ++n;
    return n > 0 && is_letter(at + n) ? n - 1 : n;
  }

  // A lone sign is a term wherever it stands. A colon or semicolon is one only in a smiley.
  size_t length_of_lone_sign(size_t at) const {
    const char c = text[at];
    if (c == '<' || c == '>') return (*this)[at + 1] == '=' ? 2 : 1;
    if (c != ':' && c != ';') return c < 'a' && c != ' ' && is_among(c, "!?%$@#&*=+");
    const size_t mouth = at + ((*this)[at + 1] == '-' ? 2 : 1);
    return is_among((*this)[mouth], "()") && !is_in_word(mouth + 1) ? mouth + 1 - at : 0;
  }

  std::string_view text;
};

}  // namespace

void for_each_term(const Text& given, bool keeps_signs,
                   const std::function<void(std::string_view)>& visit) {
  if (const auto* terms = std::get_if<1>(&given)) {
    for (std::string_view term : *terms) visit(term);
    return;
  }
  const std::string_view text = std::get<0>(given);
  const Characters characters{text};
  std::string_view previous;
  std::string pair;
  for (size_t at = 0; at < text.size();) {
    const bool is_signed = keeps_signs && characters.has_sign_before_word(at);
    if (!is_signed && !characters.is_in_word(at)) {
      ++at;
      continue;
    }
    size_t end = characters.end_of_word(at + 1);
    if (keeps_signs) end += characters.length_of_sign_after_word(end);
    const std::string_view word = text.substr(at, end - at);
    visit(word);
    if (!previous.empty()) visit(pair.assign(previous).append(1, ' ').append(word));
    previous = word;
    at = end;
  }
  for (size_t at = 0; keeps_signs && at < text.size();) {
    const size_t length = characters.length_of_lone_sign(at);
    if (length > 0) visit(text.substr(at, length));
    at += length > 0 ? length : 1;
  }
}

}  // namespace woodlot
