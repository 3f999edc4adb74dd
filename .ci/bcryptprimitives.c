// Rust takes its randomness from this library of Windows 10, which wine lacks before version 9.
// It is only for the tests, and must never be shipped.
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T length) {
  return RtlGenRandom(bytes, (ULONG)length);
}
