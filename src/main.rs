//! The `cargo-diag` program.

fn main() -> std::process::ExitCode {
    cargo_diag::main()
}
