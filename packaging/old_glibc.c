// What Debian's static libraries take from a C library newer than the release's 2.28.

// For yaml-cpp. Zero only means that reference counts are always atomic.
char __libc_single_threaded = 0;
