// The pools of tokio and rayon. usage: pools [stalled]
//
// All of them have run out of work. If it is stalled, a job of rayon's spins with a mutex held, a
// task of tokio's waits for that mutex, and a blocking task waits for a job of rayon's.
use std::sync::{mpsc, Mutex};
use std::time::Duration;

static LEDGER: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn audit(held: mpsc::Sender<()>) {
    let mut total = LEDGER.lock().unwrap();

    held.send(()).unwrap();
    loop {
        unsafe { std::ptr::write_volatile(&mut *total, 1) };
    }
}

#[inline(never)]
fn debit() {
    *LEDGER.lock().unwrap() += 1;
}

#[inline(never)]
fn report(held: mpsc::Sender<()>) {
    rayon::scope(|_| audit(held));
    debit();
}

fn main() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(3)
        .thread_keep_alive(Duration::from_secs(3600))
        .enable_all()
        .build()
        .unwrap();

    rayon::ThreadPoolBuilder::new().num_threads(3).build_global().unwrap();
    runtime.block_on(async {
        if std::env::args().len() > 1 {
            let (held, is_held) = mpsc::channel();

            tokio::task::spawn_blocking(|| report(held));
            is_held.recv().unwrap();
            tokio::spawn(async { debit() });
        }
        tokio::task::spawn_blocking(|| ()).await.unwrap();
        println!("ready");
        std::future::pending::<()>().await
    });
}
