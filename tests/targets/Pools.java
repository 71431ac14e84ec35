// The JDK's pools of threads. usage: Pools [stalled]
//
// All of them have run out of work. If it is stalled, one task holds two locks and sleeps, and
// others wait for the monitor, for the ReentrantLock and for a Future.
import java.util.Timer;
import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;

public class Pools {
	static final Object ledger = new Object();
	static final ReentrantLock journal = new ReentrantLock();
	static final CountDownLatch held = new CountDownLatch(1);

	static Object hold() throws Exception {
		synchronized (ledger) {
			journal.lock();
			held.countDown();
			Thread.sleep(Long.MAX_VALUE);
		}
		return null;
	}

	static void debit() { synchronized (ledger) { journal.unlock(); } }
	static void credit() { synchronized (Pools.class) { synchronized (ledger) { journal.unlock(); } } }
	static void append() { journal.lock(); }
	static Object collect(Future<?> result) throws Exception { return result.get(); }

	public static void main(String[] args) throws Exception {
		ExecutorService fixed = Executors.newFixedThreadPool(6);
		ExecutorService[] pools = { fixed, Executors.newCachedThreadPool(),
			Executors.newScheduledThreadPool(2), new ForkJoinPool(2) };

		for (ExecutorService pool : pools)
			for (int i = 0; i < 6; i++)
				pool.submit(() -> {}).get();
		new Timer();
		if (args.length > 0) {
			Future<?> holder = fixed.submit(Pools::hold);

			held.await();
			fixed.submit(Pools::debit);
			fixed.submit(Pools::credit);
			fixed.submit(Pools::append);
			fixed.submit(() -> collect(holder));
		}
		System.out.println("ready");
	}
}
