//! Spreading work over the machine's cores.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Maps `items` in order. Each thread makes one `state`, and takes `batch` items at a time.
pub fn map<'i, T: Sync, S, R: Send>(
    items: &'i [T],
    batch: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &'i T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut state = state();
        let starts = std::iter::repeat_with(|| next.fetch_add(batch, Relaxed))
            .take_while(|&start| start < items.len());
        let mut run =
            |start: usize| items[start..].iter().take(batch).map(|item| work(&mut state, item)).collect();
        starts.map(|start| (start, run(start))).collect::<Vec<(usize, Vec<R>)>>()
    };
    let threads =
        std::thread::available_parallelism().map_or(1, usize::from).min(items.len().div_ceil(batch));
    let mut batches = std::thread::scope(|scope| {
        // A thread that cannot be started only leaves more for the others.
        let helpers: Vec<_> = (1..threads)
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok())
            .collect();
        let mut batches = worker();
        for helper in helpers {
            batches.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        batches
    });
    batches.sort_unstable_by_key(|(start, _)| *start);
    batches.into_iter().flat_map(|(_, results)| results).collect()
}
