//! Duplicates a block into its predecessors, and lets the SSA updater repair the uses of its value.

use kernmill::ir::{BinaryOp, Editor, Opcode, Value};
use kernmill::{Module, Optimizer};

const SOURCE: &str = "
define i32 @scaled(i1 %is_small) {
entry:
  br i1 %is_small, label %small, label %large
small:
  br label %tail
large:
  br label %tail
tail:
  %size = phi i32 [ 2, %small ], [ 50, %large ]
  %area = mul i32 %size, %size
  br label %done
done:
  ret i32 %area
}";

fn duplicate_tail(f: &mut Editor<'_>) {
    let tail = f.blocks().find(|&block| f.predecessors(block).len() == 2).expect("there is a join");
    let done = f.successors(tail).next().expect("the join leads on");
    let size = f.instructions(tail).next().expect("the join has a phi");

    // Each predecessor gets its own copy of the product, and goes straight on.
    let ways_in: Vec<_> = f.predecessors(tail).zip(f.operands(size)).collect();
    let mut copies = Vec::new();
    for (block, size) in ways_in {
        copies.push((block, Value::from(f.binary(block, BinaryOp::Mul, size, size))));
        f.jump(block, done);
    }

    // The return still names the original, which no longer runs.
    let ret = f.terminator(done);
    f.ssa_updater(&copies).rewrite_use(ret, 0);

    let merged = f.operand(ret, 0).as_inst().expect("the result is no constant");
    assert_eq!((f.opcode(merged), f.block_of(merged)), (Opcode::Phi, done));
    assert!(copies.iter().all(|&(_, copy)| f.operands(merged).any(|operand| operand == copy)));
}

fn main() -> Result<(), kernmill::Error> {
    let mut module = Module::parse(SOURCE)?;
    module.edit("scaled", duplicate_tail)?;
    println!("{}", module.to_text()?);

    // The copies have constant operands, which the original did not.
    Optimizer::new().run(&mut module)?;
    let text = module.to_text()?;
    assert!(text.contains("i32 4, i32 2500"), "{text}");
    println!("{text}");
    Ok(())
}
