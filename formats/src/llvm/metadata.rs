//! Metadata nodes, parsed from the input when they are asked for. A node of an unexpected shape answers `None`.

use super::lexer::{Error, Lexer, Parsed, Span};
use kernmill_engine::{Id, Location};
use smallvec::SmallVec;

/// The number of a node, as in `!7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    /// Locations from here on stand for a node written in place, by half of its offset.
    pub const BOUND: u32 = 1 << 30;
}

/// A numbered node, and where its contents start.
#[derive(Clone, Copy, Debug)]
pub struct NodeEntry {
    /// The number, doubled, plus one if the node was taken to end with its line. It was not checked then.
    number: u32,
    /// The offset, doubled, plus one for a tuple that is not distinct. Those can then be found without the text.
    place: u32,
}

impl NodeEntry {
    #[inline]
    pub fn new(text: &[u8], id: NodeId, at: usize, is_one_line: bool) -> Self {
        let place = at as u32 * 2 + u32::from(text[at..].starts_with(b"!{"));
        Self { number: id.0 * 2 + u32::from(is_one_line), place }
    }

    #[inline]
    fn id(self) -> NodeId {
        NodeId(self.number / 2)
    }

    /// A stray quote or bracket in it leads no further than its line.
    fn node(self, text: &[u8]) -> Node<'_> {
        let start = self.place as usize / 2;
        let length = (self.number % 2 == 1).then(|| memchr::memchr(b'\n', &text[start..])).flatten();
        Node(Lexer::new(length.map_or(text, |length| &text[..start + length]), start))
    }
}

/// By rising number.
#[derive(Debug, Default)]
pub struct Nodes(Vec<NodeEntry>);

impl Nodes {
    pub fn new(mut nodes: Vec<NodeEntry>) -> Parsed<Self> {
        if !nodes.is_sorted_by(|first, second| first.id() < second.id()) {
            nodes.sort_unstable_by_key(|node| (node.id(), node.place));
            if let Some([_, again]) = nodes.array_windows().find(|[first, second]| first.id() == second.id()) {
                return Err(Error::new(again.place as usize / 2, format!("`!{}` is defined twice", again.id().0)));
            }
        }
        Ok(Self(nodes))
    }

    /// One more than the greatest number.
    #[inline]
    pub fn bound(&self) -> u32 {
        self.0.last().map_or(0, |last| last.id().0 + 1)
    }

    #[inline]
    pub fn contains(&self, id: NodeId) -> bool {
        let bound = self.bound();
        if bound as usize == self.0.len() { id.0 < bound } else { self.entry(id).is_some() }
    }

    fn entry(&self, id: NodeId) -> Option<&NodeEntry> {
        let guess = self.0.get(id.0 as usize).filter(|entry| entry.id() == id);
        guess.or_else(|| self.0.get(self.0.binary_search_by_key(&id, |entry| entry.id()).ok()?))
    }

    pub fn get<'a>(&self, text: &'a [u8], id: NodeId) -> Option<Node<'a>> {
        Some(self.entry(id)?.node(text))
    }

    /// The tuples that are not distinct.
    pub fn tuples<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = (NodeId, Node<'a>)> {
        self.0.iter().filter(|entry| entry.place % 2 == 1).map(move |entry| (entry.id(), entry.node(text)))
    }

    /// The node that an operand names or spells out.
    pub fn resolve<'a>(&self, text: &'a [u8], operand: Lexer<'a>) -> Option<Node<'a>> {
        operand.peek_node_id().map_or(Some(Node(operand)), |id| self.get(text, id))
    }

    /// The node behind a source location.
    pub fn location<'a>(&self, text: &'a [u8], number: u32) -> Option<Node<'a>> {
        match inline_location(text, number) {
            Some(lexer) => Some(Node(lexer)),
            None => self.get(text, NodeId(number)),
        }
    }
}

