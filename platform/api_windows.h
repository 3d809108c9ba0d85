// What every source that calls Windows needs: handles, errors, and its spelling of text and paths.
#pragma once

#include <windows.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace platform::windows {

class Handle {
public:
    // Either of Windows' two ways of saying "none" gives an empty one.
    explicit Handle(HANDLE handle = nullptr) : handle_(handle == INVALID_HANDLE_VALUE ? nullptr : handle) {}
    Handle(Handle&& other) noexcept : handle_(other.release()) {}
    Handle& operator=(Handle&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Handle() {
        if (handle_ != nullptr) CloseHandle(handle_);
    }

    explicit operator bool() const { return handle_ != nullptr; }
    HANDLE get() const { return handle_; }
    HANDLE release() { return std::exchange(handle_, nullptr); }

private:
    HANDLE handle_;
};

// Throws std::system_error for GetLastError(), with the text "<action> <path>".
[[noreturn]] void throw_last_error(const char* action, const std::filesystem::path& path = {});

std::wstring wide(std::string_view text, UINT code_page = CP_UTF8);
std::string narrow(std::wstring_view text, UINT code_page = CP_UTF8);

// Absolute, with backslashes, and in the form that has no limit of 260 characters where it needs that.
std::wstring full_path(const std::filesystem::path& path);

// Calls a function that fills a buffer with a path and returns its length. Empty if it fails.
template <class Ask>
std::filesystem::path path_from(const Ask& ask) {
    std::wstring text(32768, L'\0');
    text.resize(ask(text.data(), static_cast<DWORD>(text.size())));
    return text;
}

std::filesystem::path system_folder();

// Virus scanners and indexers hold a file for a moment after it is written. Repeats `attempt` for some seconds while it
// fails as it would then, or with `also_passing`.
template <class Attempt>
bool despite_scanners(const Attempt& attempt, DWORD also_passing = ERROR_SHARING_VIOLATION) {
    for (DWORD pause = 1; !attempt(); pause += pause / 2 + 1) {
        const DWORD cause = GetLastError();
        const bool held = cause == ERROR_SHARING_VIOLATION || cause == ERROR_ACCESS_DENIED ||
                          cause == ERROR_LOCK_VIOLATION || cause == ERROR_USER_MAPPED_FILE;
        if (!(held || cause == also_passing) || pause > 2000) return false;
        Sleep(pause);
    }
    return true;
}

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// A file or a folder. Empty on failure, with the cause in GetLastError().
Handle try_open(const std::filesystem::path& path, DWORD access, DWORD disposition, DWORD sharing = kShareAll);

// Null if the library lacks it.
template <class Function>
Function* entry_point(HMODULE library, const char* name) {
    return reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(GetProcAddress(library, name)));
}

// In units of 100 ns.
inline long long ticks_of(FILETIME time) {
    return static_cast<long long>(time.dwHighDateTime) << 32 | time.dwLowDateTime;
}

}  // namespace platform::windows
