//! Source locations, and the nodes that must be made for inlined code.
//!
//! An inlined location is its original with the call appended to its `inlinedAt` chain. Each link of the new chain is a
//! distinct node, made once for each copy of the callee.

use super::printer::{Context, Printer};
use crate::llvm::lexer::Lexer;
use crate::llvm::metadata::{Node, NodeId, inline_location, location_at};
use crate::llvm::syntax::Syntax;
use kernmill_engine::{Function, Location, LocationKind, Meaning, Meter, Op, Pool, Symbol};
use rustc_hash::FxHashMap;
use std::io::Write;

/// How many links of the input's own chains may be copied, on average, for each inlined location.
const LINKS_PER_LOCATION: usize = 32;

#[derive(Default)]
pub struct NewNodes {
    /// Their definitions.
    pub text: Vec<u8>,
    /// The first number that is still free.
    pub next: u32,
    locations: FxHashMap<Location, NodeId>,
    /// For the text of a loop's note, a node without its source range.
    pub loops: FxHashMap<Symbol, NodeId>,
}

pub fn has_inlined_locations(function: &Function) -> bool {
    let is_inlined = |location| matches!(function.pool.location_kind(location), LocationKind::Inlined { .. });
    function.pool.inlined_locations().next().is_some()
        && function.insts_where(|op| op != Op::Removed).filter_map(|inst| function.location(inst)).any(is_inlined)
}

/// What a node is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Instruction,
    /// The place of that copy of an inlined call.
    Call(u32),
    /// A call that was already inlined in the input.
    EarlierCall,
}

/// A location, within the code that was inlined at `outer`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Wanted {
    location: Location,
    purpose: Purpose,
    outer: Option<NodeId>,
}

struct Maker<'a> {
    syntax: &'a Syntax,
    pool: &'a Pool,
    nodes: NewNodes,
    /// `None` while it waits for another, which guards against a cycle in the input.
    made: FxHashMap<Wanted, Option<NodeId>>,
    /// For copies of the links that the input had. When it runs out, a copy skips the rest of its old chain.
    earlier_links: Meter,
}

impl NewNodes {
    pub fn new(syntax: &Syntax, pool: &Pool, functions: &[Function], strips_debug: bool) -> Self {
        let nodes = Self { next: syntax.nodes.bound(), ..Self::default() };
        let earlier_links = Meter::default().with_budget(
            syntax.nodes.bound().min(syntax.source.len() as u32) as usize
                + LINKS_PER_LOCATION * pool.inlined_locations().count(),
        );
        let mut maker = Maker { syntax, pool, nodes, made: FxHashMap::default(), earlier_links };
        for function in functions.iter().filter(|function| strips_debug || has_inlined_locations(function)) {
            for block in function.blocks() {
                for note in pool.notes(function.notes(function.terminator(block))) {
                    if matches!(note.meaning, Meaning::Loop(_)) {
                        maker.loop_node(note.syntax);
                    }
                }
                if strips_debug {
                    continue;
                }
                for location in function.insts_with_debug(block).filter_map(|inst| function.location(inst)) {
                    maker.location(location);
                }
            }
        }
        maker.nodes
    }
}

