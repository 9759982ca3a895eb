//! The `jitcore` command.

mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit status when jitcore itself fails.
const TROUBLE: u8 = 2;

/// The runtime half of a JIT compiler.
#[derive(Parser)]
#[command(name = "jitcore", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
}

type Outcome = Result<ExitCode, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("jitcore: {error}");
        ExitCode::from(TROUBLE)
    })
}
