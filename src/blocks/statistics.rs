//! Reading, resetting and printing a cache's figures.

use std::cmp::Reverse;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use super::cache::CodeCache;
use super::counters::CounterKind;
use super::cpu::StubData;
use super::state::State;
use crate::text;

/// A cache's sizes, and its counts of events since the last reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The most that inline and outlined bytes may add up to.
    pub code_limit: u64,
    /// Memory taken by inline code and stubs, with padding and dead code.
    pub inline_bytes: u64,
    /// Memory taken by outlined code, likewise.
    pub outlined_bytes: u64,
    /// Memory taken by the bookkeeping.
    pub metadata_bytes: u64,
    /// Valid blocks.
    pub live_blocks: u64,
    /// Blocks and stubs that wait to be reclaimed.
    pub dead_blocks: u64,
    /// Stubs that have not been freed.
    pub stubs: u64,
    /// Owners that have not been freed.
    pub owners: u64,
    /// Pairs of a block or draft and a key that it assumes.
    pub assumptions: u64,
    /// Keys that something assumes.
    pub assumed_keys: u64,
    /// Blocks published.
    pub published_blocks: u64,
    /// Blocks invalidated, for any cause.
    pub invalidated_blocks: u64,
    /// Blocks and stubs whose memory was freed.
    pub freed_blocks: u64,
    /// The sum of the side exits' counters.
    pub side_exits: u64,
    /// The sum of the counters of instructions run in compiled code.
    pub compiled_instructions: u64,
    /// The sum of the counters of instructions run in the interpreter.
    pub interpreted_instructions: u64,
}

impl Totals {
    #[inline]
    pub(super) fn code_bytes(&mut self, part: usize) -> &mut u64 {
        if part == 0 { &mut self.inline_bytes } else { &mut self.outlined_bytes }
    }

    /// The share of instructions that ran in compiled code, from 0 to 1. It is 0 if none was counted.
    pub fn compiled_share(&self) -> f64 {
        let compiled = self.compiled_instructions as f64;
        compiled / (compiled + self.interpreted_instructions as f64).max(1.0)
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        macro_rules! named {
            ($($field:ident)*) => { [$((stringify!($field), self.$field)),*].into_iter() };
        }
        named!(code_limit inline_bytes outlined_bytes metadata_bytes live_blocks dead_blocks stubs owners assumptions
            assumed_keys published_blocks invalidated_blocks freed_blocks side_exits compiled_instructions
            interpreted_instructions)
    }
}

/// A named figure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Count {
    /// As the host gave it.
    pub name: Vec<u8>,
    /// The figure.
    pub value: u64,
}

/// A cache's figures at one moment.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// Sizes and sums.
    pub totals: Totals,
    /// Blocks invalidated through each kind of assumption, in the order that the kinds were defined.
    pub invalidations: Vec<Count>,
    /// Side exits by reason, commonest first.
    pub exit_reasons: Vec<Count>,
    /// The plain counters, by name.
    pub counters: Vec<Count>,
}

impl CodeCache {
    /// Reads the figures, keeping the `top_exits` commonest reasons for side exits.
    pub fn statistics(&self, top_exits: usize) -> Statistics {
        let state = self.lock();
        let mut all = Statistics { totals: state.totals, ..Statistics::default() };
        let totals = &mut all.totals;
        totals.metadata_bytes = state.metadata_bytes() as u64;
        totals.owners = state.owners.all.len() as u64;
        totals.assumptions = state.assumptions.links.len() as u64;
        totals.assumed_keys = state.assumptions.keys.len() as u64;
        for (kind, name, counter) in state.counters.iter() {
            let value = counter.load(Relaxed);
            let add_to = |sum: &mut u64| *sum = sum.saturating_add(value);
            match kind {
                CounterKind::Plain => all.counters.push(Count { name: name.into(), value }),
                CounterKind::SideExit => {
                    add_to(&mut totals.side_exits);
                    all.exit_reasons.push(Count { name: name.into(), value });
                }
                CounterKind::CompiledInstructions => add_to(&mut totals.compiled_instructions),
                CounterKind::InterpretedInstructions => add_to(&mut totals.interpreted_instructions),
            }
        }
        all.exit_reasons.sort_by_key(|count| Reverse(count.value));
        all.exit_reasons.truncate(top_exits);
        let kinds = state.assumptions.kinds.iter();
        all.invalidations =
            kinds.map(|kind| Count { name: kind.name.to_vec(), value: kind.invalidations }).collect();
        all
    }

    /// Sets the counters, and the counts of events, to 0.
    pub fn reset_statistics(&self) {
        let state = &mut *self.lock();
        state.totals = Totals { published_blocks: 0, invalidated_blocks: 0, freed_blocks: 0, ..state.totals };
        state.counters.iter().for_each(|(_, _, counter)| counter.store(0, Relaxed));
        state.assumptions.kinds.iter_mut().for_each(|kind| kind.invalidations = 0);
    }
}

impl State {
    fn metadata_bytes(&self) -> usize {
        let code_bytes = (self.totals.inline_bytes + self.totals.outlined_bytes) as usize;
        self.space.metadata_bytes(code_bytes)
            + self.records.bytes()
            + self.extras.bytes()
            + self.extra_bytes
            + self.totals.stubs as usize * size_of::<StubData>()
            + self.edges.bytes()
            + self.assumptions.bytes()
            + self.owners.bytes()
            + self.graveyard.bytes()
            + self.counters.bytes()
    }
}

impl Statistics {
    fn groups(&self) -> [(&str, &[Count]); 3] {
        [
            ("invalidations", &self.invalidations),
            ("exit_reasons", &self.exit_reasons),
            ("counters", &self.counters),
        ]
    }

    /// An aligned table for people.
    pub fn to_table(&self) -> String {
        let label = |name: &str| name.replace('_', " ");
        let mut rows: Vec<_> =
            self.totals.named().map(|(name, value)| (label(name), value.to_string())).collect();
        rows.push((label("compiled_share"), format!("{:.1}%", 100.0 * self.totals.compiled_share())));
        for (title, counts) in self.groups().into_iter().filter(|(_, counts)| !counts.is_empty()) {
            rows.push((label(title) + ":", String::new()));
            let row =
                |count: &Count| (format!("  {}", text::printable(&count.name)), count.value.to_string());
            rows.extend(counts.iter().map(row));
        }
        // One very long name does not widen every row.
        let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(60);
        let line = |(name, value): &(String, String)| {
            format!("{name:width$} {value:>12}").trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }

    /// One JSON object: the totals, `compiled_share`, and an array of `{"name", "value"}` for each list.
    pub fn to_json(&self) -> String {
        let mut members: Vec<_> =
            self.totals.named().map(|(name, value)| format!("\"{name}\":{value}")).collect();
        members.push(format!("\"compiled_share\":{:?}", self.totals.compiled_share()));
        for (title, counts) in self.groups() {
            let item = |count: &Count| {
                format!("{{\"name\":{},\"value\":{}}}", json_string(&count.name), count.value)
            };
            members.push(format!("\"{title}\":[{}]", counts.iter().map(item).collect::<Vec<_>>().join(",")));
        }
        format!("{{{}}}", members.join(","))
    }
}

fn json_string(bytes: &[u8]) -> String {
    let mut json = String::from('"');
    for character in String::from_utf8_lossy(bytes).chars() {
        if character.is_control() || matches!(character, '"' | '\\') {
            write!(json, "\\u{:04x}", character as u32).ok();
        } else {
            json.push(character);
        }
    }
    json + "\""
}
