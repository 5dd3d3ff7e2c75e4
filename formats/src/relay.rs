//! Jobs that run in parallel, and whose results are taken in order as soon as they are ready.
//!
//! So the serial part of reading or writing overlaps with the rest, finds its data still in the cache, and frees
//! buffers for the next jobs to use again.

use kernmill_engine::{Mark, Pool, Renumbering, Tuning};
use rayon::prelude::*;
use std::borrow::BorrowMut;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What the workers share. No one holds its lock while working, so no one ever waits for long.
struct Queue<J, R, T, E> {
    jobs: std::iter::Enumerate<std::vec::IntoIter<J>>,
    /// How many results were taken, and a place for each job that was started since.
    taken: usize,
    results: VecDeque<Option<R>>,
    /// `None` while a worker is taking results.
    take: Option<T>,
    error: Option<E>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The workers for jobs that touch that many instructions in all.
fn workers_for(jobs: usize, instructions: usize, tuning: Tuning) -> usize {
    if jobs > 1 && tuning.is_parallel(instructions) { jobs.min(rayon::current_num_threads()) } else { 1 }
}

/// Does the jobs, and gives their results to `take` in order, until that fails. Each worker has a state of its own,
/// which `start` makes from its index, and meets its jobs in rising order.
pub fn relay<J: Send, W, R: Send, E: Send>(
    tuning: Tuning,
    instructions: usize,
    jobs: Vec<J>,
    start: impl Fn(usize) -> W + Sync,
    work: impl Fn(&mut W, J) -> R + Sync,
    take: impl FnMut(R) -> Result<(), E> + Send,
) -> Result<(), E> {
    let section = tuning.section(jobs.len(), instructions);
    let (workers, jobs) = (workers_for(jobs.len(), instructions, tuning), jobs.into_iter().enumerate());
    let shared = Mutex::new(Queue { jobs, taken: 0, results: VecDeque::new(), take: Some(take), error: None });
    let run = |worker: usize| {
        let (mut state, mut queue) = (None, lock(&shared));
        while queue.error.is_none()
            && let Some((index, job)) = queue.jobs.next()
        {
            queue.results.push_back(None);
            drop(queue);
            let result = section.job(|| work(state.get_or_insert_with(|| start(worker)), job));
            queue = lock(&shared);
            let place = index - queue.taken;
            queue.results[place] = Some(result);
            let Some(mut take) = queue.take.take() else { continue };
            while queue.error.is_none()
                && let Some(Some(result)) = queue.results.pop_front_if(|result| result.is_some())
            {
                queue.taken += 1;
                drop(queue);
                let error = section.in_turn(|| take(result)).err();
                queue = lock(&shared);
                queue.error = error;
            }
            queue.take = Some(take);
        }
        drop(queue);
    };
    if workers == 1 {
        run(0)
    } else {
        (0..workers).into_par_iter().with_max_len(1).for_each(run)
    }
    lock(&shared).error.take().map_or(Ok(()), Err)
}

/// A `relay` whose workers each intern into one fork of `pool`, which must be frozen. `take` also gets the way from the
/// ids in a result to those of `pool`, which is left as it was if there is an error.
///
/// What each job added to its fork is absorbed in the order of the jobs. Whatever is new to the module in a job is new
/// to its worker too, so the ids are those that one worker alone would give, however the jobs were dealt out.
pub fn relay_interning<J: Send, W: BorrowMut<Pool>, R: Send, E: Send>(
    tuning: Tuning,
    instructions: usize,
    jobs: Vec<J>,
    pool: &mut Pool,
    start: impl Fn(Pool) -> W + Sync,
    work: impl Fn(&mut W, J) -> Result<R, E> + Sync,
    mut take: impl FnMut(R, &Renumbering) -> Result<(), E> + Send,
) -> Result<(), E> {
    debug_assert!(!pool.has_local_entries());
    let mut moves = vec![pool.empty_renumbering(); workers_for(jobs.len(), instructions, tuning)];
    // One worker's fork is the result.
    if let [unmoved] = &moves[..] {
        let mut state = start(pool.fork());
        for job in jobs {
            take(work(&mut state, job)?, unmoved)?;
        }
        std::mem::swap(pool, state.borrow_mut());
        return Ok(());
    }
    let mut merged = pool.fork();
    relay(
        tuning,
        instructions,
        jobs,
        |worker| (worker, start(pool.fork()), Mark::default()),
        |(worker, state, mark), job| Ok((work(state, job)?, *worker, W::borrow(state).additions_since(mark))),
        |outcome| {
            let (result, worker, added) = outcome?;
            merged.absorb_additions(added, &mut moves[worker]);
            take(result, &moves[worker])
        },
    )?;
    *pool = merged;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use kernmill_engine::Type;

    const TINY: Tuning = Tuning { parallel: true, tiny_pieces: true, tiny_budgets: false };

    fn on_threads<R: Send>(count: usize, run: impl FnOnce() -> R + Send) -> R {
        rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(run)
    }

    #[test]
    fn results_come_in_order_up_to_the_first_error() {
        let mut taken = Vec::new();
        let work = |_: &mut (), job: usize| {
            (0..job % 3).for_each(|_| std::thread::yield_now());
            job
        };
        let take = |job| {
            taken.push(job);
            if job % 400 == 399 { Err(job) } else { Ok(()) }
        };
        assert_eq!(on_threads(4, || relay(TINY, 1000, (0..1000).collect(), drop, work, take)), Err(399));
        assert!(taken.into_iter().eq(0..400));
    }

    #[test]
    fn ids_do_not_depend_on_who_did_which_job() {
        let intern = |pool: &mut Pool, job: i64| [job * job % 97, job / 3].map(|value| pool.int(Type::I32, value));
        let (mut alone, mut pool, mut ids) = (Pool::new(Default::default()), Pool::new(Default::default()), Vec::new());
        let work = |fork: &mut Pool, job| {
            std::thread::yield_now();
            Ok::<_, ()>(intern(fork, job))
        };
        let take = |made: [_; 2], moved: &Renumbering| {
            ids.push(made.map(|constant| moved.constant(constant)));
            Ok(())
        };
        on_threads(4, || relay_interning(TINY, 500, (0..500).collect(), &mut pool, |fork| fork, work, take)).unwrap();
        assert!(ids.into_iter().eq((0..500).map(|job| intern(&mut alone, job))));
    }
}
