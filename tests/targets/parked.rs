// Parks one thread on a channel and one in a loop, at the ends of known call chains.
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

static ARRIVED: AtomicUsize = AtomicUsize::new(0);

trait Park {
    fn park(&self);
}

struct Sleeper;
struct Spinner;

impl Park for Sleeper {
    #[inline(never)]
    fn park(&self) {
        let (_sender, receiver) = mpsc::channel::<u8>();

        ARRIVED.fetch_add(1, Ordering::SeqCst);
        receiver.recv().unwrap();
    }
}

impl Park for Spinner {
    #[inline(never)]
    fn park(&self) {
        ARRIVED.fetch_add(1, Ordering::SeqCst);
        while ARRIVED.load(Ordering::SeqCst) > 0 {}
    }
}

#[inline(never)]
fn middle<T: Park>(end: T) {
    end.park(); // line of middle
    ARRIVED.store(0, Ordering::SeqCst);
}

fn main() {
    let sleeper = thread::spawn(|| middle(Sleeper));

    thread::spawn(|| middle(Spinner));
    while ARRIVED.load(Ordering::SeqCst) < 2 {
        thread::yield_now();
    }
    println!("ready");
    sleeper.join().unwrap();
}
