//! What type-based alias tags and alias scopes promise.

use kernmill_engine::{AccessTagData, AccessType, AliasFacts, AliasScope, Meaning, Notes, Pool};

/// Whether the notes of two accesses promise that they share no byte.
#[inline]
pub(super) fn are_disjoint(pool: &Pool, first: Notes, second: Notes, trusts_scopes: bool) -> bool {
    if first == Notes::NONE || second == Notes::NONE {
        return false;
    }
    let facts = pool.alias_facts();
    let separates = |ours: Meaning, theirs: Meaning| match (ours, theirs) {
        (Meaning::Access(ours), Meaning::Access(theirs)) => {
            ours != theirs && types_differ(facts, &facts.tags[ours], &facts.tags[theirs])
        }
        (Meaning::InScopes(inside), Meaning::OutsideScopes(outside))
        | (Meaning::OutsideScopes(outside), Meaning::InScopes(inside)) => {
            trusts_scopes && excludes(&facts.scope_lists[outside], &facts.scope_lists[inside])
        }
        _ => false,
    };
    pool.notes(first).iter().any(|ours| pool.notes(second).iter().any(|theirs| separates(ours.meaning, theirs.meaning)))
}

/// Whether, in some domain, all of one access's scopes are among those that the other stays out of.
fn excludes(outside: &[AliasScope], inside: &[AliasScope]) -> bool {
    const MOST_SCOPES: usize = 256;
    let mut domains = inside.chunk_by(|first, second| first.domain == second.domain);
    inside.len() <= MOST_SCOPES && domains.any(|scopes| scopes.iter().all(|scope| outside.binary_search(scope).is_ok()))
}

/// Where the descent from one tag's base type, along the members at its offset, ended.
#[derive(PartialEq, Eq)]
enum Descent {
    /// At the other tag's base type, where the two are or are not the same member.
    Met {
        may_overlap: bool,
    },
    Root(AccessType),
}

fn types_differ(facts: &AliasFacts, first: &AccessTagData, second: &AccessTagData) -> bool {
    match (descend(facts, first, second), descend(facts, second, first)) {
        (Descent::Met { may_overlap }, _) | (_, Descent::Met { may_overlap }) => !may_overlap,
        // Hierarchies with different roots come from different languages, and promise nothing about each other.
        (ours, theirs) => ours == theirs,
    }
}

fn descend(facts: &AliasFacts, outer: &AccessTagData, inner: &AccessTagData) -> Descent {
    const DEEPEST: usize = 64;
    let (mut ty, mut offset) = (outer.base, outer.offset);
    for _ in 0..DEEPEST {
        if ty == inner.base {
            let is_whole = ty == outer.accessed || ty == inner.accessed;
            return Descent::Met { may_overlap: is_whole || offset == inner.offset };
        }
        let members = &facts.members[ty];
        match members[..members.partition_point(|&(start, _)| start <= offset)].last() {
            Some(&(start, member)) => (ty, offset) = (member, offset - start),
            None if members.is_empty() => return Descent::Root(ty),
            None => break,
        }
    }
    Descent::Met { may_overlap: true }
}
