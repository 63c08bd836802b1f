/** Keeps one method hot for that many seconds. */
public class Collatz {
    static long steps(int limit) {
        long steps = 0;
        for (int start = 1; start < limit; start++)
            for (long n = start; n != 1; steps++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        return steps;
    }

    public static void main(String[] arguments) {
        long total = 0;
        for (int i = 0; i < 20000; i++) total += steps(100);
        System.out.println("ready");
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000L;
        while (System.nanoTime() < end) total += steps(50000);
        System.out.println(total);
    }
}
