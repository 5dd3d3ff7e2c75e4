//! The reference interpreter, against which passes are tested. It is written to be plainly right rather than fast,
//! and shares nothing with the optimizer's folding but `Int`.
//!
//! Undefined bits are followed exactly through memory, casts and bitwise operations. Any other operation on them gives
//! a wholly undefined result, or poison if it could break a promise, so a rule about undef is best tested by trying
//! each value in its place. `Freeze` picks zeros, and specializable constants have their defaults. Promises about
//! aliasing are not checked.

mod constants;
mod evaluate;
mod external;
mod floats;
mod integers;
mod machine;
mod memory;
mod shape;
mod value;

pub use evaluate::evaluate;
pub use memory::Byte;
pub use value::{Bits, Object, Pointer, Scalar, Val};

use kernmill_engine::{Block, Function, Inst, Module};
use std::collections::BTreeMap;

/// The number of 32-bit words in a kernel's buffer.
pub const BUFFER_WORDS: u32 = 256;

#[derive(Clone, Debug)]
pub struct Call {
    pub function: String,
    /// For the first parameters. Any pointer parameter after them gets the buffer.
    pub arguments: Vec<Val>,
    /// What the buffer starts with. The variable at set 0, binding 0 is the buffer too.
    pub buffer: Vec<u32>,
    /// The most instructions to run.
    pub fuel: u64,
}

impl Call {
    /// Calls a function with a buffer of zeros.
    pub fn new(function: &str, arguments: Vec<Val>) -> Self {
        Self { function: function.into(), arguments, buffer: vec![0; BUFFER_WORDS as usize], fuel: 10_000_000 }
    }

    /// Calls `kernel` on a mix of small, extreme and arbitrary words, so that comparisons go both ways.
    pub fn kernel(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut word = || match rng.u8(..8) {
            0..3 => rng.u32(..8),
            3 => [u32::MAX, 1 << 31, u32::MAX >> 1, 255][rng.usize(..4)],
            _ => rng.u32(..),
        };
        Self { buffer: (0..BUFFER_WORDS).map(|_| word()).collect(), ..Self::new("kernel", Vec::new()) }
    }
}

/// Why a run or an operation gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("undefined behaviour: {0}")]
    Undefined(&'static str),
    #[error("out of fuel")]
    OutOfFuel,
    #[error("the interpreter does not support {0}")]
    Unsupported(&'static str),
}

/// Something that the world outside the module sees as it happens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// `read` holds the word behind each pointer argument that the callee may read.
    Call {
        callee: String,
        arguments: Vec<Val>,
        read: Vec<Byte>,
    },
    VolatileRead(Vec<Byte>),
    VolatileWrite(Vec<Byte>),
}

impl Event {
    fn refines(&self, original: &Self) -> bool {
        match (self, original) {
            (Self::Call { callee, arguments, read }, Self::Call { callee: name, arguments: values, read: bytes }) => {
                callee == name && all_refine(arguments, values, Val::refines) && all_refine(read, bytes, Byte::refines)
            }
            (Self::VolatileRead(new), Self::VolatileRead(old))
            | (Self::VolatileWrite(new), Self::VolatileWrite(old)) => all_refine(new, old, Byte::refines),
            _ => false,
        }
    }
}

fn all_refine<T>(new: &[T], original: &[T], refines: impl Fn(&T, &T) -> bool) -> bool {
    new.len() == original.len() && new.iter().zip(original).all(|(new, original)| refines(new, original))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The returned value, which is empty for a function without one.
    pub result: Result<Val, Stop>,
    pub buffer: Vec<Byte>,
    /// The other variables that outlive the call, by name.
    pub globals: BTreeMap<String, Vec<Byte>>,
    pub trace: Vec<Event>,
}

impl Outcome {
    pub fn is_finished(&self) -> bool {
        self.result.is_ok()
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self.result, Err(Stop::Undefined(_)))
    }

    /// One word of the buffer, if all of its bits are defined.
    pub fn word(&self, index: usize) -> Option<u32> {
        let bytes = self.buffer.get(index * 4..index * 4 + 4)?;
        bytes.iter().rev().try_fold(0, |word, byte| Some(word << 8 | u32::from(byte.known()?)))
    }

    /// Whether a program with this outcome may stand in for one with the original outcome.
    pub fn refines(&self, original: &Self) -> bool {
        self.difference(original).is_none()
    }

    /// Why this does not refine the original. A run that is unsupported refines nothing, so that it cannot pass a
    /// test unnoticed; after one that ran out of fuel only the traces so far are compared.
    pub fn difference(&self, original: &Self) -> Option<String> {
        let traces = || self.trace.iter().zip(&original.trace);
        let event = traces().find(|(new, old)| !new.refines(old)).map(|(new, old)| format!("{old:?} became {new:?}"));
        match (&self.result, &original.result) {
            (_, Err(Stop::Undefined(_))) => None,
            (Ok(_) | Err(Stop::OutOfFuel), Err(Stop::OutOfFuel)) => event,
            (Ok(new), Ok(old)) if new.refines(old) => event.or_else(|| self.final_difference(original)),
            (new, old) => Some(format!("the result {old:?} became {new:?}")),
        }
    }

    fn final_difference(&self, original: &Self) -> Option<String> {
        if self.trace.len() != original.trace.len() {
            return Some(format!("{} events became {}", original.trace.len(), self.trace.len()));
        }
        let mut words = self.buffer.chunks(4).zip(original.buffer.chunks(4));
        if let Some(at) = words.position(|(new, old)| !all_refine(new, old, Byte::refines)) {
            return Some(format!("word {at} of the buffer was {:?} and is {:?}", original.word(at), self.word(at)));
        }
        let differs = |name: &&String| {
            original.globals.get(*name).is_some_and(|old| !all_refine(&self.globals[*name], old, Byte::refines))
        };
        self.globals.keys().find(differs).map(|name| format!("the variable {name} differs"))
    }
}

/// The instruction that last wrote a byte, as the reading function sees it: a write in a callee counts as the call's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writer {
    pub inst: Inst,
    /// The step that `Observer::executed` gave for that execution of it.
    pub step: u64,
}

/// Watches a run. Steps count the instructions begun so far.
pub trait Observer {
    /// Control enters a block, before its phis take their values. `from` is `None` for the entry.
    fn entered(&mut self, _function: &Function, _block: Block, _from: Option<Block>) {}

    /// An instruction or parameter has its value, which is empty if it has no result. A call is seen when it returns.
    fn executed(&mut self, _function: &Function, _inst: Inst, _step: u64, _value: &Val) {}

    /// A load or copy reads memory. There is one writer per byte: `None` if this call of the function did not write it.
    fn read(&mut self, _function: &Function, _inst: Inst, _writers: &[Option<Writer>]) {}
}

impl Observer for () {}

pub fn run(module: &Module, call: &Call) -> Outcome {
    run_observed(module, call, &mut ())
}

pub fn run_observed(module: &Module, call: &Call, observer: &mut dyn Observer) -> Outcome {
    machine::run(module, call, observer)
}
