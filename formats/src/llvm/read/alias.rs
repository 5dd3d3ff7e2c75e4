//! Alias metadata: the tags and types of `!tbaa`, and lists of scopes.
//!
//! Every tuple of the right shape is read before the bodies are, so that all jobs agree on the ids. LLVM merges nodes
//! of equal contents, so types and scopes are told apart by contents too. What has another shape promises nothing.

use crate::llvm::lexer::Lexer;
use crate::llvm::metadata::{Node, NodeId, Nodes, int_operand, string_operand};
use kernmill_engine::{AccessTag, AccessTagData, AccessType, AliasFacts, AliasScope, ScopeList};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

#[derive(Debug, Default)]
pub struct AliasNodes {
    pub tags: FxHashMap<NodeId, AccessTag>,
    pub scope_lists: FxHashMap<NodeId, ScopeList>,
}

/// What tells a node from others with the same remaining operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<'a> {
    Named(&'a [u8]),
    Distinct(NodeId),
}

type Members = Box<[(u64, AccessType)]>;

#[derive(Default)]
struct Reader<'a> {
    text: &'a [u8],
    facts: AliasFacts,
    /// `None` while a type is being read, and for a node that is no type.
    types: FxHashMap<NodeId, Option<AccessType>>,
    distinct_types: FxHashMap<(Identity<'a>, Members), AccessType>,
    distinct_scopes: FxHashMap<(Identity<'a>, Option<u32>), u32>,
}

pub fn read_alias_facts(text: &[u8], nodes: &Nodes) -> (AliasFacts, AliasNodes) {
    let (mut reader, mut found) = (Reader { text, ..Reader::default() }, AliasNodes::default());
    for (id, node) in nodes.tuples(text) {
        if let Some(tag) = reader.tag(nodes, id, node) {
            found.tags.insert(id, reader.facts.tags.push(tag));
        } else if let Some(scopes) = reader.scope_list(nodes, node) {
            found.scope_lists.insert(id, reader.facts.scope_lists.push(scopes));
        }
    }
    (reader.facts, found)
}

fn identity(id: NodeId, node: Node<'_>) -> Option<Identity<'_>> {
    let first = node.kind().is_empty().then(|| node.operands().next())??;
    match string_operand(first) {
        Some(name) if !node.is_distinct() => Some(Identity::Named(name)),
        name => (name.is_some() || first.peek_node_id() == Some(id)).then_some(Identity::Distinct(id)),
    }
}

impl<'a> Reader<'a> {
    fn tag(&mut self, nodes: &Nodes, id: NodeId, node: Node<'a>) -> Option<AccessTagData> {
        let mut operands = node.operands();
        let (first, second) = (operands.next()?, operands.next()?.peek_node_id()?);
        let Some(offset) = operands.next() else {
            // In the oldest form, a scalar type is its own tag.
            let ty = string_operand(first).and_then(|_| self.access_type(nodes, id))?;
            return Some(AccessTagData { base: ty, accessed: ty, offset: 0, is_immutable: false });
        };
        let offset = int_operand(offset)?;
        let (base, accessed) = (self.access_type(nodes, first.peek_node_id()?)?, self.access_type(nodes, second)?);
        Some(AccessTagData { base, accessed, offset, is_immutable: operands.next().and_then(int_operand) == Some(1) })
    }

    fn access_type(&mut self, nodes: &Nodes, wanted: NodeId) -> Option<AccessType> {
        // Each node is visited twice: to push its members, and when they are done.
        let mut stack = vec![(wanted, false)];
        while let Some((id, has_members)) = stack.pop() {
            let Some(node) = nodes.get(self.text, id) else { continue };
            if has_members {
                let ty = self.define_type(id, node);
                self.types.insert(id, ty);
            } else if let Entry::Vacant(place) = self.types.entry(id) {
                place.insert(None);
                if identity(id, node).is_some() {
                    stack.push((id, true));
                    stack.extend(node.operands().skip(1).filter_map(|member| Some((member.peek_node_id()?, false))));
                }
            }
        }
        *self.types.get(&wanted)?
    }

    fn define_type(&mut self, id: NodeId, node: Node<'a>) -> Option<AccessType> {
        let member = |pair: &[Lexer<'_>]| {
            Some((
                pair.get(1).map_or(Some(0), |&offset| int_operand(offset))?,
                (*self.types.get(&pair[0].peek_node_id()?)?)?,
            ))
        };
        let members: Members = node.operand_list().get(1..)?.chunks(2).map(member).collect::<Option<_>>()?;
        members.is_sorted_by_key(|member| member.0).then_some(())?;
        let known = self.distinct_types.entry((identity(id, node)?, members));
        Some(*known.or_insert_with_key(|(_, members)| self.facts.members.push(members.clone())))
    }

    fn scope_list(&mut self, nodes: &Nodes, node: Node<'a>) -> Option<Box<[AliasScope]>> {
        let mut scopes: Vec<_> = node.operands().map(|scope| self.scope(nodes, scope)).collect::<Option<_>>()?;
        scopes.sort_unstable();
        scopes.dedup();
        (!scopes.is_empty()).then(|| scopes.into())
    }

    fn scope(&mut self, nodes: &Nodes, operand: Lexer<'a>) -> Option<AliasScope> {
        let id = operand.peek_node_id()?;
        let node = nodes.get(self.text, id)?;
        let (scope, domain_id) = (identity(id, node)?, node.operands().nth(1)?.peek_node_id()?);
        let domain = self.number(identity(domain_id, nodes.get(self.text, domain_id)?)?, None);
        Some(AliasScope { domain, scope: self.number(scope, Some(domain)) })
    }

    fn number(&mut self, identity: Identity<'a>, domain: Option<u32>) -> u32 {
        let next = self.distinct_scopes.len() as u32;
        *self.distinct_scopes.entry((identity, domain)).or_insert(next)
    }
}
