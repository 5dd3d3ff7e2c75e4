//! Edits a function of a million blocks on a 256 KiB stack, while the updater keeps its MemorySSA right.

use kernmill::Module;
use kernmill::ir::{Access, Editor, Type};

const BLOCKS: usize = 1_000_000;

fn edit(f: &mut Editor<'_>) {
    let (int, address) = (Type::Int(32), f.parameter(0));
    let (one, two) = (f.int(int, 1), f.int(int, 2));
    let first_store = f.store(f.entry(), address, one);
    let mut chain = vec![f.entry()];
    for index in 0..BLOCKS {
        chain.push(f.add_block());
        f.jump(chain[index], chain[index + 1]);
    }
    f.ret(chain[BLOCKS], None);

    // The first question builds MemorySSA. From here on every edit updates it.
    assert_eq!(f.memory().defining(first_store), Some(Access::Entry));

    let load = f.load(chain[BLOCKS], int, address);
    assert_eq!(f.memory().defining(load), Some(Access::Inst(first_store)));
    println!("a load {BLOCKS} blocks away sees the store in the entry");

    let second_store = f.store(chain[BLOCKS / 2], address, two);
    assert_eq!(f.memory().defining(load), Some(Access::Inst(second_store)));
    println!("a store halfway takes its place");

    f.remove(second_store);
    assert_eq!(f.memory().defining(load), Some(Access::Inst(first_store)));
    println!("and once that is removed, it sees the first again");
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    let built = thread.spawn(|| Module::build("chain", &[Type::Pointer], Type::Void, edit).map(drop))?;
    Ok(built.join().expect("the thread does not panic")?)
}
