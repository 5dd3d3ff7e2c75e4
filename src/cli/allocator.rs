//! The command's allocator: one small region for a short run, and `mimalloc` for all else.
//!
//! `mimalloc` spreads its size classes over several megabytes, and a small shader takes less time to optimize than the
//! system takes to clear those. The region keeps a short run within one huge page.

#![expect(unsafe_code, reason = "an allocator hands out raw memory")]

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const HUGE_PAGE: usize = 2 << 20;
const BYTES: usize = 4 * HUGE_PAGE;

/// A block's size is a power of two, from `1 << SMALLEST` to `1 << LARGEST`. Its class is the exponent.
const SMALLEST: usize = 4;
const LARGEST: usize = 20;

/// A block is aligned to its size or to this, whichever is less.
const MOST_ALIGNMENT: usize = 128;

/// `BYTES` of it, from a multiple of `HUGE_PAGE` on, are cut into blocks.
struct Region(UnsafeCell<[u8; BYTES + HUGE_PAGE]>);

// SAFETY: Its bytes are only reached through blocks, each of which has one owner at a time.
unsafe impl Sync for Region {}

static REGION: Region = Region(UnsafeCell::new([0; BYTES + HUGE_PAGE]));

/// How much of the region was cut into blocks. It only rises, and at `BYTES` the region is closed.
static USED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// By class: the blocks that this thread freed. Each starts with the address of the next.
    static FREE: [Cell<*mut u8>; LARGEST + 1] = const { [const { Cell::new(std::ptr::null_mut()) }; LARGEST + 1] };
}

pub struct Allocator;

/// Leaves all further requests to `mimalloc`, which reuses memory better, and between threads too.
pub fn prepare_for_long_run() {
    USED.store(BYTES, Relaxed);
}

#[inline(always)]
fn class_of(size: usize, alignment: usize) -> usize {
    ((size.max(alignment) - 1) | ((1 << SMALLEST) - 1)).ilog2() as usize + 1
}

#[inline(always)]
fn is_in_region(block: *mut u8) -> bool {
    block.addr().wrapping_sub(REGION.0.get().addr()) < size_of::<Region>()
}

#[inline(always)]
fn is_open() -> bool {
    USED.load(Relaxed) < BYTES
}

/// A block of the region that fits the layout, or else one from `mimalloc`.
#[inline(never)]
fn take(layout: Layout) -> *mut u8 {
    let class = class_of(layout.size(), layout.align());
    if class <= LARGEST && layout.align() <= MOST_ALIGNMENT {
        let block = FREE.with(|lists| lists[class].get());
        if !block.is_null() {
            // SAFETY: A free block belongs to its list, is aligned, and starts with the address that `release` wrote.
            FREE.with(|lists| lists[class].set(unsafe { block.cast::<*mut u8>().read() }));
            return block;
        }
        if let Some(block) = cut(1 << class) {
            return block;
        }
    }
    // SAFETY: Only `GlobalAlloc` calls this, and so the size is not zero.
    unsafe { MiMalloc.alloc(layout) }
}

/// # Safety
///
/// The block must be one that `take` gave from the region for this layout, and must not be used again.
#[inline(never)]
unsafe fn release(block: *mut u8, layout: Layout) {
    let next = FREE.with(|lists| lists[class_of(layout.size(), layout.align())].replace(block));
    // SAFETY: The block is ours again, and every class has the room and the alignment for an address.
    unsafe { block.cast::<*mut u8>().write(next) };
}

/// A new block, unless the region is used up. It is closed then.
#[inline(always)]
fn cut(size: usize) -> Option<*mut u8> {
    let start_after = |used: usize| used.next_multiple_of(size.min(MOST_ALIGNMENT));
    let used = USED.fetch_update(Relaxed, Relaxed, |used| Some((start_after(used) + size).min(BYTES))).ok()?;
    let base = REGION.0.get().cast::<u8>().map_addr(|address| address.next_multiple_of(HUGE_PAGE));
    #[cfg(target_os = "linux")]
    if used == 0 {
        // SAFETY: The range lies in the region, and this advice changes no contents.
        unsafe { libc::madvise(base.cast(), BYTES, libc::MADV_HUGEPAGE) };
    }
    (start_after(used) + size <= BYTES).then(|| base.wrapping_add(start_after(used)))
}

// SAFETY: `cut` gives each byte of the region out at most once, as an atomic update of `USED` decides. A block is at least
// as large and as aligned as any layout of its class, and is then either in use or in one thread's list for that class.
// All other blocks are `mimalloc`'s, and their addresses tell them apart.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller's promises are passed on.
        if is_open() { take(layout) } else { unsafe { MiMalloc.alloc(layout) } }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if !is_open() || layout.size() > 1 << LARGEST {
            // SAFETY: The caller's promises are passed on.
            return unsafe { MiMalloc.alloc_zeroed(layout) };
        }
        let block = take(layout);
        if !block.is_null() {
            // SAFETY: The block has that size.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_in_region(block) {
            // SAFETY: It came from `mimalloc`, with this layout.
            return unsafe { MiMalloc.dealloc(block, layout) };
        }
        // SAFETY: The caller gives it up, with the layout that it was taken for.
        unsafe { release(block, layout) };
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !is_in_region(block) {
            // SAFETY: It came from `mimalloc`, with this layout.
            return unsafe { MiMalloc.realloc(block, layout, size) };
        }
        if class_of(size, layout.align()) == class_of(layout.size(), layout.align()) {
            return block;
        }
        // SAFETY: The caller promises that the new layout is valid. The two blocks are distinct, and hold what is copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                release(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It asks for more than the region has, so the change to `mimalloc` is tested too.
    #[test]
    fn blocks_are_aligned_and_keep_their_contents() {
        let churn = |seed: u64| {
            let (mut random, mut held) = (fastrand::Rng::with_seed(seed), Vec::new());
            for _ in 0..4000 {
                let (bits, mark) = (random.u32(..16), random.u8(1..));
                let size = random.usize(1..=1 << bits);
                let mut layout = Layout::from_size_align(size, 1 << random.u32(..9)).unwrap();
                // SAFETY: No size is zero, and each block is used within its layout until it is freed with it.
                unsafe {
                    let mut block = Allocator.alloc_zeroed(layout);
                    assert!(std::slice::from_raw_parts(block, size).iter().all(|&byte| byte == 0));
                    block.write_bytes(mark, size);
                    let resized = random.usize(1..=size * 3);
                    block = Allocator.realloc(block, layout, resized);
                    layout = Layout::from_size_align(resized, layout.align()).unwrap();
                    assert!(block.addr().is_multiple_of(layout.align()));
                    held.push((block, layout, size.min(resized), mark));
                    if random.u8(..3) == 0 {
                        let (block, layout, kept, mark) = held.swap_remove(random.usize(..held.len()));
                        assert!(std::slice::from_raw_parts(block, kept).iter().all(|&byte| byte == mark));
                        Allocator.dealloc(block, layout);
                    }
                }
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || churn(seed))));
        assert!(!is_open());
    }
}
