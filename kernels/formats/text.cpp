#include "kernels/formats/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <functional>

namespace md {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view word) {
    if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
    Number value{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
    return value;
}

std::string shift_letters(std::string_view text, char from, char to) {
    std::string result(text);
    for (char& c : result) {
        if (c >= from && c < from + 26) c = static_cast<char>(c - from + to);
    }
    return result;
}

}  // namespace

std::string_view trim(std::string_view text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

std::string lower(std::string_view text) { return shift_letters(text, 'A', 'a'); }
std::string upper(std::string_view text) { return shift_letters(text, 'a', 'A'); }

std::string_view take_word(std::string_view& text) {
    std::size_t start = 0;
    while (start < text.size() && is_blank(text[start])) ++start;
    std::size_t end = start;
    while (end < text.size() && !is_blank(text[end])) ++end;
    const std::string_view word = text.substr(start, end - start);
    text.remove_prefix(end);
    return word;
}

Words split(std::string_view text) {
    Words words;
    for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) words.push_back(word);
    return words;
}

// Faster than std::count.
std::int64_t line_ends_in(std::string_view text) {
    std::int64_t count = 0;
    for (std::size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++count;
    return count;
}

std::string expand_tabs(std::string_view line) {
    std::string expanded;
    for (std::size_t tab = line.find('\t'); tab != std::string_view::npos; tab = line.find('\t')) {
        expanded += line.substr(0, tab);
        expanded.append(8 - expanded.size() % 8, ' ');
        line.remove_prefix(tab + 1);
    }
    return expanded += line;
}

std::string_view columns(std::string_view line, std::size_t first, std::size_t width) {
    return trim(line.substr(std::min(first, line.size()), width));
}

std::optional<double> to_real(std::string_view word) {
    const std::optional<double> value = parse<double>(word);
    return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<std::int64_t> to_integer(std::string_view word) { return parse<std::int64_t>(word); }

std::string quote(std::string_view text) {
    constexpr std::size_t kLongest = 100;
    std::string shown(text.substr(0, kLongest));
    std::ranges::replace_if(shown, is_blank, ' ');
    // Text pasted from a web page has these, and they look like blanks.
    for (std::size_t at = shown.find("\xC2\xA0"); at != std::string::npos; at = shown.find("\xC2\xA0")) {
        shown.replace(at, 2, "<no-break space>");
    }
    return fmt::format("'{}{}'", shown, text.size() > kLongest ? "..." : "");
}

std::string_view Text::next_line() {
    if (at_end()) file_.fail(fmt::format("is cut short after line {}", line_number_));
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++line_number_;
    while (!line.empty() && is_blank(line.back())) line.remove_suffix(1);
    return line;
}

double Text::real(std::string_view word) const {
    const std::optional<double> value = to_real(word);
    if (!value) fail_at(word, word.empty() ? "a number is missing" : quote(word) + " is not a number");
    return *value;
}

int Text::integer(std::string_view word) const {
    const std::optional<std::int64_t> value = to_integer(word);
    if (!value) fail_at(word, word.empty() ? "a number is missing" : quote(word) + " is not a whole number");
    if (*value > INT_MAX || *value < -INT_MAX) fail_at(word, quote(word) + " is too large");
    return static_cast<int>(*value);
}

template <class Number>
std::vector<Number> Text::fields(std::string_view block, std::size_t width, std::size_t most) const {
    constexpr bool kReal = std::is_floating_point_v<Number>;
    std::vector<Number> numbers;
    numbers.reserve(std::min(most, block.size() / width + 1));
    for (std::string_view word = take_word(block); !word.empty(); word = take_word(block)) {
        // Fields are right-aligned, so only the first of those that touch can be narrower than `width`.
        const bool touching = word.size() > width && (!kReal || word.find('.') != word.rfind('.'));
        std::size_t length = touching ? (word.size() - 1) % width + 1 : word.size();
        for (; !word.empty(); word.remove_prefix(length), length = width) {
            if (numbers.size() == most) fail_at(word, fmt::format("more than the {} numbers expected", most));
            if constexpr (kReal) {
                numbers.push_back(real(word.substr(0, length)));
            } else {
                numbers.push_back(integer(word.substr(0, length)));
            }
        }
    }
    return numbers;
}

template std::vector<int> Text::fields(std::string_view, std::size_t, std::size_t) const;
template std::vector<double> Text::fields(std::string_view, std::size_t, std::size_t) const;

void Text::fail_at(std::string_view where, std::string_view cause) const {
    const std::less<> before;
    if (before(where.data(), text_.data()) || before(text_.data() + text_.size(), where.data())) fail(cause);
    const std::ptrdiff_t offset = where.data() - text_.data();
    file_.fail(1 + line_ends_in(std::string_view(text_).substr(0, offset)), cause);
}

}  // namespace md
