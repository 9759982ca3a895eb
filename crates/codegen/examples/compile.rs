//! `compile INPUT OUTPUT [ROUNDS]` runs the built-in compiler alone, and prints each step's least time.

use std::time::{Duration, Instant};

use jitcore_codegen::Target;

fn timed<T>(least: &mut Duration, step: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = step();
    *least = start.elapsed().min(*least);
    result
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, input, output, rounds @ ..] = &arguments[..] else {
        return Err("give an input and an output".into());
    };
    let (source, mut times) = (std::fs::read(input)?, [Duration::MAX; 3]);
    let describe = |error: jitcore_ir::Error| {
        let (line, column, excerpt) = error.place(&source).unwrap_or_default();
        format!("{input}:{line}:{column}: {:?}: {} {excerpt}", error.verdict(), error.message())
    };
    let mut object = Vec::new();
    for _ in 0..rounds.first().map_or(Ok(1), |rounds| rounds.parse())? {
        let module = timed(&mut times[0], || jitcore_ir::read(&source)).map_err(describe)?;
        timed(&mut times[2], || jitcore_ir::verify(&module)).map_err(describe)?;
        object = timed(&mut times[1], || jitcore_codegen::compile(&module, Target::default()))
            .map_err(describe)?;
    }
    if !rounds.is_empty() {
        println!("read {:?} (verify {:?}), generate {:?}", times[0], times[2], times[1]);
    }
    Ok(std::fs::write(output, object)?)
}
