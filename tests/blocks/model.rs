//! Random operations on a cache and on a naive model of it. After each, all the code is run.

use fastrand::Rng;
use jitcore::blocks::{
    BlockId, Code, CodeCache, Draft, Kind, Objects, OwnerId, Position, Published, Stub, StubOptions, Target,
};

use crate::assembler::{Assembler, OUTLINED, host, run};
use crate::{assert_empty, totals};

const INTERPRETED: u64 = 999_999;

extern "C-unwind" fn interpret(_: u64) -> u64 {
    INTERPRETED
}

/// What a piece of code does. No change is made that would let code lead to itself.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Give(u64),
    GiveObject(u64),
    Interpret,
    Block(usize),
    Stub(usize),
}

struct Block {
    published: Published,
    body: Action,
    /// Where its body's constant or branch can be changed.
    field: Option<Position>,
    exit: Action,
    owner: usize,
    version: u64,
    assumed: Vec<(usize, u64)>,
    valid: bool,
    freed: bool,
}

struct ModelStub {
    stub: Stub,
    target: Option<usize>,
    freed: bool,
}

struct Pending<'a> {
    draft: Draft<'a>,
    assumed: Vec<(usize, u64)>,
    doomed: bool,
}

struct Model<'a> {
    cache: &'a CodeCache,
    random: Rng,
    /// The first has keys that are objects.
    kinds: [Kind; 2],
    owners: [Option<OwnerId>; 4],
    blocks: Vec<Block>,
    stubs: Vec<ModelStub>,
    drafts: Vec<Pending<'a>>,
}

