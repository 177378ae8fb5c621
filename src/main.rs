//! The `congruo` command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(unix)]
    complete_the_environment();
    ExitCode::from(congruo::cli::run(env::args_os()))
}

/// A program cannot safely change its own environment, so it starts afresh.
#[cfg(unix)]
fn complete_the_environment() {
    use std::os::unix::process::CommandExt;
    let variables = congruo::cli::environment(env::args_os());
    if !variables.is_empty()
        && let Ok(program) = env::current_exe()
    {
        // If this fails, training is only slower.
        _ = std::process::Command::new(program)
            .args(env::args_os().skip(1))
            .envs(variables)
            .exec();
    }
}
