/* Two threads wait for a monitor and one for a lock, each behind a holder. One waits for nobody. */
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

public class Monitors {
	static final Object ledger = new Object(), inbox = new Object();
	static final ReentrantLock journal = new ReentrantLock();
	static final CountDownLatch held = new CountDownLatch(1);

	static void hold() {
		synchronized (ledger) {
			journal.lock();
			held.countDown();
			for (;;)
				LockSupport.park();
		}
	}

	static void post() {
		synchronized (ledger) {
		}
	}

	static void listen() {
		synchronized (inbox) {
			try {
				inbox.wait();
			} catch (InterruptedException e) {
			}
		}
	}

	static void start(String name, Runnable work, Thread.State state) {
		Thread thread = new Thread(work, name);

		thread.start();
		while (thread.getState() != state)
			Thread.yield();
	}

	public static void main(String[] arguments) throws InterruptedException {
		start("holder", Monitors::hold, Thread.State.WAITING);
		held.await();
		start("poster 1", Monitors::post, Thread.State.BLOCKED);
		start("poster 2", Monitors::post, Thread.State.BLOCKED);
		start("writer", journal::lock, Thread.State.WAITING);
		start("listener", Monitors::listen, Thread.State.WAITING);
		System.out.println("ready");
	}
}