impl Model<'_> {
    fn result(&self, action: Action) -> u64 {
        match action {
            Action::Give(value) | Action::GiveObject(value) => value,
            Action::Interpret => INTERPRETED,
            Action::Block(index) => self.result(if self.blocks[index].valid {
                self.blocks[index].body
            } else {
                self.blocks[index].exit
            }),
            Action::Stub(index) => match self.stubs[index] {
                ModelStub { target: Some(block), freed: false, .. } if self.blocks[block].valid => {
                    self.result(Action::Block(block))
                }
                _ => INTERPRETED,
            },
        }
    }

    fn any_block(&mut self, among: usize, suits: impl Fn(&Block) -> bool) -> Option<usize> {
        self.random.choice((0..among).filter(|&index| suits(&self.blocks[index])).collect::<Vec<_>>())
    }

    fn any_stub(&mut self) -> Option<usize> {
        self.random
            .choice((0..self.stubs.len()).filter(|&index| !self.stubs[index].freed).collect::<Vec<_>>())
    }

    fn any_destination(&mut self) -> Option<(Action, Target<'static>)> {
        match self.random.u32(..4) {
            0 => self.any_stub().map(|index| (Action::Stub(index), Target::Stub(self.stubs[index].stub.id))),
            1 | 2 => (self.any_block(self.blocks.len(), |block| block.valid))
                .map(|index| (Action::Block(index), Target::Block(self.blocks[index].published.id))),
            _ => None,
        }
    }

    fn publish(&mut self) {
        let index = self.random.usize(..self.drafts.len());
        let Pending { draft, assumed, doomed } = self.drafts.swap_remove(index);
        let (number, start) =
            (2 * self.blocks.len() as u32, Assembler::default().nops(self.random.usize(..70)));
        let (body, bytes) = match (self.any_destination(), self.random.u32(..6)) {
            (Some((action, target)), 0) => (action, start.jump_if(target).patchable(4)),
            (Some((action, target)), 1) => (action, start.jump(target).patchable(4)),
            (Some((action, target)), 2) => (action, start.jump_through_table(target).patchable(8)),
            (Some((action, target)), 3) => (action, start.jump_if(target)),
            (Some((action, target)), _) => (action, start.jump(target)),
            (None, 0 | 1) => (Action::Give(number.into()), start.give(number)),
            (None, 2) => (
                Action::Give(number.into()),
                Assembler::default().give_word(number.into()).patchable(8).ret(),
            ),
            (None, _) => (Action::GiveObject(number.into()), start.give_object(number.into())),
        };
        let field = bytes.code().patchable.first().map(|field| field.at);
        // A block whose exit is the stub that the last one jumps to is placed for falling through.
        let open = self.blocks.last().and_then(|last| match last.body {
            Action::Stub(stub) if !self.stubs[stub].freed && self.random.bool() => Some(stub),
            _ => None,
        });
        let bytes = bytes.outlined().give(number + 1);
        let own_exit = if self.random.bool() {
            (Action::Give(u64::from(number) + 1), OUTLINED)
        } else {
            (Action::Interpret, host(interpret))
        };
        let (exit, target) = match open {
            Some(stub) => (Action::Stub(stub), Target::Stub(self.stubs[stub].stub.id)),
            None => self.any_destination().unwrap_or(own_exit),
        };
        let (owner, version) = (self.random.usize(..4), self.random.u64(..30));
        let id = *self.owners[owner].get_or_insert_with(|| self.cache.new_owner(0, false));
        let exists =
            self.blocks.iter().any(|block| block.valid && (block.owner, block.version) == (owner, version));
        let (alignments, keeps_frame_pointer) =
            ([0, 0].map(|_| [0, 0, 0, 1, 64][self.random.usize(..5)]), self.random.u8(..8) == 0);
        let code = Code {
            exit: Some(target),
            owner: Some(id),
            version,
            alignments,
            keeps_frame_pointer,
            ..bytes.code()
        };
        let outcome = draft.publish(&code);
        let is_published = outcome.is_ok();
        assert_eq!(outcome.is_err(), doomed || exists, "{outcome:?}");
        self.blocks.extend(outcome.map(|published| Block {
            published,
            body,
            field,
            exit,
            owner,
            version,
            assumed,
            valid: true,
            freed: false,
        }));
        if let Some(stub) = open.filter(|_| is_published) {
            self.aim_stub(stub, Some(self.blocks.len() - 1));
        }
    }

    /// Whether code may ever get from `from` to `to`. An invalid block is no stub's target, so the exit of a stub's
    /// target is not a way on.
    fn may_lead(&self, from: Action, to: Action) -> bool {
        let (mut pending, mut seen) = (vec![from], Vec::new());
        while let Some(action) = pending.pop() {
            if !seen.contains(&action) {
                seen.push(action);
                match action {
                    Action::Block(index) => {
                        pending.extend([self.blocks[index].body, self.blocks[index].exit])
                    }
                    Action::Stub(index) => {
                        pending.extend(self.stubs[index].target.map(|block| self.blocks[block].body))
                    }
                    _ => {}
                }
            }
        }
        seen.contains(&to)
    }

    fn aim_stub(&mut self, index: usize, target: Option<usize>) {
        let target = target.filter(|&block| !self.may_lead(self.blocks[block].body, Action::Stub(index)));
        self.stubs[index].target = target;
        let target = target.map(|block| Target::Block(self.blocks[block].published.id));
        self.cache.retarget_stub(self.stubs[index].stub.id, target).unwrap();
    }

    fn patch(&mut self) {
        let Some(index) = self.any_block(self.blocks.len(), |block| !block.freed && block.field.is_some())
        else {
            return;
        };
        let Block { published, body, field: Some(at), .. } = self.blocks[index] else { return };
        if let Action::Give(value) = body {
            self.cache.patch(published.id, at, !value).unwrap();
            self.blocks[index].body = Action::Give(!value);
        } else if let Some((action, target)) = self.any_destination() {
            let feeders = (0..self.stubs.len())
                .filter(|&stub| self.stubs[stub].target == Some(index))
                .map(Action::Stub);
            if !feeders.chain([Action::Block(index)]).any(|way_in| self.may_lead(action, way_in)) {
                self.cache.retarget(published.id, at, target).unwrap();
                self.blocks[index].body = action;
            }
        }
    }

    fn invalidate(&mut self, count: jitcore::Result<u64>, hits: impl Fn(&[(usize, u64)]) -> bool) {
        let hit = self.blocks.iter_mut().filter(|block| block.valid && hits(&block.assumed));
        assert_eq!(
            hit.fold(0, |count, block| count + u64::from(std::mem::take(&mut block.valid))),
            count.unwrap()
        );
        self.drafts.iter_mut().for_each(|draft| draft.doomed |= hits(&draft.assumed));
    }

    fn compact(&mut self) {
        let moved =
            |object: &mut u64| *object = if *object < 12 { (*object + 5) % 12 } else { *object ^ 1 << 40 };
        self.cache.visit_objects(None, Objects::all(), |objects| objects.iter_mut().for_each(moved)).unwrap();
        let assumed = self
            .blocks
            .iter_mut()
            .map(|block| &mut block.assumed)
            .chain(self.drafts.iter_mut().map(|draft| &mut draft.assumed));
        assumed.flatten().filter(|(kind, _)| *kind == 0).for_each(|(_, key)| moved(key));
        for block in &mut self.blocks {
            if let Action::GiveObject(object) = &mut block.body {
                moved(object);
            }
        }
    }

    fn reclaim(&mut self) {
        let on_stack = self.any_block(self.blocks.len(), |block| !block.freed && !block.valid);
        self.cache
            .reclaim(None, &Vec::from_iter(on_stack.map(|index| self.blocks[index].published.entry + 1)));
        self.note_freed();
        for (index, block) in self.blocks.iter().enumerate().filter(|(_, block)| !block.valid) {
            // Even a freed block may have handed its branches on to its exit.
            let leads_here = |other: &Block| {
                [other.body, other.exit]
                    .iter()
                    .any(|action| matches!(action, Action::Block(to) if *to == index))
            };
            assert!(if on_stack == Some(index) {
                !block.freed
            } else {
                block.freed || self.blocks.iter().any(leads_here)
            });
        }
    }

    fn note_freed(&mut self) {
        self.blocks
            .iter_mut()
            .for_each(|block| block.freed = block.freed || self.cache.block(block.published.id).is_err());
    }

    fn with_any_block(&mut self, change: impl FnOnce(BlockId)) {
        if let Some(index) = self.any_block(self.blocks.len(), |block| !block.freed) {
            change(self.blocks[index].published.id);
            self.blocks[index].valid = false;
            self.note_freed();
        }
    }

    fn step(&mut self) {
        let (cache, kind, key) = (self.cache, self.random.usize(..2), self.random.u64(..12));
        match self.random.u32(..200) {
            _ if self.drafts.len() < 2 => {
                self.drafts.push(Pending { draft: cache.draft(), assumed: Vec::new(), doomed: false })
            }
            0..12 => self.patch(),
            12..60 => {
                self.drafts[0].draft.assume(self.kinds[kind], key).unwrap();
                self.drafts[0].assumed.push((kind, key));
            }
            60..130 => self.publish(),
            130..145 => self.invalidate(cache.invalidate_key(self.kinds[kind], key), |assumed| {
                assumed.contains(&(kind, key))
            }),
            145 => self.invalidate(cache.invalidate_kind(self.kinds[kind]), |assumed| {
                assumed.iter().any(|pair| pair.0 == kind)
            }),
            146 => self.invalidate(cache.invalidate_all(), |_| true),
            147..153 => self.with_any_block(|id| _ = cache.invalidate_block(id).unwrap()),
            153..160 => self.with_any_block(|id| cache.free_block(id).unwrap()),
            160..170 => self.reclaim(),
            170..174 => self.compact(),
            174..177 => {
                let owner = self.random.usize(..4);
                self.owners[owner].take().into_iter().for_each(|id| cache.free_owner(id).unwrap());
                self.blocks.iter_mut().for_each(|block| block.valid &= block.owner != owner);
            }
            177..187 => {
                let stub = cache.new_stub(&StubOptions::new(host(interpret))).unwrap();
                self.stubs.push(ModelStub { stub, target: None, freed: false });
            }
            choice => {
                let Some(index) = self.any_stub() else { return };
                let target = self.any_block(self.blocks.len(), |block| block.valid);
                self.aim_stub(index, target);
                if choice < 190 {
                    self.stubs[index].freed = true;
                    cache.free_stub(self.stubs[index].stub.id).unwrap();
                }
            }
        }
    }

    fn check(&self) {
        for (index, block) in self.blocks.iter().enumerate() {
            assert!(!(block.freed && block.valid));
            if !block.freed {
                assert_eq!(run(block.published.entry, 1), self.result(Action::Block(index)));
                let info = self.cache.block_at(block.published.entry).unwrap();
                assert_eq!((info.id, info.valid), (block.published.id, block.valid));
                let found =
                    info.owner.and_then(|owner| self.cache.find_version(owner, 0, block.version).unwrap());
                assert_eq!(found == Some(block.published), block.valid);
            }
        }
        for (index, stub) in self.stubs.iter().enumerate().filter(|(_, stub)| !stub.freed) {
            assert_eq!(run(stub.stub.entry, 1), self.result(Action::Stub(index)));
        }
        let valid = self.blocks.iter().filter(|block| block.valid);
        let pending = self.drafts.iter().filter(|draft| !draft.doomed).map(|draft| &draft.assumed);
        let keys: std::collections::BTreeSet<_> =
            valid.clone().map(|block| &block.assumed).chain(pending).flatten().collect();
        let all = totals(self.cache);
        assert_eq!((all.live_blocks, all.assumed_keys), (valid.count() as u64, keys.len() as u64));
    }
}

#[test]
fn the_cache_agrees_with_its_model() {
    for seed in 0..if crate::support::emulator().is_some() { 2 } else { 16 } {
        let cache = CodeCache::new().unwrap();
        let kinds = [cache.define_kind("class", true).unwrap(), cache.define_kind("name", false).unwrap()];
        let (blocks, stubs, drafts) = Default::default();
        let mut model = Model {
            cache: &cache,
            random: Rng::with_seed(seed),
            kinds,
            owners: [None; 4],
            blocks,
            stubs,
            drafts,
        };
        println!("seed {seed}");
        for _ in 0..800 {
            model.step();
            model.check();
        }
        model.owners.iter().flatten().for_each(|&owner| cache.free_owner(owner).unwrap());
        model.stubs.iter().filter(|stub| !stub.freed).for_each(|stub| cache.free_stub(stub.stub.id).unwrap());
        drop(model);
        cache.reclaim(None, &[]);
        assert_empty(&cache);
    }
}
