fn main() -> std::process::ExitCode {
    sidelock::cli::main()
}
