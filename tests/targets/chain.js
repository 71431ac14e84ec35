// The only true chain is loop, a, b, c, d.
'use strict';

let x = 0;
function d(v) { return (v * 31 + 7) | 0; }
function c(v) { x = d(v); return x + 1; }
function b(v) { x = c(v); return x + 2; }
function a(v) { x = b(v); return x + 3; }
function loop() { for (;;) x = a(x) | 0; }
require('fs').writeSync(1, 'ready\n');
loop();
