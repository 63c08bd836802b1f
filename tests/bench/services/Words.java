// Counts the words of a text that it makes up for each request.
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;

public class Words {
    static final Pattern SPACE = Pattern.compile("\\s+");

    static byte[] count(Random random) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < 4000; i++)
            text.append(Integer.toString(random.nextInt(300), 36)).append(' ');
        Map<String, Integer> counts = new TreeMap<>();
        for (String word : SPACE.split(text))
            counts.merge(word, 1, Integer::sum);
        return counts.toString().getBytes();
    }

    public static void main(String[] arguments) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 8001), 0);
        Random random = new Random(0);
        server.createContext("/", exchange -> {
            byte[] body = count(random);
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();
    }
}
