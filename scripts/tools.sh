# shellcheck shell=bash
# Finds the programs that the tests and benchmarks need, and installs those that are missing.
# With micromamba they come from conda-forge, into a cache folder. Without it they come from
# rustup and the system's package manager.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/cargo-diag-tests

from_conda() {
    local name=$1 program=$2
    shift 2
    [ -x "$tools/$name/bin/$program" ] || micromamba create --yes --quiet --prefix "$tools/$name" --channel conda-forge "$@" >&2
}

from_system() {
    if command -v apt-get >/dev/null; then
        local as_root=()
        [ "$(id -u)" = 0 ] || as_root=(sudo)
        "${as_root[@]}" apt-get update -qq >&2 && "${as_root[@]}" apt-get install -y -qq "$@" >&2
    else
        echo "Please install: $*" >&2
        return 1
    fi
}

# need PROGRAM CONDA_PACKAGE DEBIAN_PACKAGE...
need() {
    local program=$1 package=$2
    shift 2
    command -v "$program" >/dev/null && return
    if command -v micromamba >/dev/null; then
        from_conda "$program" "$program" "$package"
        export PATH=$PATH:$tools/$program/bin
    else
        from_system "$@"
    fi
}

need_components() {
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
}

# The one on the PATH is often a rustup proxy without the component, so it has to run to count.
need_rust_analyzer() {
    [ -n "${CARGO_DIAG_ANALYZER:-}" ] && return
    if ! rust-analyzer --version >/dev/null 2>&1 && command -v micromamba >/dev/null; then
        local version
        version=$(rustc --version | cut -d' ' -f2)
        from_conda rust rust-analyzer "rust=$version" "rust-src=$version"
        # That folder has a cargo of its own, so it stays off the PATH.
        export CARGO_DIAG_ANALYZER=$tools/rust/bin/rust-analyzer RUST_SRC_PATH=$tools/rust/lib/rustlib/src/rust/library
        return
    fi
    if ! rust-analyzer --version >/dev/null 2>&1 || [ ! -d "${RUST_SRC_PATH:-$(rustc --print sysroot)/lib/rustlib/src}" ]; then
        rustup component add rust-analyzer rust-src
    fi
    CARGO_DIAG_ANALYZER=$(command -v rust-analyzer)
    export CARGO_DIAG_ANALYZER
}

# The oldest Rust that a project may use, and for the settings that only it has, a nightly one.
need_other_toolchains() {
    local oldest=1.72.1
    if command -v micromamba >/dev/null; then
        from_conda oldest cargo "rust=$oldest"
        export OLDEST_RUST=$tools/oldest/bin
    else
        rustup toolchain install "$oldest" --profile minimal --component clippy
        OLDEST_RUST=$(dirname "$(rustup which --toolchain "$oldest" cargo)")
        export OLDEST_RUST
    fi
    rustup toolchain list | grep -q '^nightly' || rustup toolchain install nightly --profile minimal --component clippy,rustfmt
}

need_nextest() {
    [[ $(cargo nextest run --help 2>/dev/null) == *--cargo-message-format* ]] && return
    if command -v micromamba >/dev/null; then
        from_conda nextest cargo-nextest cargo-nextest
    else
        cargo install --locked --root "$tools/nextest" cargo-nextest
    fi
    export PATH=$tools/nextest/bin:$PATH
}

# need_subcommand NAME: cargo-deny or cargo-machete.
need_subcommand() {
    command -v "$1" >/dev/null && return
    if command -v micromamba >/dev/null; then
        from_conda "$1" "$1" "$1"
    else
        cargo install --locked --root "$tools/$1" "$1"
    fi
    export PATH=$PATH:$tools/$1/bin
}

# A sysroot with the standard library for Windows, apart from the toolchain's own.
need_windows_library() {
    local platform=x86_64-pc-windows-msvc version
    version=$(rustc --version | cut -d' ' -f2)
    export WINDOWS_SYSROOT=$tools/windows-$version
    [ -d "$WINDOWS_SYSROOT/lib/rustlib/$platform" ] && return
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$WINDOWS_SYSROOT" --no-deps --channel conda-forge "rust-std-$platform=$version" >&2
    else
        rustup target add "$platform"
        WINDOWS_SYSROOT=$(rustc --print sysroot)
    fi
}

# A toolchain that can build the standard library for any platform, and has it ready for Windows and macOS.
# It goes first on the PATH, with a target directory of its own.
use_cross_rust() {
    local version=1.96.0 windows=x86_64-pc-windows-msvc macos=aarch64-apple-darwin
    if command -v micromamba >/dev/null; then
        from_conda cross cargo --no-deps {rust,rust-src,rust-std-{x86_64-unknown-linux-gnu,$windows,$macos}}=$version
        export PATH=$tools/cross/bin:$PATH
    else
        rustup toolchain install $version --profile minimal --component clippy,rust-src --target $windows,$macos
        export RUSTUP_TOOLCHAIN=$version
    fi
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/cross
}

# need_python_package NAME
need_python_package() {
    need python3 python python3 python3-venv
    [ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
    [ -x "$tools/python/bin/$1" ] || "$tools/python/bin/pip" install --quiet "$1"
}
