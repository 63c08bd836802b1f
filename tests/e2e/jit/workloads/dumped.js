// Keeps one function hot, once V8 has written it to the jitdump, which it buffers.
const fs = require("fs");

function mixBits(x) {
  for (let i = 0; i < 100000; i++) x = (Math.imul(x, 1103515245) % 1000003) | 1; // @mix
  return x;
}

let sink = 1;
function drive() {
  for (let i = 0; i < 100; i++) sink = mixBits(sink);
}

for (let i = 0; i < 3; i++) drive();
const size = () => fs.statSync(`jit-${process.pid}.dump`).size;
for (let before = size(), i = 0; size() === before; i++) new RegExp(`a${i}+`).exec("a".repeat(2000));
fs.writeSync(1, "ready\n");
setInterval(drive, 0);
