//! Addresses just outside an array. Compilers point loops at an array's end, or one element before its start, and
//! for static data the object records only the place that this comes to.

use super::{Atom, Base, Identity, Target, Unit};

/// What lies at an address in data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    Data,
    /// Zeros, which may be a constant or padding.
    Blank,
    Nothing,
}

impl Unit<'_> {
    fn is_blank(&self, atom: &Atom) -> bool {
        atom.is_piece
            && atom.identity == Identity::None
            && atom.size < super::PADDING
            && self.references(atom.lines.clone()).is_empty()
            && self.bytes(atom).iter().all(|&byte| byte == 0)
    }

    pub fn ground(&self, atom: &Atom, offset: i64) -> Ground {
        match u64::try_from(offset) {
            _ if self.is_blank(atom) => Ground::Blank,
            Ok(offset) if offset < atom.size => Ground::Data,
            _ => Ground::Nothing,
        }
    }

    /// The same address, counted from the data that ends before it and from the data that starts after it.
    pub fn neighbours(&self, atom: &Atom, offset: i64) -> [Option<Target>; 2] {
        let at = i128::from(atom.start) + i128::from(offset);
        let split = self
            .starts
            .partition_point(|&(section, start, _)| (section, i128::from(start)) < (atom.section, at));
        let nearest = |entries: &mut dyn Iterator<Item = &(u32, u64, u32)>| {
            let mut near = entries.take(super::PADDING as usize).take_while(|entry| entry.0 == atom.section);
            let &(_, start, id) = near.find(|entry| !self.is_blank(self.atom(entry.2)))?;
            Some(Target { base: Base::Atom(id), offset: (at - i128::from(start)) as i64 })
        };
        [nearest(&mut self.starts[..split].iter().rev()), nearest(&mut self.starts[split..].iter())]
    }
}
