//! `jitcore stackmaps`.

use crate::Outcome;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Outcome {
    Err("this command is not built yet".into())
}
