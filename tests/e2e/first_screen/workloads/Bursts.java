/** Computes for a tenth of its time, and sleeps for the rest if it has an argument. */
public class Bursts {
    static double sum;

    public static void main(String[] arguments) throws InterruptedException {
        System.out.println("ready");
        while (true) {
            long end = System.nanoTime() + 10_000_000;
            while (System.nanoTime() < end)
                for (int i = 1; i < 10_000; i++)
                    sum += Math.sqrt(i);
            if (arguments.length > 0)
                Thread.sleep(90);
        }
    }
}
