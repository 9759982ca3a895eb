//! C++ type information and vtables that have no symbols.
//!
//! Code refers to a vtable past its head, and to some type information not at all. Either would otherwise be taken for
//! the end of the constant before it.
//!
//! ```text
//! type information:  a vtable of __cxxabiv1's | the name | ...
//! vtable:            offset to the top | type information | function | ...
//!                                                           ^ the address point
//! ```

use foldhash::HashSet;

use super::Linked;
use crate::disasm::unit::{Base, Content, Draft, Site, Target};

const WORD: u64 = 8;

impl Linked<'_, '_> {
    pub(super) fn find_types(&mut self) {
        let draft = &self.reader.draft;
        let pools = || (0..).zip(&draft.sections).filter(|(_, section)| section.content == Content::Pool);
        let sites =
            || pools().flat_map(|(index, section)| section.sites.iter().map(move |site| (index, site)));
        let types: HashSet<_> = (sites()
            .filter(|(_, site)| is_named(draft, site.target, b"_ZTVN10__cxxabiv1")))
        .map(|(section, site)| (section, site.offset))
        .collect();
        let is_head = |&(index, site): &(u32, &Site)| {
            let (section, start) = (&draft.sections[index as usize], site.offset.wrapping_sub(WORD));
            let is_type = site.target.anchor().is_some_and(|(section, at, _)| types.contains(&(section, at)));
            (is_type || is_named(draft, site.target, b"_ZTI"))
                && section.slice(start, WORD) == [0; WORD as usize]
                && section.address.is_some_and(|address| !self.pointers.contains_key(&address.wrapping_add(start)))
                // A pointer's type has its flags and its pointee here, and a class's its first base.
                && !types.contains(&(index, start.wrapping_sub(2 * WORD)))
        };
        // The head is read together with the first function, so the address point divides nothing.
        let heads =
            sites().filter(is_head).map(|(section, site)| (section, site.offset - WORD, 3 * WORD as u8));
        let cuts = heads.chain(types.iter().map(|&(section, start)| (section, start, 0))).collect();
        self.reader.draft.cuts = cuts;
    }
}

fn is_named(draft: &Draft<'_>, target: Target, prefix: &[u8]) -> bool {
    matches!(target.base, Base::Name(name) if draft.names[name as usize].starts_with(prefix))
}
