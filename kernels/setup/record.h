#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <string>

#include "kernels/formats/input_file.h"
#include "kernels/setup/input.h"

namespace md {

// Keeps an Input's echo and stamp as its settings are decided. Checkpoints hold the stamp, so the text and the order
// of what goes into it must stay as they are from release to release.
class Record {
public:
    explicit Record(Input& input) : input_(input) {}

    template <class Value>
    void echo_only(std::string_view keyword, const Value& value) {
        if constexpr (std::is_same_v<Value, bool>) {
            echo_only(keyword, value ? "on" : "off");
        } else if constexpr (std::is_floating_point_v<Value>) {
            input_.echo.push_back(fmt::format("{} {:.10g}", keyword, value));
        } else {
            input_.echo.push_back(fmt::format("{} {}", keyword, value));
        }
    }

    template <class Value>
    void setting(std::string_view keyword, const Value& value) {
        echo_only(keyword, value);
        stamp(input_.echo.back());
    }

    // Returns what `reader` makes of the file.
    template <class Reader>
    auto read(std::string_view keyword, const std::filesystem::path& path, const Reader& reader,
              InputFile::Empty empty = InputFile::Empty::kRefused) {
        InputFile file(path, empty);
        auto result = reader(file);
        echo_only(keyword, file.name());
        stamp(fmt::format("{} {:016x}", keyword, file.digest()));
        return result;
    }

    void stamp(std::string_view text) { input_.stamp = hash_bytes(text, input_.stamp); }
    void note(std::string text) { input_.notes.push_back(std::move(text)); }

private:
    Input& input_;
};

}  // namespace md