impl Maker<'_> {
    fn begin_node(&mut self, start: &str) -> NodeId {
        _ = write!(self.nodes.text, "!{} = {start}", self.nodes.next);
        self.nodes.next += 1;
        NodeId(self.nodes.next - 1)
    }

    fn loop_node(&mut self, note: Symbol) -> Option<()> {
        let (nodes, text) = (&self.syntax.nodes, &self.syntax.source[..]);
        let mut lexer = Lexer::new(self.pool.symbol(note), 0);
        lexer.skip_token().ok().filter(|_| !self.nodes.loops.contains_key(&note))?;
        let properties = nodes.resolve(text, lexer)?.operand_list();
        let is_location =
            |operand: &&Lexer<'_>| nodes.resolve(text, **operand).is_some_and(|it| it.kind() == b"DILocation");
        properties.iter().find(is_location)?;
        let id = self.begin_node("distinct !{");
        _ = write!(self.nodes.text, "!{}", id.0);
        for property in properties.iter().skip(1).filter(|operand| !is_location(operand)) {
            self.nodes.text.extend([b", ", property.rest()].concat());
        }
        self.nodes.text.extend(b"}\n");
        self.nodes.loops.insert(note, id);
        Some(())
    }

    fn location(&mut self, location: Location) {
        if matches!(self.pool.location_kind(location), LocationKind::Source(_))
            || self.nodes.locations.contains_key(&location)
        {
            return;
        }
        let mut waiting = vec![Wanted { location, purpose: Purpose::Instruction, outer: None }];
        while let Some(&wanted) = waiting.last() {
            match self.make(wanted) {
                Ok(id) => {
                    self.made.insert(wanted, Some(id));
                    waiting.pop();
                    self.nodes.locations.extend(waiting.is_empty().then_some((location, id)));
                }
                Err(needed) => {
                    self.made.insert(needed, None);
                    waiting.push(needed);
                }
            }
        }
    }

    /// Makes the node, or tells which one it needs first.
    fn make(&mut self, wanted: Wanted) -> Result<NodeId, Wanted> {
        let known = |needed: Wanted| self.made.get(&needed).copied().ok_or(needed);
        let number = match self.pool.location_kind(wanted.location) {
            LocationKind::Source(number) => number,
            LocationKind::Inlined { location, call, copy } => {
                let outer = known(Wanted { location: call, purpose: Purpose::Call(copy), ..wanted })?;
                return Ok(known(Wanted { location, outer, ..wanted })?.unwrap_or(NodeId(0)));
            }
        };
        let original = self.syntax.nodes.location(&self.syntax.source, number);
        let inlined_at = match original.and_then(|node| node.field("inlinedAt")).filter(|it| it.rest() != b"null") {
            Some(earlier) if wanted.outer.is_none() && earlier.peek_node_id().is_some() => earlier.peek_node_id(),
            Some(earlier) => {
                match known(Wanted { location: location_at(earlier), purpose: Purpose::EarlierCall, ..wanted }) {
                    Err(_) if wanted.outer.is_some() && !self.earlier_links.spend(1) => wanted.outer,
                    link => link?,
                }
            }
            None => wanted.outer,
        };
        let id = self.begin_node(if wanted.purpose == Purpose::Instruction {
            "!DILocation("
        } else {
            "distinct !DILocation("
        });
        let fields = original.into_iter().flat_map(Node::operands).filter(|&field| is_copied(field));
        for (index, field) in fields.enumerate() {
            self.nodes.text.extend_from_slice(if index > 0 { b", " } else { b"" });
            self.nodes.text.extend_from_slice(field.rest());
        }
        if let Some(outer) = inlined_at {
            _ = write!(self.nodes.text, ", inlinedAt: !{}", outer.0);
        }
        self.nodes.text.extend(b")\n");
        Ok(id)
    }
}

/// Whether a field of a location goes into its copy. The reader has not checked it, and a broken one would spoil the
/// lines after it.
fn is_copied(mut field: Lexer<'_>) -> bool {
    if matches!(field.word(), b"" | b"inlinedAt") || !field.eat_byte(b':') {
        return false;
    }
    let is_keyword = field.eat("true") || field.eat("false") || field.eat("null");
    (is_keyword || field.number::<u64>().is_ok() || field.skip_metadata().is_ok()) && field.is_done()
}

impl Context<'_> {
    /// A module made in memory has no nodes for its locations.
    #[inline(always)]
    pub fn keeps_locations(&self) -> bool {
        !self.strips_debug && self.syntax.is_some()
    }
}

impl Printer<'_> {
    #[inline]
    pub fn location(&mut self, location: Location) {
        let number = match self.pool.location_kind(location) {
            LocationKind::Inlined { .. } => self.context.new_nodes.locations[&location].0,
            LocationKind::Source(number) => match inline_location(self.context.text, number) {
                Some(lexer) => return self.put(Node(lexer).span().unwrap_or_default().of(lexer.text)),
                None => number,
            },
        };
        self.id("!", number);
    }
}
