//! What the fuzz targets check. Input may be refused, but nothing may panic, and what is accepted must stay valid.

mod mutate;

pub use mutate::mutate;

use kernmill::{ErrorKind, Module, Optimizer, Threading};
use libfuzzer_sys::Corpus;
use std::cell::RefCell;

pub fn is_spirv(bytes: &[u8]) -> bool {
    matches!(bytes, [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..])
}

fn read(bytes: &[u8]) -> Result<Module, kernmill::Error> {
    Module::parse_with(bytes, Threading::Caller)
}

/// Writing may refuse a module that is past a limit of its format.
fn write_and_read_again(module: &Module) -> Option<Module> {
    let written = module.to_bytes().ok()?;
    Some(read(&written).unwrap_or_else(|error| panic!("the output cannot be read: {error}")))
}

/// Whatever is read can be written and read again.
pub fn round_trip(bytes: &[u8]) -> Corpus {
    if let Ok(module) = read(bytes) {
        write_and_read_again(&module);
    }
    Corpus::Keep
}

thread_local! {
    // Building a schedule takes longer than most runs.
    static OPTIMIZER: RefCell<Optimizer> = RefCell::new(Optimizer::new());
    static IN_TINY_TILES: RefCell<Optimizer> = RefCell::new(in_tiny_tiles());
    static VERIFIER: RefCell<Optimizer> = RefCell::new(Optimizer::empty());
}

/// No input here is large enough for the tiles of `-O`.
fn in_tiny_tiles() -> Optimizer {
    let mut optimizer = Optimizer::empty();
    for step in Optimizer::new().pipeline().split(',') {
        optimizer.add_passes(if step.starts_with("tile<") { "tile<size=4>" } else { step }).expect("a pass of -O");
    }
    optimizer
}

/// Every pass of `-O` leaves valid input valid, and so does writing it.
pub fn optimize(bytes: &[u8]) -> Corpus {
    // What the readers refuse would crowd out the inputs that reach a pass.
    let Ok(mut module) = read(bytes) else { return Corpus::Reject };
    let optimizer = if bytes.len() / 4 % 2 == 0 { &OPTIMIZER } else { &IN_TINY_TILES };
    match optimizer.with_borrow_mut(|optimizer| optimizer.verify_each(true).run(&mut module)) {
        Ok(_) => {}
        Err(error) if error.kind() == ErrorKind::Input => return Corpus::Reject,
        // A stated limit. Any other failure of a pass is an internal error.
        Err(error) if error.message().contains("legalization needs") => return Corpus::Keep,
        Err(error) => panic!("{error}"),
    }
    let verify = |mut module| VERIFIER.with_borrow_mut(|verifier| verifier.verify_each(true).run(&mut module));
    // Types that an HLSL front end left wrong stay wrong at a call that is not inlined.
    if let Some(again) = write_and_read_again(&module)
        && let Err(error) = verify(again)
        && read(bytes).and_then(verify).is_ok()
    {
        panic!("the output is not valid: {error}");
    }
    Corpus::Keep
}
