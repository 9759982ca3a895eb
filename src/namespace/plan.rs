//! Finding the modules that a lookup needs, and what each of their names means.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use jitcore_base::error::Result;
use jitcore_link::link::plainer_operator;
use jitcore_runtime::LazyCall;
use smallvec::SmallVec;

use super::Namespace;
use super::compile::Code;
use super::cycles::for_each_component;
use super::names::{Definer, Serial};
use super::outline::{Global, globals};
use super::search::{Answer, Candidate};
use super::table::Placed;
use crate::engine::{Map, Meaning};

/// A module that was not linked when the plan reached it.
pub struct Node {
    pub module: Serial,
    /// `None` if it turned out to need no link.
    pub code: Option<Arc<Code>>,
    /// Each with the place of its name in the object.
    pub needs: Vec<(Range<usize>, Need)>,
    /// The nodes that must be linked before this one or with it, oldest first.
    pub edges: Vec<usize>,
    /// The `edges`, and the nodes that it calls through stubs. It is empty unless functions may be redefined.
    pub uses: Vec<usize>,
    /// The stubs of its own functions.
    pub stubs: Vec<LazyCall>,
}

pub enum Need {
    Placed(Placed),
    /// A definition in another node, with its name if that is not the one asked for.
    Unlinked(Definer, Option<&'static [u8]>),
}

pub struct Plan {
    pub nodes: SmallVec<[Node; 1]>,
    /// The table's `displacements` when the plan was begun. A change shows that the plan may be outdated.
    pub displacements: u64,
    /// It is filled only once there is a second node.
    positions: Map<Serial, usize>,
}

fn known(meaning: Meaning) -> Need {
    Need::Placed(Placed { meaning, start: None })
}

impl Plan {
    /// Compiles the `roots` and every module that they need. The roots come first.
    pub fn new(namespace: &Namespace, roots: &[Serial]) -> Result<Self> {
        let displacements = namespace.0.table.lock().displacements;
        let mut plan = Self { nodes: SmallVec::new(), displacements, positions: Map::default() };
        roots.iter().for_each(|&root| _ = plan.position_of(root));
        let mut next = 0;
        while next < plan.nodes.len() {
            if let Some(code) = namespace.code_of(plan.nodes[next].module)? {
                plan.explore(namespace, next, &code)?;
                plan.nodes[next].code = Some(code);
            }
            next += 1;
        }
        Ok(plan)
    }

    /// The nodes, each after those that it calls through stubs unless they form a cycle. A stub lets its two sides be
    /// linked apart, but their constructors still have an order.
    pub fn preferred_order(&self) -> Vec<usize> {
        let (mut order, count) = (Vec::new(), self.nodes.len());
        if self.nodes.iter().any(|node| !node.uses.is_empty()) {
            let visit = |members: &mut [usize]| {
                members.sort_unstable_by_key(|&member| self.nodes[member].module);
                order.extend_from_slice(members);
                Ok::<_, Infallible>(())
            };
            let Ok(()) = for_each_component(count, 0..count, |node| &self.nodes[node].uses, visit);
        }
        order
    }

    fn position_of(&mut self, module: Serial) -> usize {
        let position = match self.nodes.first() {
            Some(first) if first.module != module => {
                *self.positions.entry(module).or_insert(self.nodes.len())
            }
            _ => 0,
        };
        if position == self.nodes.len() {
            self.nodes.push(Node {
                module,
                code: None,
                needs: Vec::new(),
                edges: Vec::new(),
                uses: Vec::new(),
                stubs: Vec::new(),
            });
        }
        position
    }

    fn explore(&mut self, namespace: &Namespace, node: usize, code: &Code) -> Result<()> {
        for global in globals(&code.parse(namespace)?) {
            let global = global?;
            let need = if global.is_defined {
                self.need_of_definition(namespace, node, &global)?
            } else {
                self.need_of_reference(namespace, node, &global)?
            };
            let start = global.name.as_ptr().addr() - code.bytes().as_ptr().addr();
            self.nodes[node].needs.extend(need.map(|need| (start..start + global.name.len(), need)));
        }
        let mut edges = std::mem::take(&mut self.nodes[node].edges);
        edges.sort_unstable_by_key(|&other| self.nodes[other].module);
        edges.dedup();
        self.nodes[node].edges = edges;
        Ok(())
    }

