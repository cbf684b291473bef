// Conversations are many and small, and the system's allocator takes a tenth of the time on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    unplant::cli::main(std::env::args_os().collect()).into()
}
