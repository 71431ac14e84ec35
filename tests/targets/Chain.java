// With -XX:-Inline, the only true chain is loop, batch, a, b, c, d.
public class Chain {
	static volatile long x;

	static long d(long v) { for (int i = 0; i < 8; i++) v = v * 31 + (v >>> 7); return v; }
	static long c(long v) { x = d(v); return x + 1; }
	static long b(long v) { x = c(v); return x + 2; }
	static long a(long v) { x = b(v); return x + 3; }
	static void batch() { for (int i = 0; i < 100; i++) x = a(x); }

	static void loop() {
		for (long round = 0; ; round++) {
			batch();
			if (round == 50000)
				System.out.println("ready");
		}
	}

	public static void main(String[] args) { new Thread(Chain::loop, "work").start(); }
}
