// usage: node flame_stacks.js FILE   Prints a page's stacks as -f folded does, with no browser.
'use strict';

const fs = require('fs');
const vm = require('vm');

const page = fs.readFileSync(process.argv[2], 'utf8');
const [, data, scripts] = page.match(/"application\/json">(.*?)<\/script>\n<script>(.*)new Page/s);
const profile = vm.runInThisContext(`${scripts}; data => new Profile(data)`)(JSON.parse(data));
const { runs, names, offsets, data: { strings } } = profile;
const weights = new Float64Array(profile.stackCount);
const totals = new Map();

runs.stack.forEach((stack, run) => { weights[stack] += runs.weight[run]; });
weights.forEach((weight, stack) => {
  const path = [...names.subarray(offsets[stack], offsets[stack + 1])]
    .map(name => strings[name]).join(';');
  totals.set(path, (totals.get(path) || 0) + weight);
});
console.log([...totals].map(line => line.join(' ')).join('\n'));
