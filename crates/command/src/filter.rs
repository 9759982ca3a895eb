//! Choosing functions by name.

use jitcore::disasm::Item;

#[derive(clap::Args)]
pub struct Filter {
    /// Only symbols of this name, mangled or not; `*` stands for any text. May be repeated
    #[arg(short = 'f', long = "function", value_name = "NAME")]
    patterns: Vec<String>,
}

impl Filter {
    pub fn is_set(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// A pattern that matches nothing is an error, or a slip of the hand would pass for "no difference".
    pub fn apply<'a, T>(&self, all: &mut Vec<T>, item: impl Fn(&T) -> Item<'a>) -> Result<(), String> {
        if !self.is_set() {
            return Ok(());
        }
        let mut is_used = vec![false; self.patterns.len()];
        all.retain(|element| {
            let (name, symbol) = (item(element).name(), String::from_utf8_lossy(item(element).symbol()));
            let names = [
                &*symbol,
                &name,
                name.split_once('(').map_or(&name, |(without_parameters, _)| without_parameters),
            ];
            let matching = self
                .patterns
                .iter()
                .zip(&mut is_used)
                .filter(|(pattern, _)| names.iter().any(|name| matches(pattern, name)));
            matching.fold(false, |_, (_, is_used)| {
                *is_used = true;
                true
            })
        });
        match self.patterns.iter().zip(is_used).find(|(_, is_used)| !is_used) {
            Some((pattern, _)) => Err(format!("no symbol matches {pattern:?}")),
            None => Ok(()),
        }
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let rest = name.strip_prefix(pieces.next().unwrap_or_default());
    let Some(last) = pieces.next_back() else { return rest == Some("") };
    let rest = rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)));
    rest.is_some_and(|rest| rest.ends_with(last))
}
