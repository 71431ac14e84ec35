// The pools of node and libuv. usage: pools.js [FIFO]
//
// All of them have run out of work, but for one thread that opens the FIFO, which has no writer.
'use strict';

const fs = require('fs');

if (process.argv[2]) fs.open(process.argv[2], () => {});
fs.stat('/', () => console.log('ready'));
setInterval(() => {}, 1e9);
