# Installs the cross compiler, and starts a wine of its own that ends with the script.
# It follows common.sh.
windows=x86_64-pc-windows-gnu
need_opencl
need_packages gcc-mingw-w64-x86-64-win32 wine wine64
[[ -d $(rustc --print target-libdir --target $windows) ]] || fetch rustup target add $windows

export WINEPREFIX=$scratch/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe='
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine LC_ALL=C.UTF-8
trap 'wineserver --kill || true; rm -rf "$scratch"' EXIT
mkdir "$WINEPREFIX"
# Wine's services would otherwise start with the first test, and keep its output open.
(wineserver --persistent && timeout 600 wineboot --init) </dev/null &>/dev/null

library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[[ -e $library ]] || x86_64-w64-mingw32-gcc -shared -o "$library" .ci/bcryptprimitives.c -ladvapi32
