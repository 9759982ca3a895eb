//! A static library with the whole standard library: panics, threads, thread-locals and formatting.

use std::cell::RefCell;
use std::collections::BTreeMap;

struct Noisy(u32);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("dropped {}", self.0);
    }
}

thread_local!(static MINE: RefCell<Noisy> = const { RefCell::new(Noisy(1)) });

#[unsafe(no_mangle)]
pub extern "C" fn entry() -> i64 {
    std::panic::set_hook(Box::new(|_| println!("panicking")));
    let worker = std::thread::spawn(|| {
        MINE.with_borrow_mut(|mine| mine.0 += 1);
        let _guard = Noisy(7);
        std::hint::black_box(Vec::<u8>::new())[3]
    });
    println!("{}", worker.join().is_err());
    let squares: BTreeMap<u128, String> = (1..5).map(|n| ((n << 70) / 3, format!("{:.2}", (n as f64).sqrt()))).collect();
    println!("{squares:?}");
    squares.len() as i64
}
