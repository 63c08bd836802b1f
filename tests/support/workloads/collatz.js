// Keeps one JavaScript function hot until it is killed.
function collatzSteps(limit) {
  let steps = 0;
  for (let start = 1; start < limit; start++) {
    for (let n = start; n !== 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  }
  return steps;
}

for (let i = 0; i < 200; i++) collatzSteps(1000);
require("fs").writeSync(1, "ready\n");
setInterval(() => collatzSteps(50000), 0);
