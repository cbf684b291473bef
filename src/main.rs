fn main() -> std::process::ExitCode {
    unplant::cli::main()
}
