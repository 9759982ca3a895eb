//! Reading, resetting and printing a cache's figures.

use std::cmp::Reverse;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::text;

use super::cache::CodeCache;
use super::counter_table::CounterKind;
use super::state::State;
use super::stub_table::STUB_CODE_SIZE;
use super::totals::Totals;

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
        self.space.metadata_bytes(code_bytes - self.totals.stubs as usize * STUB_CODE_SIZE)
            + self.records.bytes()
            + self.stubs.bytes()
            + self.data_bytes
            + self.attachments.bytes()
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
