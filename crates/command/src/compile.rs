//! `jitcore compile`, and the compiler's options.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use jitcore::compile::{Compiler, Language, Level, Producer, Settings, Unit};
use jitcore::text::printable;

use crate::Outcome;

/// Compile LLVM IR or assembly to an object, and say which compiler did
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jitcore compile -O0 main.ll -o main.o
  jitcore compile -O0 main.bc")]
pub struct Arguments {
    /// LLVM IR as text or bitcode, or assembly (.s)
    input: PathBuf,

    /// Write the object here
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    compiler: CompilerArguments,
}

pub fn run(Arguments { input, output, compiler }: Arguments) -> Outcome {
    let label = printable(input.as_os_str().as_encoded_bytes());
    let source = &std::fs::read(&input).map_err(|cause| format!("cannot read {label}: {cause}"))?;
    let language = Language::of_file(&input, source, &label)?.unwrap_or(Language::Ir);
    let unit = Unit { language, source, label };
    let compiled = Compiler::new(compiler.into_settings()).compile_unit(unit)?;
    if let Some(path) = output {
        std::fs::write(&path, &compiled.object).map_err(|cause| format!("cannot write {path:?}: {cause}"))?;
    }
    let line = match (compiled.producer, compiled.declined) {
        (Producer::BuiltIn, _) => "built-in".into(),
        (Producer::Llvm, None) => "llvm".into(),
        (Producer::Llvm, Some(cause)) => format!("llvm, because of: {}", printable(cause.as_bytes())),
    };
    writeln!(std::io::stdout(), "{line}")?;
    Ok(std::process::ExitCode::SUCCESS)
}

#[derive(clap::Args)]
#[command(next_help_heading = "LLVM IR and assembly")]
pub struct CompilerArguments {
    /// 0 for the built-in compiler, 1 to 3 for LLVM, or `tiered` for one and then the other
    /// [default: 2, or 0 if there is no LLVM]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = parse_level)]
    level: Option<Level>,

    /// First run this pipeline on the IR, written as for `opt -passes`
    #[arg(long, value_name = "PIPELINE")]
    passes: Option<String>,

    /// Generate code for this CPU
    #[arg(long, value_name = "NAME", default_value = "native")]
    cpu: String,

    /// Change the CPU's features, as in +avx2,-fma
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Option<String>,

    /// A major version of LLVM, the path of libLLVM, or `none` [default: $JITCORE_LLVM, or the newest installed]
    #[arg(long, value_name = "LIBRARY")]
    llvm: Option<PathBuf>,

    /// Give up on compiling an input after this long [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    compile_time_limit: Option<Duration>,
}

fn parse_level(text: &str) -> Result<Level, &'static str> {
    let number = || text.parse().ok().and_then(Level::from_number);
    (text == "tiered").then_some(Level::Tiered).or_else(number).ok_or("expected 0, 1, 2, 3 or tiered")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number")
}

impl CompilerArguments {
    pub fn into_settings(self) -> Settings {
        let Self { level, passes, cpu, features, llvm, compile_time_limit } = self;
        let settings = level.into_iter().fold(Settings::default().cpu(cpu), Settings::level);
        let settings = passes.into_iter().fold(settings, Settings::passes);
        let settings = features.into_iter().fold(settings, Settings::features);
        let settings = llvm.into_iter().fold(settings, Settings::llvm);
        compile_time_limit.into_iter().fold(settings, Settings::time_limit)
    }
}
