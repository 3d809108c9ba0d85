#pragma once

#include <catch2/catch.hpp>
#include <sstream>
#include <string>

inline auto Mentions(const std::string& text) { return Catch::Matchers::Contains(text); }

// Records that part of the current case did not run. CTest reports the case as skipped, unless it also fails.
void report_skip(const std::string& reason);

// Reports a skip and returns from the current function.
// NOLINTBEGIN(bugprone-macro-parentheses): the reason may be a chain of <<
#define SKIP_TEST(reason)                                    \
    do {                                                     \
        report_skip((std::ostringstream() << reason).str()); \
        return;                                              \
    } while (false)
// NOLINTEND(bugprone-macro-parentheses)
