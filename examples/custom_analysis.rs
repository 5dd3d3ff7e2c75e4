//! An analysis of one's own, and a pass that reports it between the built-in ones.

use kernmill::ir::{Analysis, Block, Column, Editor, Function};
use kernmill::{Module, Optimizer};

/// A guess at how often each block runs: ten times for each loop around it.
struct Frequencies(Column<Block, u64>);

impl Analysis for Frequencies {
    const READS_INSTRUCTIONS: bool = false;

    fn compute(f: &Function<'_>) -> Self {
        println!("  computing frequencies");
        let mut frequencies = f.column(0);
        for block in f.reverse_post_order() {
            frequencies[block] = 10u64.saturating_pow(f.enclosing_loops(block).count() as u32);
        }
        Self(frequencies)
    }
}

fn report_cost(f: &mut Editor<'_>) {
    let frequencies = f.analysis::<Frequencies>();
    let cost: u64 = f.blocks().map(|block| frequencies.0[block] * f.instructions(block).count() as u64).sum();
    println!("{} costs about {cost}", f.name());
}

const COUNT_DOWN: &str = "
define void @count_down(ptr %out, i32 %from) {
entry:
  %counter = alloca i32
  store i32 %from, ptr %counter
  br label %again
again:
  %old = load i32, ptr %counter
  store volatile i32 %old, ptr %out
  %new = sub i32 %old, 1
  store i32 %new, ptr %counter
  %more = icmp ne i32 %new, 0
  br i1 %more, label %again, label %done
done:
  ret void
}";

fn main() -> Result<(), kernmill::Error> {
    let mut module = Module::parse(COUNT_DOWN)?;
    let mut optimizer = Optimizer::empty();
    // `mem2reg` changes no edge, so the second report finds the analysis fresh.
    optimizer.add_pass("cost", report_cost).add_passes("mem2reg")?;
    optimizer.add_pass("cost", report_cost).add_flag("-O")?;
    optimizer.add_pass("cost", report_cost).run(&mut module)?;
    Ok(())
}
