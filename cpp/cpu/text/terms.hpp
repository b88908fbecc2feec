// Cutting an ASCII text into terms. Python cuts any other text by the same rules, which are in
// data/text/tokens.py. A saved vocabulary is matched against the terms, so the rules are part of
// the model file's format.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace woodlot {

// An ASCII text in lower case, or else the terms that a text has been cut into.
using Text = std::variant<std::string_view, std::vector<std::string_view>>;

// Calls visit(term) for each word, pair of neighbouring words and lone sign. A term may come twice.
void for_each_term(const Text& text, bool keeps_signs,
                   const std::function<void(std::string_view)>& visit);

}  // namespace woodlot
