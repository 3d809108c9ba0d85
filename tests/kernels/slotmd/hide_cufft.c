// A loader audit module that makes every search for cuFFT fail.
#define _GNU_SOURCE
#include <link.h>
#include <string.h>

unsigned la_version(unsigned version) { return version; }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
char* la_objsearch(const char* name, [[maybe_unused]] uintptr_t* cookie, [[maybe_unused]] unsigned flag) {
    return strstr(name, "libcufft") != NULL ? NULL : (char*)name;
}
