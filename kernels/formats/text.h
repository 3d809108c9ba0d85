// Lines, words and numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/formats/input_file.h"

namespace md {

using Words = std::vector<std::string_view>;

inline bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' '; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);

// Removes the first word from `text` and returns it. Empty if there is none.
std::string_view take_word(std::string_view& text);
Words split(std::string_view text);

std::int64_t line_ends_in(std::string_view text);

// For formats with fixed columns, with a tab stop every eight.
std::string expand_tabs(std::string_view line);

// The trimmed columns from `first`, counted from 0. A short line reads as if padded with blanks.
std::string_view columns(std::string_view line, std::size_t first, std::size_t width);

// Empty unless the whole word is a finite number.
std::optional<double> to_real(std::string_view word);
std::optional<std::int64_t> to_integer(std::string_view word);

// Users' text in quotes for a message: shortened, and without control characters.
std::string quote(std::string_view text);

// A whole text file and a position in it. Any view into its text can be traced to a line, for an error message.
class Text {
public:
    explicit Text(InputFile& file) : file_(file), text_(file.read_text()), rest_(text_) {}
    Text(const Text&) = delete;
    Text& operator=(const Text&) = delete;

    const InputFile& file() const { return file_; }
    std::string_view rest() const { return rest_; }
    bool at_end() const { return rest_.empty(); }

    // Without its line end or trailing blanks. Fails at the end of the file.
    std::string_view next_line();
    // Of the line last read.
    std::int64_t line_number() const { return line_number_; }

    double real(std::string_view word) const;
    int integer(std::string_view word) const;

    // The numbers in `block`, which Fortran wrote `width` columns each, so that wide ones may touch.
    // Fails if there are more than `most`, before storing them.
    template <class Number>
    std::vector<Number> fields(std::string_view block, std::size_t width, std::size_t most) const;

    // Names the line that holds `where`.
    [[noreturn]] void fail_at(std::string_view where, std::string_view cause) const;
    // Names the line last read.
    [[noreturn]] void fail(std::string_view cause) const { file_.fail(line_number_, cause); }

private:
    const InputFile& file_;
    std::string text_;
    std::string_view rest_;
    std::int64_t line_number_ = 0;
};

}  // namespace md
