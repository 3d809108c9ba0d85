// Every program starts here, so that its main() finds what it would on Linux: arguments and paths in UTF-8, streams
// that pass bytes unchanged, and no dialog boxes.
#include <fcntl.h>
#include <io.h>

#include <cstdlib>
#include <cwchar>
#include <locale>
#include <vector>

#include "platform/api_windows.h"

int portable_main(int count, char** arguments) asm("main");

// libstdc++ throws on a narrow path that is not valid UTF-8, such as a name in the system's code page. The linker
// substitutes this decoder, which yields U+FFFD instead, for std::codecvt_utf8_utf16<wchar_t>::do_in.
std::codecvt_base::result decode_path(const void* facet, std::mbstate_t& state, const char* from, const char* from_end,
                                      const char*& from_next, wchar_t* to, wchar_t* to_end,
                                      wchar_t*& to_next) asm("__wrap_" NARROW_PATH_DECODER);

std::codecvt_base::result decode_path(const void* /*facet*/, std::mbstate_t& /*state*/, const char* from,
                                      const char* from_end, const char*& from_next, wchar_t* to, wchar_t* to_end,
                                      wchar_t*& to_next) {
    to_next = to + MultiByteToWideChar(CP_UTF8, 0, from, static_cast<int>(from_end - from), to,
                                       static_cast<int>(to_end - to));
    from_next = from_end;
    return to_next != to || from == from_end ? std::codecvt_base::ok : std::codecvt_base::error;
}

extern "C" int wmain(int count, wchar_t** given) {  // NOLINT(bugprone-exception-escape)
    // Children inherit this. Nobody is there to answer a dialog box, so it would block a task for ever.
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    _fmode = _O_BINARY;
    for (int stream = 0; stream < 3; ++stream) _setmode(stream, _O_BINARY);
    static const UINT console_code_page = GetConsoleOutputCP();
    if (SetConsoleOutputCP(CP_UTF8) != 0) std::atexit([] { SetConsoleOutputCP(console_code_page); });

    std::vector<std::string> texts(count);
    std::vector<char*> arguments(count + 1);
    for (int index = 0; index < count; ++index) {
        texts[index] = platform::windows::narrow(given[index]);
        arguments[index] = texts[index].data();
    }
    return portable_main(count, arguments.data());
}
