//! The `congruo` command.

fn main() -> std::process::ExitCode {
    congruo::cli::run(std::env::args_os()).into()
}
