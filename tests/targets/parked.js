// Sleeps at the end of a known chain of compiled functions. Run it with --perf-basic-prof.
'use strict';

const fs = require('fs');
const cell = new Int32Array(new SharedArrayBuffer(4));

function sleepHere(forever) {
  if (forever) {
    fs.writeSync(1, 'ready\n');
    Atomics.wait(cell, 0, 0);
  }
  return 1;
}

function middle(forever) {
  return sleepHere(forever) + 1;
}

function outer(forever) {
  return middle(forever) + 1;
}

for (let i = 0; i <= 20000; i++) outer(i === 20000);