    fn need_of_reference(
        &mut self,
        namespace: &Namespace,
        node: usize,
        global: &Global<'_>,
    ) -> Result<Option<Need>> {
        // Such a reference asks only whether the namespace itself has a definition.
        if global.is_weak && global.is_hidden {
            let candidate = namespace.0.table.lock().candidate(global.name);
            return candidate.map(|it| self.need(namespace, node, global.name, it)).transpose();
        }
        match namespace.search(global.name, global.is_weak)? {
            Some(Answer::Defined(candidate)) => {
                return self.need(namespace, node, global.name, candidate).map(Some);
            }
            Some(Answer::Generated(address)) => return Ok(Some(known(Meaning::Address(address, None)))),
            None => {}
        }
        // A module that replaces `operator delete` thereby replaces its sized and array forms, as in a program.
        for name in std::iter::successors(plainer_operator(global.name), |name| plainer_operator(name)) {
            let candidate = namespace.0.table.lock().candidate(name);
            let Some(candidate) = candidate.filter(|it| !it.is_hidden) else { continue };
            return Ok(match self.need(namespace, node, name, candidate)? {
                Need::Unlinked(definer, _) => Some(Need::Unlinked(definer, Some(name))),
                Need::Placed(placed) => placed.by_address(name).map(Need::Placed),
            });
        }
        Ok(namespace.find_in_dependencies(global.name, global.is_weak)?.map(known))
    }

    fn need_of_definition(
        &mut self,
        namespace: &Namespace,
        node: usize,
        global: &Global<'_>,
    ) -> Result<Option<Need>> {
        let options = &namespace.0.options;
        let module = self.nodes[node].module;
        let mut table = namespace.0.table.lock();
        let Some(first) = table.names.first(global.name) else { return Ok(None) };
        let prevails = first.module() == module;
        // A module keeps a strong definition to itself if that is shadowed, or was supplied without being declared.
        let is_shadowed = options.allows_shadowing && !table.may_redefine(table.definition(first));
        let is_shared =
            prevails || global.is_weak || !is_shadowed && table.names.has_other(global.name, module);
        let is_own = prevails && !(options.is_redefinable && table.may_redefine(table.definition(first)));
        let candidate = (is_shared && !is_own).then(|| table.candidate(global.name)).flatten();
        drop(table);
        match candidate {
            Some(candidate) => {
                if candidate.is_redefinable {
                    self.nodes[node].stubs.push(namespace.stub(global.name)?);
                }
                self.need(namespace, node, global.name, candidate).map(Some)
            }
            None if is_own && global.is_weak && !global.is_hidden => {
                Ok(namespace.find_instance(global.name, global.is_function)?.map(known))
            }
            None => Ok(None),
        }
    }

    fn need(
        &mut self,
        namespace: &Namespace,
        node: usize,
        name: &[u8],
        candidate: Candidate,
    ) -> Result<Need> {
        let other = candidate.placed.is_none().then(|| self.position_of(candidate.definer.module()));
        self.nodes[node].uses.extend(other.filter(|_| namespace.0.options.is_redefinable));
        if candidate.is_redefinable {
            let stub = namespace.stub(name)?;
            return Ok(known(Meaning::Stub(stub.address(), stub.library().clone())));
        }
        self.nodes[node].edges.extend(other);
        Ok(candidate.placed.map_or(Need::Unlinked(candidate.definer, None), Need::Placed))
    }
}

impl Placed {
    /// For use under another name.
    pub fn by_address(self, name: &[u8]) -> Option<Self> {
        let meaning = Meaning::Address(self.meaning.address(name)?, self.meaning.into_library());
        Some(Self { meaning, ..self })
    }
}
