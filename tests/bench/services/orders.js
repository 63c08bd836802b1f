// Makes up some orders for each request, and answers with the dearest and a digest.
const crypto = require("node:crypto");
const http = require("node:http");

function dearest() {
  const orders = Array.from({ length: 600 }, (_, id) => ({ id, price: Math.random() * 100 }));
  const text = JSON.stringify(orders);
  const sorted = JSON.parse(text).sort((a, b) => b.price - a.price);
  return { top: sorted.slice(0, 20), tag: crypto.createHash("sha256").update(text).digest("hex") };
}

http.createServer((_, response) => response.end(JSON.stringify(dearest()))).listen(8002, "127.0.0.1");
