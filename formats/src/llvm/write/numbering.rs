//! What each value and block of a function is called, and where its body may be cut.

use crate::llvm::syntax::Syntax;
use kernmill_engine::{Block, Column, Function, Id, Inst, Name, Op, Type};

/// A number, or where a name stands in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spelling(u32);

impl Spelling {
    const NAMED: u32 = 1 << 31;
    /// Of what is not in the body, or has no result. No input is long enough to have a name there.
    pub const MISSING: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn number_or_offset(self) -> Result<u32, usize> {
        if self.0 < Self::NAMED { Ok(self.0) } else { Err((self.0 - Self::NAMED) as usize) }
    }
}

/// A place in a body: an instruction, and the index of its block in the layout.
pub type Cut = (Inst, usize);

#[derive(Clone, Copy)]
pub struct Stretch {
    pub start: Cut,
    /// `None` for the last.
    pub end: Option<Inst>,
}

pub struct Numbering {
    pub layout: Vec<Block>,
    pub values: Column<Inst, Spelling>,
    pub blocks: Column<Block, Spelling>,
    cuts: Vec<Cut>,
    /// Whether code from another function's source is in it.
    pub has_inlined_locations: bool,
}

impl Numbering {
    /// Cuts the body after about every `size` instructions.
    pub fn new(syntax: Option<&Syntax>, function: &Function, size: usize) -> Self {
        let mut next = 0;
        // Whether a value has a result or a name follows no pattern, so this does not branch on either.
        let mut spell = |name: Option<Name>, is_counted: bool| {
            let name = name.filter(|_| syntax.is_some());
            let spelling = name.map_or(next, |name| Spelling::NAMED + name.index() as u32);
            next += u32::from(name.is_none() & is_counted);
            std::hint::select_unpredictable(is_counted, Spelling(spelling), Spelling::MISSING)
        };
        let mut values = Column::filled(function.inst_bound(), Spelling::MISSING);
        let mut blocks = Column::filled(function.block_bound(), Spelling::MISSING);
        // The header is copied from the input, so its names hold.
        let written = syntax.and_then(|it| it.globals.get(function.global())).map_or(&[][..], |it| &it.parameters);
        for param in function.params() {
            values[param] = spell(written.get(param.index()).and_then(|parameter| parameter.ident.name()), true);
        }
        let (layout, mut cuts, mut room) = (function.layout(), Vec::new(), 0usize);
        for (index, &block) in layout.iter().enumerate() {
            blocks[block] = spell(function.block_name(block), true);
            for inst in function.insts_with_debug(block) {
                // Records may have to follow a pad that comes after them, so no cut parts the two.
                if room == 0
                    && (cuts.is_empty()
                        || !matches!(function.op(inst), Op::Phi | Op::Debug(_) | Op::LandingPad | Op::FuncletPad))
                {
                    cuts.push((inst, index));
                    room = size;
                }
                room = room.saturating_sub(1);
                values[inst] = spell(function.inst_name(inst), function.ty(inst) != Type::VOID);
            }
        }
        Self { layout, values, blocks, cuts, has_inlined_locations: super::locations::has_inlined_locations(function) }
    }

    pub fn stretches(&self) -> impl Iterator<Item = Stretch> {
        let ends = self.cuts.iter().skip(1).map(|&(inst, _)| Some(inst)).chain([None]);
        self.cuts.iter().zip(ends).map(|(&start, end)| Stretch { start, end })
    }
}
