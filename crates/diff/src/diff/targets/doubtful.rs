//! Addresses that an object gives only as a place in a section.

use super::constants::same_bytes;
use super::{Constants, Pair, Targets};
use crate::diff::rows::{Doubt, Reason};
use crate::disasm::unit::{Aim, AtomId, Identity, Readings, Reference, Target};

impl Targets<'_> {
    /// Judges addresses that may belong to the neighbours of the `atoms` that they name.
    pub(super) fn compare_doubtful(
        &mut self,
        references: [&Reference; 2],
        atoms: Pair,
    ) -> Result<Constants, Reason> {
        self.compare_every_reading(references, atoms).or_else(|reason| {
            let units = self.units;
            let [a, b] = [0, 1].map(|side| units[side].readings(references[side].target));
            let constants = if units[0].is_linked() {
                let has_moved = units[0].code_order != units[1].code_order;
                has_moved.then(|| self.compare_biased(a, b)).flatten()
            } else {
                let as_given = Some((references[0].target, references[1].target));
                let mut readings = [a[0].zip(b[0]), a[1].zip(b[1]), as_given].into_iter().flatten();
                let agreed = readings.find_map(|(a, b)| self.compare_targets(a, b).ok());
                agreed.inspect(|_| self.note(Doubt::Neighbour))
            };
            Ok([constants.ok_or(reason)?, None])
        })
    }

    /// A loop may start one element before its array. Another link order puts other data there, and then the address
    /// keeps its distance from the array, but not from that data.
    fn compare_biased(&mut self, [before_a, a]: Readings, [before_b, b]: Readings) -> Option<Option<Pair>> {
        const LARGEST_ELEMENT: i64 = 32;
        let keeps_distance = before_a.zip(before_b).is_some_and(|(a, b)| a.offset == b.offset);
        let (a, b) =
            a.zip(b).filter(|(a, _)| (-LARGEST_ELEMENT..0).contains(&a.offset) && !keeps_distance)?;
        self.compare_targets(a, b).ok()
    }

    fn compare_every_reading(
        &mut self,
        references: [&Reference; 2],
        atoms: Pair,
    ) -> Result<Constants, Reason> {
        let (units, aims) = (self.units, references.map(|reference| reference.aim));
        let is_page = aims.contains(&Aim::Page);
        let [left, right] =
            [0, 1].map(|side| &units[side].section_of(units[side].atom(atoms[side])).arrangement);
        if !is_page && left.is_shuffle_of(right) {
            // Data follows the functions that use it. If it moved and they did not, they may now use other data.
            if units[0].code_order == units[1].code_order {
                return Err(Reason::Target);
            }
            if aims == [Aim::Loose; 2] {
                self.compare_arrays_ahead(references)?;
            }
        }
        if (0..2).all(|side| units[side].is_start(references[side].target)) {
            let constants = self.compare_targets(references[0].target, references[1].target)?;
            let ends = [0, 1].map(|side| {
                units[side].array_ending_at(references[side].target).filter(|_| aims[side] == Aim::Loose)
            });
            // In a linked file the data's layout is an item of its own.
            if let [Some(a), Some(b)] = ends
                && !units[0].is_laid_out
                && !self.are_same_array([a, b])
            {
                self.note(Doubt::ArrayEnd);
            }
            return Ok([constants, None]);
        }
        let [a, b] = [0, 1].map(|side| match aims[side] {
            Aim::Loose | Aim::Page => units[side].readings(references[side].target),
            Aim::Exact | Aim::Likely => [Some(references[side].target), None],
        });
        if aims == [Aim::Loose; 2] && [a, b] != [[None; 2]; 2] {
            return self.compare_readings(a, b);
        }
        // The place as it stands may be zeros, which are no reading but may be a constant.
        if let Ok(constants) = self.compare_targets(references[0].target, references[1].target)
            && (is_page || constants.is_none_or(|constants| same_bytes(units, constants)))
        {
            return Ok([constants.filter(|_| !is_page), None]);
        }
        let mut pairs = a.into_iter().flatten().flat_map(|a| b.into_iter().flatten().map(move |b| (a, b)));
        let constants = pairs.find_map(|(a, b)| self.compare_targets(a, b).ok()).ok_or(Reason::Target)?;
        Ok([constants.filter(|_| !is_page), None])
    }

    /// Constants with made-up names, such as `__func__.3`, have no partners, and go by their contents.
    fn are_same_array(&mut self, arrays: Pair) -> bool {
        let is_nameless = |side: usize| {
            let atom = self.units[side].atom(arrays[side]);
            atom.is_constant && atom.identity != Identity::Named
        };
        self.are_partners(arrays) || is_nameless(0) && is_nameless(1) && self.same_constants(arrays)
    }

    fn compare_arrays_ahead(&mut self, references: [&Reference; 2]) -> Result<(), Reason> {
        let (units, Some(users)) = (self.units, self.own.atoms[0]) else { return Ok(()) };
        let [a, b] = [0, 1].map(|side| units[side].arrays_ahead(users[side], references[side].target));
        a.zip(b).try_for_each(|(a, b)| self.compare_targets(a, b).map(drop))
    }

    /// Each reading that both sides allow must agree.
    fn compare_readings(&mut self, a: Readings, b: Readings) -> Result<Constants, Reason> {
        let [before, after] = [0, 1].map(|role| a[role].zip(b[role]));
        let is_inside = before
            .and_then(|(a, _)| a.in_atom())
            .is_some_and(|(atom, offset)| (offset as u64) < self.units[0].atom(atom).size);
        // An array that comes, goes or changes its distance is no sign that a field's address was meant for it.
        let after = after.filter(|&(a, b)| {
            let stays = |(atom, _): (AtomId, i64)| {
                self.partners[atom as usize].is_some() || self.units[0].atom(atom).identity == Identity::None
            };
            !is_inside || a.offset == b.offset && a.in_atom().is_some_and(stays)
        });
        before.or(after).ok_or(Reason::Target)?;
        let mut compare =
            |pair: Option<(Target, Target)>| pair.map_or(Ok(None), |(a, b)| self.compare_targets(a, b));
        Ok([compare(before)?, compare(after)?])
    }
}