/// The location that the lexer rests on.
pub fn location_at(lexer: Lexer<'_>) -> Location {
    Location::new(lexer.peek_node_id().map_or(NodeId::BOUND + lexer.at as u32 / 2, |id| id.0) as usize)
}

/// Where a source location is written, if it has no number.
#[inline]
pub fn inline_location(text: &[u8], number: u32) -> Option<Lexer<'_>> {
    let near = number.checked_sub(NodeId::BOUND)? as usize * 2;
    Some(Lexer::new(text, near + usize::from(!matches!(text.get(near), Some(b'!' | b'd')))))
}

impl Lexer<'_> {
    /// The number of the node named at `at`, and where it ends.
    #[inline(always)]
    pub fn node_id_at(&self, at: usize) -> Option<(NodeId, usize)> {
        let (number, end) = if self.byte(at) == b'!' { self.digits(at + 1)? } else { return None };
        (number < NodeId::BOUND.into()).then_some((NodeId(number as u32), end))
    }

    #[inline]
    pub fn peek_node_id(&self) -> Option<NodeId> {
        self.node_id_at(self.at).map(|(id, _)| id)
    }

    /// Takes a node's number, a string, or a node written in place.
    pub fn skip_metadata(&mut self) -> Parsed<()> {
        self.eat("distinct");
        if self.peek() != b'!' {
            return Err(self.expected("metadata"));
        }
        let is_complete = matches!(self.byte(self.at + 1), b'0'..=b'9' | b'"');
        self.skip_token()?;
        match self.peek() {
            _ if is_complete => Ok(()),
            b'{' | b'(' | b'"' => self.skip_group(),
            _ => Err(self.expected("the operands of a metadata node")),
        }
    }
}

/// A tuple such as `!{...}` or a specialized node such as `!DILocation(...)`.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a>(pub Lexer<'a>);

impl<'a> Node<'a> {
    pub fn is_distinct(mut self) -> bool {
        self.0.eat("distinct")
    }

    /// Such as `DILocation`, or empty for a tuple.
    pub fn kind(mut self) -> &'a [u8] {
        self.0.eat("distinct");
        self.0.at += 1;
        self.0.peek_word()
    }

    /// The whole node.
    pub fn span(mut self) -> Option<Span> {
        let start = self.0.at;
        self.0.skip_metadata().ok().map(|()| self.0.span_from(start))
    }

    /// A lexer for each operand, which sees only that operand.
    pub fn operands(self) -> impl Iterator<Item = Lexer<'a>> {
        let mut lexer = self.0;
        lexer.eat("distinct");
        let mut is_open = lexer.skip_token().is_ok() && (lexer.eat_byte(b'{') || lexer.eat_byte(b'('));
        std::iter::from_fn(move || {
            let start = lexer.at;
            while is_open && !matches!(lexer.peek(), b',' | b'}' | b')') {
                lexer.skip_group().ok()?;
            }
            let operand = (lexer.at > start).then(|| Lexer::within(lexer.text, lexer.span_from(start)));
            is_open = is_open && lexer.eat_byte(b',');
            operand
        })
    }

    pub fn operand_list(self) -> SmallVec<[Lexer<'a>; 4]> {
        self.operands().collect()
    }

    /// The value of a specialized node's field.
    pub fn field(self, name: &str) -> Option<Lexer<'a>> {
        self.operands().find_map(|mut field| (field.word() == name.as_bytes() && field.eat_byte(b':')).then_some(field))
    }
}

/// The value of an operand such as `i64 8`.
pub fn int_operand(mut operand: Lexer<'_>) -> Option<u64> {
    operand.word().starts_with(b"i").then(|| operand.number().ok())?
}

/// The contents of an operand such as `!"int"`.
pub fn string_operand(mut operand: Lexer<'_>) -> Option<&[u8]> {
    operand.rest().starts_with(b"!\"").then_some(())?;
    operand.at += 1;
    operand.string().ok()
}
