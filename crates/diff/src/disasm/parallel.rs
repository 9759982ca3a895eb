//! Spreading work over the machine's cores.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

/// Maps `items` in order. Each thread makes one `state`, and takes `batch` items at a time.
pub fn map<'i, T: Sync, S, R: Send>(
    items: &'i [T],
    batch: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &'i T) -> R + Sync,
) -> Vec<R> {
    let batches: Vec<_> = items.chunks(batch).map(|items| (items, Mutex::new(Vec::new()))).collect();
    let next = AtomicUsize::new(0);
    on_threads(batches.len(), &|| {
        let mut state = state();
        while let Some((items, results)) = batches.get(next.fetch_add(1, Relaxed)) {
            let done = items.iter().map(|item| work(&mut state, item)).collect();
            *results.lock().unwrap_or_else(PoisonError::into_inner) = done;
        }
    });
    let mut all = Vec::with_capacity(items.len());
    for (_, results) in batches {
        all.append(&mut results.into_inner().unwrap_or_else(PoisonError::into_inner));
    }
    all
}

/// Runs `worker` here and on other threads, on one for each core but on no more than `most`.
fn on_threads(most: usize, worker: &(dyn Fn() + Sync)) {
    if most <= 1 {
        return worker();
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(most);
    std::thread::scope(|scope| {
        // A thread that cannot be started only leaves more for the others.
        let others: Vec<_> = (1..threads)
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok())
            .collect();
        worker();
        for other in others {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}
